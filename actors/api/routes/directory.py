"""Users, workspaces, channels, groups and webhooks. Each route calls one SQL function."""

import re

from starlette.responses import Response

from actors.api.calls import Call, Handler
from actors.api.problems import Problem

# The functions that refuse `?workspace=`, since its caller would expect something else of them.
WITHOUT_WORKSPACE = {
    "delete_user": "deleting erases the user everywhere, so it takes no workspace",
    "export_user": "an export covers every workspace, so it takes none",
    "export_address": "this covers the address in every workspace, so it takes none",
    "erase_address": "this covers the address in every workspace, so it takes none",
    "revoke_tokens": "revoking covers all of the user's tokens, so it takes no workspace",
    "set_channel": 'a channel\'s workspace goes in the body, as "workspace"',
}


def handler_of(function: str, route: str, has_body: bool, has_workspace: bool) -> Handler:
    """The function's arguments are the ids in the path, then the body, then the workspace."""
    ids = re.findall(r"{(\w+)}", route)

    async def handler(call: Call) -> Response | None:
        if function in WITHOUT_WORKSPACE and call.workspace is not None:
            raise Problem(422, WITHOUT_WORKSPACE[function])
        args: list[object] = [call.id(name) for name in ids]
        if has_body:
            args.append(call.body().text)
        elif call.request.method == "PUT":
            call.body().with_only()
        if has_workspace:
            args.append(call.workspace)
        answer = await call.sql(function, *args)
        return Response(answer, media_type="application/json") if route.startswith("GET") else None

    handler.__name__ = function  # Which is its operationId.
    return handler
