"""The control socket: a line with a command's name in, a line of JSON out."""

import fcntl
import json
import os
import socket
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import trio

Handler = Callable[[], Awaitable[Mapping[str, Any]]]

LONGEST_REQUEST = 256
REQUEST_TIMEOUT = 5


class ControlError(Exception):
    """The socket cannot be claimed, or no daemon answers on it."""


@contextmanager
def claim_socket(path: Path) -> Iterator[socket.socket]:
    """Binds `path` for this user alone. Replaces a dead daemon's socket, but not a live one's."""
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # The lock settles two daemons starting at once, which trying to connect cannot.
            lock = os.open(f"{path}.lock", os.O_CREAT | os.O_RDWR, 0o600)
        except OSError as error:
            raise ControlError(f"cannot make the control socket {path}: {error}") from error
        try:
            _bind(listener, path, lock)
            try:
                yield listener
            finally:
                path.unlink(missing_ok=True)
        finally:
            os.close(lock)


def _bind(listener: socket.socket, path: Path, lock: int) -> None:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if path.is_socket():
            path.unlink()
        listener.bind(str(path))
        path.chmod(0o600)  # Before listen(), so nobody gets in meanwhile.
        listener.listen()
    except BlockingIOError:
        raise ControlError(
            f"a daemon is already running on {path}; give this one its own control_socket"
        ) from None
    except OSError as error:
        raise ControlError(
            f"cannot bind the control socket {path}: {error}; set control_socket to another path"
        ) from error


async def serve_control(
    listener: socket.socket,
    handlers: Mapping[str, Handler],
    task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
) -> None:
    async def answer(stream: trio.SocketStream) -> None:
        with suppress(trio.BrokenResourceError):
            handler = handlers.get(await _read_command(stream))
            reply = await handler() if handler else {"error": f"commands: {', '.join(handlers)}"}
            await stream.send_all(json.dumps(reply).encode() + b"\n")

    # A copy, because serving closes it and a restart needs the original.
    copy = trio.SocketListener(trio.socket.from_stdlib_socket(listener.dup()))
    task_status.started()
    await trio.serve_listeners(answer, [copy])


async def _read_command(stream: trio.SocketStream) -> str:
    line = b""
    with trio.move_on_after(REQUEST_TIMEOUT):
        while b"\n" not in line and len(line) < LONGEST_REQUEST:
            if not (more := await stream.receive_some(LONGEST_REQUEST)):
                break
            line += more
    return line.decode(errors="replace").strip()


def ask(path: Path, command: str, *, timeout: float = 10) -> dict[str, Any]:
    """Sends one command to the daemon, and returns its reply."""
    try:
        with socket.socket(socket.AF_UNIX) as client:
            client.settimeout(timeout)
            client.connect(str(path))
            client.sendall(command.encode() + b"\n")
            with client.makefile("rb") as replies:
                reply: dict[str, Any] = json.loads(replies.readline())
    except (OSError, ValueError) as error:
        cause = error if isinstance(error, OSError) else "it closed the connection"
        raise ControlError(f"no daemon answers on {path}: {cause}") from error
    return reply
