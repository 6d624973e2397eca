"""The actor that listens for HTTP."""

from collections.abc import Sequence
from functools import partial

import structlog
import trio
from starlette.routing import BaseRoute

from actors.api.app import build_app
from actors.api.calls import Services

log = structlog.get_logger()


class CannotListen(Exception):
    """The address in `http.listen` is taken, or is not this machine's."""


class ApiServer:
    """The pools need `index_plans`: a plan made while the inbox was empty would be quadratic."""

    def __init__(self, services: Services, extra_routes: Sequence[BaseRoute] = ()) -> None:
        self._host, self._port = services.settings.address
        self._services = services
        self._extra_routes = extra_routes

    @property
    def url(self) -> str:
        """With port 0 in the settings, this has the real port once the server has started."""
        host = f"[{self._host}]" if ":" in self._host else self._host
        return f"http://{host}:{self._port}"

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """When cancelled, it ends the streams at once and gives other requests a moment."""
        from actors.api.connections import serve_connection  # aiohttp takes 8 MB.

        services = self._services.for_new_run()
        app = build_app(services, self._extra_routes)
        serve = partial(serve_connection, app)
        listeners = await self._listen()
        async with services.batchers.serving(), trio.open_nursery() as nursery:
            nursery.start_soon(trio.serve_listeners, serve, listeners)
            log.info("listening", url=self.url)
            task_status.started()
            try:
                await trio.sleep_forever()
            finally:
                services.stopping.set()
                services.hub.end_streams()

    async def _listen(self) -> list[trio.SocketListener]:
        try:
            listeners = await trio.open_tcp_listeners(self._port, host=self._host)
        except OSError as error:
            raise CannotListen(
                f"cannot listen on {self.url} ({error.strerror}); free it, or change http.listen"
            ) from None
        # Kept, so that a restart comes back on the same port.
        self._port = listeners[0].socket.getsockname()[1]
        return listeners
