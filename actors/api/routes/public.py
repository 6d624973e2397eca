"""What anyone may fetch: health, the VAPID key and the browser client."""

import hashlib
from functools import cache
from importlib.resources import files
from pathlib import PurePath

import trio
from starlette.responses import JSONResponse, Response

from actors.api.calls import Call
from actors.api.problems import RETRY_SOON, Problem
from storage.api import calls

READY_TIMEOUT = 2.0
MEDIA_TYPES = {
    ".js": "text/javascript",
    ".ts": "text/plain",
    ".css": "text/css",
    ".html": "text/html",
    ".png": "image/png",
    ".svg": "image/svg+xml",
}


async def healthz(call: Call) -> Response:
    return JSONResponse({"status": "ok"})


async def readyz(call: Call) -> Response:
    if not call.services.is_ready():
        raise Problem(503, "the daemon is not taking work", RETRY_SOON)
    with trio.move_on_after(READY_TIMEOUT):
        if await calls.call(call.services.pools.readiness, "is_read_only"):
            raise Problem(503, "the database is read-only", RETRY_SOON)
        return JSONResponse({"status": "ok"})
    raise Problem(503, "the database does not answer", RETRY_SOON)


async def vapid_key(call: Call) -> Response:
    if call.services.vapid_public_key is None:
        raise Problem(404, "Web Push is not configured")
    return JSONResponse({"public_key": call.services.vapid_public_key})


async def client_file(call: Call) -> Response:
    name = call.request.path_params["file"]
    if name not in _client_files():
        raise Problem(404, "the browser client has no such file")
    content, tag = _client_files()[name]
    # Checked at each use, so that an upgrade never mixes old modules with new ones.
    headers = {"ETag": tag, "Cache-Control": "no-cache"}
    if tag in call.request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(content, headers=headers, media_type=MEDIA_TYPES[PurePath(name).suffix])


@cache
def _client_files() -> dict[str, tuple[bytes, str]]:
    found = {}
    for file in (files("actors.api") / "client").iterdir():
        if PurePath(file.name).suffix in MEDIA_TYPES:
            content = file.read_bytes()
            found[file.name] = content, f'"{hashlib.sha256(content).hexdigest()[:20]}"'
    return found
