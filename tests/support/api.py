"""The HTTP API on a real socket, a client for it, and inbox rows written without a fan-out."""

import base64
import hmac
import json
import ssl
import time
from contextlib import AsyncExitStack, asynccontextmanager
from urllib.parse import urlencode

import h11
import httpx
import jwt
import pytest_trio
import trio
from attrs import frozen

from actors.api.calls import HttpPools, Services
from actors.api.server import ApiServer
from actors.api.settings import HttpSettings
from actors.api.streams.hub import Hub
from actors.api.tokens import TokenReader
from actors.media.email.providers.resend import ResendSettings
from actors.rules.catalog.current import CurrentCatalog
from actors.runtime.messages import Due
from actors.transport.settings import OutboundSettings
from storage.connection.database import open_database
from supervision.mailbox import Mailbox
from tests.support.catalog import parse_catalog
from tests.support.database import PATIENCE
from tests.support.media import make_email

API_KEY = "api-key-for-tests-0123456789abcdef"
TOKEN_SECRET = "token-secret-for-tests-0123456789abcdef"
RESEND_SECRET = "whsec_c2lnbmluZy1zZWNyZXQtZm9yLXRlc3Rz"
ORIGIN = "https://app.example.org"
AS_SERVER = {"Authorization": f"Bearer {API_KEY}"}
# Never used, but httpx would load every root certificate for each client.
_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def token(user, *, lifetime=600, secret=TOKEN_SECRET, **claims):
    return jwt.encode({"sub": user, "exp": time.time() + lifetime} | claims, secret)


def as_user(user, **options):
    return {"Authorization": f"Bearer {token(user, **options)}"}


@frozen
class Event:
    id: str
    name: str
    data: dict


class Stream:
    """Server-sent events over a bare socket: httpx leaks generators when a body is left unread."""

    def __init__(self, socket):
        self.socket = socket
        self._http = h11.Connection(h11.CLIENT)
        self._text = b""

    async def request(self, target, headers):
        """Returns the reply's status."""
        request = h11.Request(
            method="GET", target=target, headers=[("Host", "x"), *headers.items()]
        )
        await self.socket.send_all(self._http.send(request) + self._http.send(h11.EndOfMessage()))
        return (await self._receive()).status_code

    async def _receive(self):
        with trio.fail_after(PATIENCE):
            while (part := self._http.next_event()) is h11.NEED_DATA:
                self._http.receive_data(await self.socket.receive_some())
        return part

    async def body(self):
        """All of a reply that is no stream."""
        parts = []
        while not isinstance(part := await self._receive(), h11.EndOfMessage):
            parts.append(part.data)
        return b"".join(parts)

    async def block(self):
        """The text up to the next blank line, or None once the server has ended the stream."""
        while b"\n\n" not in self._text:
            if isinstance(part := await self._receive(), h11.EndOfMessage):
                return None
            self._text += part.data
        block, _, self._text = self._text.partition(b"\n\n")
        return block.decode()

    async def next(self):
        with trio.fail_after(PATIENCE):
            while (block := await self.block()) == ":":
                pass
        if block is None:
            return None
        fields = dict(line.split(": ", 1) for line in block.splitlines())
        return Event(fields["id"], fields["event"], json.loads(fields["data"]))

    async def expect(self, name):
        event = await self.next()
        assert event is not None, f"the stream ended before {name}"
        assert event.name == name, event
        return event


class Client(httpx.AsyncClient):
    """Calls as the application's server, unless a request has `headers=as_user(…)`."""

    def __init__(self, url):
        super().__init__(
            base_url=url, headers=AS_SERVER, timeout=PATIENCE, trust_env=False, verify=_TLS
        )

    async def connect(self):
        return await trio.open_tcp_stream(self.base_url.host, self.base_url.port)

    @asynccontextmanager
    async def follow(self, user, *, after=None, lifetime=600, claims=None, **params):
        """Opens a user's stream. Its first event is kept as `ready`."""
        headers = as_user(user, lifetime=lifetime, **claims or {})
        headers |= {"Last-Event-ID": after} if after else {}
        async with await self.connect() as socket:
            stream = Stream(socket)
            assert await stream.request(f"/v1/me/stream?{urlencode(params)}", headers) == 200
            stream.ready = await stream.expect("ready")
            yield stream


def make_server(
    pools, hub, *, settings=None, catalog=None, outbound=None, extra_routes=(), **options
):
    defaults = {
        "current_catalog": catalog
        or CurrentCatalog(parse_catalog("categories.billing = {}", "en")),
        "presence": None,
        "email_from": None,
        "dispatchers": (),
        "vapid_public_key": None,
        "receivers": make_email(resend=ResendSettings(webhook_secret=RESEND_SECRET)).receivers,
        "linkers": {},
        "offered_media": lambda who, category, workspace: ["push", "email"],
        "is_ready": lambda: True,
    }
    usual = {
        "listen": "127.0.0.1:0",
        "api_key": API_KEY,
        "user_token_secret": TOKEN_SECRET,
        "allowed_origins": (ORIGIN,),
    }
    http = HttpSettings(**usual | (settings or {}))
    tokens = TokenReader(http, outbound or OutboundSettings())
    services = Services(settings=http, pools=pools, tokens=tokens, hub=hub, **defaults | options)
    return ApiServer(services, extra_routes)


@asynccontextmanager
async def serving(database_url, *, pool_size=4, wakeups=None, poll_interval=0.02, **options):
    """Yields a `Client`, with the server as `.server`, and its `.pools` and `.hub`."""
    async with AsyncExitStack() as stack, trio.open_nursery() as nursery:
        server_pool, users, readiness, streams = [
            await stack.enter_async_context(
                open_database(database_url, size=pool_size, index_plans=True)
            )
            for _ in range(4)
        ]
        pools = HttpPools(quick=server_pool, server=server_pool, users=users, readiness=readiness)
        hub = Hub(streams, wakeups or Mailbox[Due](1), poll_interval)
        server = make_server(pools, hub, **options)
        await nursery.start(hub.run)
        await nursery.start(server.run)
        async with Client(server.url) as client:
            client.server, client.pools, client.hub, client.hub_pool = server, pools, hub, streams
            yield client
        nursery.cancel_scope.cancel()


@pytest_trio.trio_fixture
async def api(database_url):
    async with serving(database_url) as client:
        yield client


async def write_inbox(app, users, title="Hello", *, workspace=None, channel=None, data=None):
    """Writes a finished event and its inbox rows in one statement, and returns the rows' ids."""
    return await app.column(
        """
        with event as (
            insert into tocsin.events (kind, payload, weight, needs_label, size_class, due_at,
                status, finished_at, workspace, channel, dedup_key, key_hash)
            values ('notify', $5, 1, false, 'direct', now(), 'done', now(), $3, $4, $2,
                tocsin.short_hash($2))
            returning id
        ), content as (
            insert into tocsin.contents (event_id, variant, type, category, title, body)
            select id, 1, 'notify', 'general', $2, '' from event
        )
        insert into tocsin.notifications (event_id, variant, workspace, user_id)
        select id, 1, coalesce($3, ''), unnest($1::text[]) from event
        returning id
        """,
        [users] if isinstance(users, str) else users,
        title,
        workspace,
        channel,
        {} if data is None else {"data": data},
    )


FILL_INBOX = """
with event as (
    insert into tocsin.events (kind, payload, weight, needs_label, size_class, due_at, status,
        finished_at, workspace, channel)
    select 'notify', '{}', 1, false, 'direct', now(), 'done', now(), $4, $5
    from generate_series(1, $2)
    returning id
), content as (
    insert into tocsin.contents (event_id, variant, type, category, title, body)
    select id, 1, 'notify', 'general', 'Hello', $3 from event
)
insert into tocsin.notifications (event_id, variant, workspace, user_id)
select id, 1, coalesce($4, ''), $1 from event
"""


async def fill_inbox(app, user, count, body="", *, workspace=None, channel=None):
    """Gives one user many rows, each of an event of its own."""
    await app.execute(FILL_INBOX, user, count, body, workspace, channel)


def assert_problem(response, status, detail=""):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == status
    assert problem["title"]
    assert detail in problem["detail"]


async def resend_hook(client, event, *, secret=RESEND_SECRET, age=0):
    body, at = json.dumps(event), int(time.time()) - age
    key = base64.b64decode(secret.removeprefix("whsec_"))
    digest = hmac.digest(key, f"msg_1.{at}.{body}".encode(), "sha256")
    signature = f"v1,{base64.b64encode(digest).decode()}"
    headers = {"svix-id": "msg_1", "svix-timestamp": str(at), "svix-signature": signature}
    return await client.post("/v1/hooks/resend", content=body, headers=headers)
