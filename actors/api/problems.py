"""Errors as RFC 9457 problems."""

from collections.abc import Mapping
from http import HTTPStatus

import structlog
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from actors.rules.errors import PlanError
from storage.api.calls import REFUSALS, UserWasDeleted
from storage.connection.database import DatabaseFailure, QueryTooSlow

log = structlog.get_logger()

MEDIA_TYPE = "application/problem+json"
RETRY_SOON = {"Retry-After": "2"}


class Problem(HTTPException):
    """Raise it from any route: `Problem(404, "there is no such event")`."""


def problem_response(
    status: int, detail: str, headers: Mapping[str, str] | None = None
) -> Response:
    title = HTTPStatus(status).phrase
    # A detail may quote the caller, whose text may not be encodable.
    detail = detail.encode(errors="replace").decode()
    body = {"type": "about:blank", "title": title, "status": status, "detail": detail}
    return JSONResponse(body, status, headers, MEDIA_TYPE)


async def answer(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return problem_response(error.status_code, error.detail, error.headers)
    if isinstance(error, UserWasDeleted):
        return problem_response(403, "this user has been deleted")
    if isinstance(error, (PlanError, *REFUSALS)):
        return problem_response(422, str(error.args[0]).removeprefix("tocsin: "))
    if isinstance(error, QueryTooSlow):
        return problem_response(503, "the request took the database too long", RETRY_SOON)
    if isinstance(error, DatabaseFailure):
        return problem_response(503, "the database is unavailable or busy; try again", RETRY_SOON)
    if isinstance(error, ClientDisconnect):
        return problem_response(400, "the request ended before its body did")
    # The route's pattern, since the path itself may hold a token.
    route = getattr(request.scope.get("route"), "path", None)
    log.error("request failed", method=request.method, route=route, exc_info=error)
    return problem_response(500, "the request failed; the daemon's log has the cause")


ANSWERED = (
    HTTPException,
    UserWasDeleted,
    PlanError,
    *REFUSALS,
    DatabaseFailure,
    ClientDisconnect,
    Exception,
)
