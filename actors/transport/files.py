"""Transfers of what is too large to hold in memory. Each request has a `file` extension."""

import os
from typing import IO

import httpx
import pycurl
from attrs import evolve

from actors.transport.client import Transport
from actors.transport.handle import Handle, Reply
from actors.transport.multi import Failure
from actors.transport.settings import OutboundSettings

# A transfer that keeps moving may take this many times `outbound.timeout`.
PATIENCE = 4


class TooLarge(httpx.ReadError):
    """The reply is longer than the request's `most_bytes`."""


def uploads(settings: OutboundSettings, *, guarded: bool = False) -> Transport:
    """Posts the file as the body."""
    return Transport(settings, guarded=guarded, handle=_Upload)


def downloads(settings: OutboundSettings, *, guarded: bool = True) -> Transport:
    """Gets a URL, and writes its body to the file. One that a user supplied must be guarded."""
    return Transport(settings, guarded=guarded, handle=_Download)


class _Transfer(Handle):
    _file: IO[bytes]

    def __init__(self, settings: OutboundSettings, checks_sockets: bool) -> None:
        super().__init__(evolve(settings, timeout=settings.timeout * PATIENCE), checks_sockets)
        seconds = max(1, round(settings.timeout))
        self.curl.setopt(pycurl.CONNECTTIMEOUT, seconds)
        self.curl.setopt(pycurl.LOW_SPEED_LIMIT, 1)
        self.curl.setopt(pycurl.LOW_SPEED_TIME, seconds)


class _Upload(_Transfer):
    def _load_body(self, request: httpx.Request) -> None:
        self._file = request.extensions["file"]
        self.curl.setopt(pycurl.POST, True)
        self.curl.setopt(pycurl.POSTFIELDSIZE_LARGE, self._file.seek(0, os.SEEK_END))
        self.curl.setopt(pycurl.READFUNCTION, self._file.read)
        self.curl.setopt(pycurl.SEEKFUNCTION, self._seek)  # To send it again on a new connection.
        self._file.seek(0)

    def _seek(self, offset: int, origin: int) -> int:
        self._file.seek(offset, origin)
        return pycurl.SEEKFUNC_OK


class _Download(_Transfer):
    def _load_body(self, request: httpx.Request) -> None:
        self._file, self._room = request.extensions["file"], request.extensions["most_bytes"]
        self._fault: httpx.ReadError | None = None
        # Stores send a compressed object as it is, asked or not. The limit counts it inflated.
        self.curl.setopt(pycurl.ACCEPT_ENCODING, "")

    def _receive(self, chunk: bytes) -> int:
        self._room -= len(chunk)
        if self._room < 0:
            self._fault = TooLarge("the file is too large")
            return 0
        try:
            return self._file.write(chunk)
        except OSError as error:
            self._fault = httpx.ReadError(f"it cannot be kept: {error.strerror}")
            return 0

    def reply(self, failure: Failure | None) -> Reply:
        reply = super().reply(failure)
        if failure and isinstance(reply, httpx.Response) and reply.is_success:
            return self._fault or httpx.ReadError(failure[1])  # Half a file is no answer.
        return reply
