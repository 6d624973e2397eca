"""Serves the preview's page on loopback."""

import json
import signal
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import click
import trio
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from actors import api
from actors.api.bodies import read_bytes
from actors.api.connections import serve_connection
from actors.api.problems import ANSWERED, Problem, answer
from actors.runtime.faults import fault_with_message, log_fault
from commands import demo
from commands.loopback import HOST, POLICY, file_routes, if_free, route
from commands.preview.following import Follower
from commands.preview.payloads import LARGEST
from commands.preview.rendering import Asked
from supervision import bridge

PAGE = Path(__file__).with_name("page")
# An email's frame inherits it. That needs its own styles and pictures, and is allowed no script.
EMAIL_POLICY = f"{POLICY}; style-src 'self' 'unsafe-inline' https:; img-src * data:; font-src *"


class Site:
    def __init__(self, follower: Follower) -> None:
        self._follower = follower
        self._one_at_a_time = trio.CapacityLimiter(1)

    def routes(self) -> list[Route]:
        folders = {
            "preview": PAGE,
            "demo": Path(demo.__file__).with_name("page"),
            "client": Path(api.__file__).with_name("client"),
        }
        files = {
            f"/{name}/{file.name}": file for name, of in folders.items() for file in of.iterdir()
        }
        return [
            *file_routes(files | {"/": PAGE / "index.html"}, EMAIL_POLICY),
            route("/state", self._state),
            route("/preview", self._preview, "POST"),
        ]

    async def _state(self, request: Request) -> Response:
        def state() -> dict[str, Any]:
            self._follower.look()
            is_known = self._follower.version == request.query_params.get("version")
            return {"version": self._follower.version} if is_known else self._follower.state()

        return await self._answer(state)

    async def _preview(self, request: Request) -> Response:
        query = request.query_params
        count = query.get("count", "1")
        if not (count.isascii() and count.isdigit() and len(count) < 7):
            raise Problem(422, "count must be a whole number")
        asked = Asked(
            kind=query.get("kind", ""),
            payload=(await read_bytes(request, 4 * LARGEST)).decode(errors="surrogateescape"),
            locale=query.get("locale"),
            timezone=query.get("timezone"),
            count=int(count),
        )
        return await self._answer(partial(self._follower.preview, asked))

    async def _answer(self, work: Callable[[], dict[str, Any]]) -> Response:
        try:
            found = await trio.to_thread.run_sync(work, limiter=self._one_at_a_time)
        except Exception as error:
            log_fault(error)
            raise Problem(500, f"This is {fault_with_message(error)}") from None
        return Response(json.dumps(found), media_type="application/json")


def serve_page(
    config_path: Path | None, catalog_path: Path | None, port: int, first: Mapping[str, str | None]
) -> None:
    """Runs until a signal. `first` is what the printed address has selected."""
    routes = Site(Follower(config_path, catalog_path)).routes()
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys(ANSWERED, answer))
    selection = urlencode({name: value for name, value in first.items() if value})
    bridge.run(_serve, app, if_free(port), f"/#{selection}" if selection else "")


async def _serve(app: Starlette, port: int, suffix: str) -> None:
    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        listeners = await trio.open_tcp_listeners(port, host=HOST)
        url = f"http://{HOST}:{listeners[0].socket.getsockname()[1]}{suffix}"
        async with trio.open_nursery() as nursery:
            serve = partial(serve_connection, app)
            nursery.start_soon(trio.serve_listeners, serve, listeners)
            click.echo(f"The preview is at {click.style(url, bold=True, underline=True)}")
            click.echo("It follows the files as you save them, and sends nothing. Ctrl-C stops it.")
            await anext(signals)
            nursery.cancel_scope.cancel()
