"""A worker's side of the protocol in `workers.py`. It imports little, so as to start quickly."""

import marshal
import socket
import struct
from collections.abc import Callable
from typing import Any

LENGTH = struct.Struct("!I")


def serve(answer: Callable[[Any], Any]) -> None:
    """Answers each job, until the daemon has no more."""
    with socket.socket(fileno=0) as daemon, daemon.makefile("rb") as jobs:
        daemon.sendall(_framed([]))
        while header := jobs.read(LENGTH.size):
            daemon.sendall(_framed(answer(marshal.loads(jobs.read(*LENGTH.unpack(header))))))


def _framed(answer: Any) -> bytes:
    message = marshal.dumps(answer)
    return LENGTH.pack(len(message)) + message
