"""libcurl's multi interface, on the asyncio loop.

pycurl has an AsyncCurlMulti, but its future and callbacks for each transfer slow a broadcast.
"""

import asyncio
import math
from collections.abc import Callable
from typing import NamedTuple

import pycurl


class Failure(NamedTuple):
    code: int
    message: str


Finished = Callable[[Failure | None], None]


class Multi:
    def __init__(self, *, idle_connections: int, connections_per_host: int) -> None:
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._due_at = math.inf
        self._transfers: dict[pycurl.Curl, Finished] = {}
        self._multi = pycurl.CurlMulti()
        self._multi.setopt(pycurl.M_MAXCONNECTS, idle_connections)
        self._multi.setopt(pycurl.M_MAX_HOST_CONNECTIONS, connections_per_host)
        self._multi.setopt(pycurl.M_SOCKETFUNCTION, self._watch)
        self._multi.setopt(pycurl.M_TIMERFUNCTION, self._set_timer)
        self._watched: dict[int, int] = {}

    def start(self, curl: pycurl.Curl, finished: Finished) -> None:
        """`finished` is called from the loop, unless the transfer is abandoned first."""
        self._multi.add_handle(curl)
        self._transfers[curl] = finished

    def abandon(self, curl: pycurl.Curl) -> None:
        del self._transfers[curl]
        self._multi.remove_handle(curl)

    def close(self) -> None:
        for curl in list(self._transfers):
            self.abandon(curl)
        self._multi.close()
        for socket in list(self._watched):
            self._watch(pycurl.POLL_REMOVE, socket)
        if self._timer:
            self._timer.cancel()

    def _watch(self, wanted: int, socket: int, *_: object) -> None:
        before = self._watched.pop(socket, pycurl.POLL_NONE)
        if wanted == pycurl.POLL_REMOVE:
            wanted = pycurl.POLL_NONE
        else:
            self._watched[socket] = wanted
        if wanted & ~before & pycurl.POLL_IN:
            self._loop.add_reader(socket, self._act, socket, pycurl.CSELECT_IN)
        elif before & ~wanted & pycurl.POLL_IN:
            self._loop.remove_reader(socket)
        if wanted & ~before & pycurl.POLL_OUT:
            self._loop.add_writer(socket, self._act, socket, pycurl.CSELECT_OUT)
        elif before & ~wanted & pycurl.POLL_OUT:
            self._loop.remove_writer(socket)

    def _set_timer(self, milliseconds: int) -> None:
        self._due_at = self._loop.time() + milliseconds / 1000 if milliseconds >= 0 else math.inf
        self._arm()

    def _arm(self) -> None:
        """libcurl moves its timer for every transfer, so one that is set for sooner is kept."""
        if self._due_at < (self._timer.when() if self._timer else math.inf):
            if self._timer:
                self._timer.cancel()
            self._timer = self._loop.call_at(self._due_at, self._ring)

    def _ring(self) -> None:
        self._timer = None
        if self._due_at > self._loop.time():
            self._arm()
        else:
            self._due_at = math.inf
            self._act(pycurl.SOCKET_TIMEOUT, 0)

    def _act(self, socket: int, readiness: int) -> None:
        self._multi.socket_action(socket, readiness)
        _, succeeded, failed = self._multi.info_read()
        for curl in succeeded:
            self._finish(curl, None)
        for curl, code, message in failed:
            self._finish(curl, Failure(code, message))

    def _finish(self, curl: pycurl.Curl, failure: Failure | None) -> None:
        self._multi.remove_handle(curl)
        self._transfers.pop(curl)(failure)
