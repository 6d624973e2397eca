"""The ASGI application: checks the caller, reads the body and runs the route's handler."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial

import trio
from starlette.applications import Starlette
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from actors.api.auth import bearer, require_key
from actors.api.bodies import read_bytes
from actors.api.calls import Call, HttpPools, Services
from actors.api.console.pages import error_page, is_browsing
from actors.api.problems import ANSWERED, Problem, answer
from actors.api.routes.openapi import DOCUMENTED
from actors.api.routes.operations import Caller, Operation
from actors.api.routes.unsubscribe import tidied_path
from actors.api.routes.unsubscribe_page import failure_page
from storage.connection.database import Database, outlasting_locks

# Each try waits out the pool's short lock_timeout, so this outlasts an ordinary transaction.
TRIES_WHEN_LOCKED = 8
LOCKED_RETRY_GAP = 0.05


def build_app(services: Services, extra_routes: Sequence[BaseRoute]) -> ASGIApp:
    by_path: dict[str, dict[str, Operation]] = {}
    for operation in DOCUMENTED:
        by_path.setdefault(operation.path, {})[operation.method] = operation
    routes = [
        Route(path, partial(_respond, services, operations), methods=list(operations))
        # They are tried in turn, and the busiest have no id.
        for path, operations in sorted(by_path.items(), key=lambda each: "{" in each[0])
    ]
    handlers = dict.fromkeys(ANSWERED, partial(_answer_failure, services))
    app = Starlette(routes=[*routes, *extra_routes], exception_handlers=handlers)
    app.router.redirect_slashes = False
    return CORSMiddleware(
        partial(_route_by_raw_path, app),
        allow_origins=services.settings.allowed_origins,
        allow_methods=("GET", "POST", "PUT", "PATCH", "DELETE"),
        allow_headers=("Authorization", "Cache-Control", "Content-Type", "Last-Event-ID"),
        allow_private_network=True,
        expose_headers=("Retry-After",),
        max_age=7200,
    )


async def _route_by_raw_path(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    """An id may hold a slash, so `Call.id` decodes it only once the route has been found."""
    if scope["path"].startswith("/v1/"):
        scope["path"] = scope["raw_path"].decode("ascii")
    scope["path"] = tidied_path(scope["path"]) or scope["path"]
    await app(scope, receive, send)


async def _answer_failure(services: Services, request: Request, error: Exception) -> Response:
    """A person gets a page, and a program gets JSON."""
    problem = await answer(request, error)
    if tidied_path(request.scope["path"]):
        return failure_page(request, services, problem)
    return error_page(request, problem) if is_browsing(request) else problem


async def _respond(
    services: Services, operations: Mapping[str, Operation], request: Request
) -> Response:
    operation = operations["GET" if request.method == "HEAD" else request.method]
    token = None
    if operation.caller is Caller.USER:
        token = await services.tokens.read(bearer(request))
        services.user_rate.spend(token.user, trio.current_time())
    elif operation.caller is Caller.SERVER:
        require_key(request, services.settings.api_key, "api_key")
    call = partial(Call, request, services, _database(services.pools, operation), token)
    limit, is_verified = operation.largest_body, operation.caller is not Caller.ANYONE
    if operation.is_hook:
        async with services.hook_bodies.read(request, limit, is_verified) as body:
            return await _run(operation, call(body))
    return await _run(operation, call(await read_bytes(request, limit)))


def _database(pools: HttpPools, operation: Operation) -> Database:
    if operation.is_quick:
        return pools.quick
    return pools.server if operation.caller is Caller.SERVER else pools.users


async def _run(operation: Operation, call: Call) -> Response:
    if call.only_workspace and call.workspace != call.only_workspace:
        raise Problem(403, "the user token is limited to another workspace")
    async with call.turn() if operation.takes_turns else nullcontext():
        with call.database.watching(operation.route):
            await call.check_token()
            response = await outlasting_locks(
                operation.handler, call, tries=TRIES_WHEN_LOCKED, gap=LOCKED_RETRY_GAP
            )
    response = response or Response(status_code=204)
    response.headers.setdefault("Cache-Control", "no-store")
    response.headers["X-Content-Type-Options"] = "nosniff"
    return response
