"""The daemon and everything around it, on a thread of their own, as browser drivers block."""

import contextlib
import itertools
import secrets
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import urlsplit

import jwt
import trio

from commands.sandbox import open_sandbox
from supervision import bridge
from tests.browser.namespace import Relay, open_namespace
from tests.browser.push_link import PushLink
from tests.browser.site import serving_site
from tests.support.daemon import QUICK, merged, open_daemons
from tests.support.database import PATIENCE, connect

CATALOG = """
[categories.security]
label = "Security <b>alerts</b>"
locked = true

[categories.likes]
label = "Likes"
description = "When someone likes your post"

[kinds."post.liked"]
category = "likes"
sender = "liker"
[[kinds."post.liked".in_app]]
user = "user_id"
batch = { key = "post" }
title = "{{ name }}{% if batch.count > 1 %} and others{% endif %} liked your post"

[kinds."invoice.due"]
category = "billing_alerts"
[[kinds."invoice.due".in_app]]
user = "user_id"
title = "An invoice is due"
"""

_ANYTHING = object()
_numbers = itertools.count()


def eventually(look, equals=_ANYTHING, patience=PATIENCE):
    """Polls until `look()` gives that value, or any true one: these states have no signal."""
    deadline = time.monotonic() + patience
    while True:
        value = look()
        if value if equals is _ANYTHING else value == equals:
            return value
        if time.monotonic() > deadline:
            wanted = "anything" if equals is _ANYTHING else repr(equals)
            raise AssertionError(f"waited for {wanted}, but still saw {value!r}")
        time.sleep(0.03)


class User:
    """Each test has users of its own, which is what lets tests share a daemon."""

    def __init__(self, stack, name):
        self.id = f"{name.lower()}{next(_numbers)}"
        self._stack = stack
        stack.call("set_user", self.id, {"name": name, "handle": self.id})

    def token(self, lasting=600):
        claims = {"sub": self.id, "exp": int(time.time()) + lasting, "jti": secrets.token_hex(4)}
        return jwt.encode(claims, self._stack.token_secret)

    def notify(self, title, dedup_key=None, **fields):
        self._stack.send("notify", {"user": self.id, "title": title, **fields}, dedup_key=dedup_key)

    def fill_inbox(self, count, **fields):
        total = len(self.unread()) + count
        for number in range(count):
            self._stack.call("enqueue", "notify", {"user": self.id, "title": f"N{number}"} | fields)
        eventually(lambda: len(self.unread()), total)

    def rows(self, view):
        query = f"select * from tocsin.{view} where user_id = $1 order by 1"
        return self._stack.run(self._stack.app.rows, query, self.id)

    def unread(self):
        return [row["title"] for row in self.rows("inbox") if not row["read_at"]]

    def endpoints(self):
        return [row["address"] for row in self.rows("device_status") if row["active"]]

    def preference(self, name):
        return next((row[name] for row in self.rows("preferences")), None)


class Stack:
    def __init__(self, database_url, directory, namespace):
        self.namespace = namespace
        self.token_secret = secrets.token_hex(32)
        self._database_url = database_url
        self._directory = directory

    def run(self, function, *args, **named):
        return trio.from_thread.run(partial(function, *args, **named), trio_token=self._trio)

    def call(self, function, *args, **named):
        return self.run(self.app.call, function, *args, **named)

    def send(self, kind, payload, **options):
        summary = self.run(self.app.send, kind, payload, **options)
        assert summary["status"] == "done", summary

    def user(self, name):
        return User(self, name)

    def channel(self, name, *members, **fields):
        channel = f"{name}{next(_numbers)}"
        self.call("set_channel", channel, {"name": name} | fields)
        for member in members:
            self.call("set_member", channel, member.id)
        return channel

    def reach_inside(self, port):
        """A port outside the namespace that leads to that one inside."""
        listener = socket.create_server(("127.0.0.1", 0))
        relay = Relay(listener, partial(self.namespace.connect, port))
        trio.from_thread.run_sync(self._nursery.start_soon, relay.serve, trio_token=self._trio)
        return relay.port

    @property
    def daemon_url(self):
        """For the stand-ins, which are outside the namespace."""
        return self._daemon.url

    def restart_daemon(self, settings):
        self.run(self._daemon.stop)
        self.run(self._start_daemon, settings)

    async def _start_daemon(self, settings=None):
        self._daemon = await self._daemons.start(settings, catalog=CATALOG)

    async def _reach_daemon(self):
        return await trio.open_tcp_stream("127.0.0.1", urlsplit(self._daemon.url).port)

    def _settings(self):
        http = {
            "listen": "127.0.0.1:0",
            "user_token_secret": self.token_secret,
            "allowed_origins": [self.site.url, f"http://insecure.test:{self.site.port}"],
        }
        own = {"database_url": self._database_url, "http": http}
        return merged(self.sandbox.configuration(email="resend"), QUICK, own)

    async def serve(self, started):
        self._trio = trio.lowlevel.current_trio_token()
        listen = self.namespace.listen
        self.network = Relay(listen(), self._reach_daemon)
        self.url = f"http://127.0.0.1:{self.network.port}"
        with serving_site(listen(), self.url) as self.site:
            async with (
                open_sandbox(self._directory / "sandbox") as self.sandbox,
                connect(self._database_url) as self.app,
                open_daemons(self._directory, self._settings()) as self._daemons,
                trio.open_nursery() as self._nursery,
            ):
                self.push_link = PushLink(listen(), self.sandbox.web_push)
                self._nursery.start_soon(self.push_link.serve)
                self._nursery.start_soon(self.network.serve)
                await self._start_daemon()
                await self.app.call("set_channel", "lobby", {})  # So the bell offers chat.
                started.set()
                await trio.sleep_forever()

    def stop(self):
        trio.from_thread.run_sync(self._nursery.cancel_scope.cancel, trio_token=self._trio)


@contextlib.contextmanager
def running_stack(database_url, directory):
    with open_namespace() as namespace, ThreadPoolExecutor(1) as thread:
        stack, started = Stack(database_url, directory, namespace), threading.Event()
        serving = thread.submit(bridge.run, stack.serve, started)
        serving.add_done_callback(lambda _: started.set())
        started.wait()
        try:
            if not serving.done():
                yield stack
        finally:
            if not serving.done():
                stack.stop()
            serving.result()
