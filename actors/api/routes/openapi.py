"""The OpenAPI 3.1 document."""

import re
from http import HTTPStatus

from starlette.responses import JSONResponse, Response

from actors.api import problems
from actors.api.calls import Call
from actors.api.routes.operations import OPERATIONS, Caller, Operation
from actors.api.routes.schemas import PARAMETERS, SCHEMAS, TEXT, Schema, ref
from supervision.version import VERSION

SECURITY = {
    Caller.SERVER: {"type": "http", "scheme": "bearer", "description": "The api_key."},
    Caller.USER: {
        "type": "http",
        "scheme": "bearer",
        "bearerFormat": "JWT",
        "description": "A token with `sub`, `iat` and `exp`, signed with the user_token_secret "
        "(HS256) or a key at the jwks_url (RS256, ES256).",
    },
}


async def get_document(call: Call) -> Response:
    paths: dict[str, Schema] = {}
    for operation in DOCUMENTED:
        paths.setdefault(operation.path, {})[operation.method.lower()] = _describe(operation)
    document = {
        "openapi": "3.1.0",
        "info": {"title": "Tocsin", "version": VERSION},
        "servers": [{"url": call.services.settings.public_url or "/"}],
        "paths": paths,
        "components": {
            "schemas": SCHEMAS,
            "securitySchemes": {caller.value: scheme for caller, scheme in SECURITY.items()},
        },
    }
    return JSONResponse(document)


DOCUMENTED = (
    *OPERATIONS,
    Operation(
        "GET /openapi.json",
        get_document,
        "Read this document",
        replies={200: "application/json"},
        caller=Caller.ANYONE,
    ),
)


def _describe(operation: Operation) -> Schema:
    caller = operation.caller
    names = [*re.findall(r"{(\w+)}", operation.path), *operation.parameters]
    problem = {problems.MEDIA_TYPE: {"schema": ref("Problem")}}
    described = {
        "operationId": operation.handler.__name__ + ("_as_user" if caller is Caller.USER else ""),
        "summary": operation.summary,
        "tags": [caller.value],
        "security": [{caller.value: []}] if caller in SECURITY else [],
        "parameters": [_parameter(name) for name in names],
        "responses": {
            **{str(status): _reply(status, name) for status, name in operation.replies.items()},
            "4XX": {"description": "Refused: `detail` says why.", "content": problem},
            "503": {"description": "Try again after `Retry-After`.", "content": problem},
        },
    }
    if operation.body:
        is_required = "required" in SCHEMAS[operation.body] or "oneOf" in SCHEMAS[operation.body]
        content = {operation.body_type: {"schema": ref(operation.body)}}
        described["requestBody"] = {"required": is_required, "content": content}
    return described


def _parameter(name: str) -> Schema:
    place, schema, description = PARAMETERS[name]
    return {
        "name": name.removesuffix("?"),
        "in": place,
        "required": place == "path",
        "schema": schema,
        "description": description,
    }


def _reply(status: int, name: str | None) -> Schema:
    reply = {"description": HTTPStatus(status).phrase}
    return reply if name is None else {**reply, "content": _content(name)}


def _content(name: str) -> Schema:
    """`name` is a schema's, or a media type."""
    if name in SCHEMAS:
        return {"application/json": {"schema": ref(name)}}
    return {name: {"schema": TEXT} if name.startswith("text/") else {}}
