"""A network namespace with only loopback, since browsers call home whatever their flags say.

The tests stay outside. A socket belongs to the namespace that it was made in, so a small process
inside makes them on request and passes them out: that is how the two sides talk.
"""

import contextlib
import shutil
import socket
import subprocess
import sys
import threading

import pytest
import trio

SOCKET_MAKER = """
import socket, subprocess, sys
subprocess.run([sys.argv[1], "link", "set", "lo", "up"], check=True)
line = socket.socket(fileno=0)
while line.recv(1):
    with socket.socket() as made:
        socket.send_fds(line, [b"."], [made.fileno()])
"""


def program(name, package):
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin")
    return found or pytest.fail(f"the browser tests need {name}: apt-get install {package}", False)


class Namespace:
    def __init__(self, pid, line):
        nsenter = program("nsenter", "util-linux")
        self.enter = [nsenter, f"--target={pid}", "--user", "--net", "--preserve-credentials"]
        self._line = line
        self._turn = threading.Lock()

    def socket(self):
        with self._turn:
            self._line.send(b".")
            _, [descriptor], _, _ = socket.recv_fds(self._line, 1, 1)
        return socket.socket(fileno=descriptor)

    def listen(self):
        listener = self.socket()
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        return listener

    async def connect(self, port):
        made = trio.socket.from_stdlib_socket(self.socket())
        try:
            await made.connect(("127.0.0.1", port))
        except BaseException:
            made.close()
            raise
        return trio.SocketStream(made)


@contextlib.contextmanager
def open_namespace():
    unshare = [program("unshare", "util-linux"), "--map-root-user", "--net"]
    command = [*unshare, sys.executable, "-c", SOCKET_MAKER, program("ip", "iproute2")]
    ours, theirs = socket.socketpair()
    with subprocess.Popen(command, stdin=theirs) as maker, ours:
        theirs.close()
        namespace = Namespace(maker.pid, ours)
        try:
            namespace.socket().close()
        except (OSError, ValueError):
            pytest.fail("the browser tests need user namespaces: `unshare -rn true` fails", False)
        yield namespace


class Relay:
    """Passes a listener's connections on to `await connect()`, and can lose them like a network."""

    def __init__(self, listener, connect):
        self.port = listener.getsockname()[1]
        self.connect = connect
        self.is_cut = False
        self.latency = 0
        self._listener = trio.SocketListener(trio.socket.from_stdlib_socket(listener))
        self._connections = set()

    async def serve(self):
        await trio.serve_listeners(self._relay, [self._listener])

    async def cut(self):
        self.is_cut = True
        for connection in self._connections:
            connection.cancel()

    async def mend(self):
        self.is_cut, self.latency = False, 0

    async def _relay(self, near):
        with contextlib.suppress(OSError):
            async with await self.connect() as far, trio.open_nursery() as nursery:
                if self.is_cut:
                    return
                self._connections.add(nursery.cancel_scope)
                nursery.start_soon(self._copy, near, far, nursery.cancel_scope)
                await self._copy(far, near, nursery.cancel_scope)

    async def _copy(self, source, sink, connection):
        with contextlib.suppress(trio.BrokenResourceError):
            async for chunk in source:
                await trio.sleep(self.latency / 2)
                await sink.send_all(chunk)
        self._connections.discard(connection)
        connection.cancel()
