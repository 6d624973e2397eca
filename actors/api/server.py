"""The actor that listens for HTTP."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import structlog
import trio
from starlette.routing import BaseRoute

from actors.api.app import build_app
from actors.api.calls import HttpPools, Services
from actors.api.connections import hypercorn_config, serve_connection
from actors.api.limits import RateLimit
from actors.api.rows import RowWriter
from actors.api.settings import HttpSettings
from actors.api.streams.hub import Hub
from actors.api.streams.presence import Presence
from actors.api.tokens import TokenReader
from actors.delivery.failover import ProviderDispatcher
from actors.delivery.hooks import Receiver
from actors.media.contacts import Linker
from actors.rules.catalog.current import CurrentCatalog
from actors.transport.settings import OutboundSettings
from storage.records import Recipient

log = structlog.get_logger()


class CannotListen(Exception):
    """The address in `http.listen` is taken, or is not this machine's."""


class ApiServer:
    """The pools need `index_plans`: a plan made while the inbox was empty would be quadratic."""

    def __init__(
        self,
        settings: HttpSettings,
        pools: HttpPools,
        hub: Hub,
        *,
        catalog: CurrentCatalog,
        outbound: OutboundSettings,
        presence: Presence | None = None,
        vapid_public_key: str | None,
        email_from: str | None = None,
        receivers: Mapping[str, Receiver],
        dispatchers: Sequence[ProviderDispatcher[Any]] = (),
        linkers: Mapping[str, Linker],
        offered_media: Callable[[Recipient, str], list[str]],
        is_ready: Callable[[], bool],
        extra_routes: Sequence[BaseRoute] = (),
    ) -> None:
        self._host, self._port = settings.address
        self._extra_routes = extra_routes
        self._new_services = partial(
            Services,
            settings=settings,
            pools=pools,
            tokens=TokenReader(settings, outbound),
            hub=hub,
            list_writer=RowWriter(pools.users, catalog.value.brand.app_url),
            user_rate=RateLimit(settings.user_rate),
            current_catalog=catalog,
            presence=presence,
            vapid_public_key=vapid_public_key,
            email_from=email_from,
            receivers=receivers,
            dispatchers=dispatchers,
            linkers=linkers,
            offered_media=offered_media,
            is_ready=is_ready,
        )

    @property
    def url(self) -> str:
        """With port 0 in the settings, this has the real port once the server has started."""
        host = f"[{self._host}]" if ":" in self._host else self._host
        return f"http://{host}:{self._port}"

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """When cancelled, it ends the streams at once and gives other requests a moment."""
        services = self._new_services()
        app = build_app(services, self._extra_routes)
        serve = partial(serve_connection, app, hypercorn_config())
        listeners = await self._listen()
        async with trio.open_nursery() as nursery:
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
