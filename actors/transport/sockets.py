"""The address guard for a protocol that libcurl does not carry, such as SMTP."""

import asyncio
import socket
from collections.abc import Sequence

import trio

from actors.transport.guard import may_dial, refusal
from actors.transport.proxy_guard import look_up
from actors.transport.settings import OutboundSettings

MOST_ADDRESSES = 4
# Seconds for which a name's addresses are remembered.
REMEMBER_FOR = 60.0


class HostRefused(Exception):
    """The host has no address that the guard allows."""


class GuardedHost:
    """Dials only the addresses that it has checked, so a name cannot change in between."""

    def __init__(self, host: str, port: int, outbound: OutboundSettings) -> None:
        self._host, self._port = host, port
        self._outbound = outbound
        self._addresses: Sequence[str] = ()
        self._known_until = 0.0
        # Its own, so that a name that is slow to look up holds one thread, and nobody else's.
        self._looking = trio.CapacityLimiter(1)

    async def look_up(self) -> None:
        if self._addresses and trio.current_time() < self._known_until:
            return
        with trio.move_on_after(self._outbound.timeout):
            self._addresses = await trio.to_thread.run_sync(
                look_up, self._host, abandon_on_cancel=True, limiter=self._looking
            )
            self._known_until = trio.current_time() + REMEMBER_FOR

    async def dial(self) -> socket.socket:
        """Runs in asyncio, after `look_up`. Raises `HostRefused` or `OSError`."""
        found = self._addresses
        allowed = [each for each in found if may_dial(each, self._outbound.allow_networks)]
        if found and not allowed:
            raise HostRefused(refusal(found[0]))
        failure = OSError(f"{self._host} cannot be looked up")
        for address in allowed[:MOST_ADDRESSES]:
            try:
                return await self._dial(address)
            except OSError as error:
                failure = error
        raise failure

    async def _dial(self, address: str) -> socket.socket:
        opened = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
        try:
            opened.setblocking(False)
            async with asyncio.timeout(self._outbound.timeout):
                await asyncio.get_running_loop().sock_connect(opened, (address, self._port))
        except BaseException:
            opened.close()
            raise
        return opened
