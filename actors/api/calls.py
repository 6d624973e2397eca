"""What a route's handler is given."""

import math
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any
from urllib.parse import unquote

import trio
from attrs import define, evolve, field, frozen
from starlette.requests import Request
from starlette.responses import Response

from actors.api import bodies
from actors.api.batchers import Batchers
from actors.api.limits import RateLimit, Turns
from actors.api.problems import Problem
from actors.api.rows import RowWriter
from actors.api.settings import HttpSettings
from actors.api.streams.hub import Hub
from actors.api.streams.presence import Presence
from actors.api.tokens import Token, TokenReader
from actors.delivery.failover import ProviderDispatcher
from actors.delivery.hooks import Receiver
from actors.media.contacts import Linker
from actors.rules.catalog.current import CurrentCatalog
from actors.rules.catalog.kinds import Catalog
from actors.rules.parsing.ids import as_id
from storage.api import calls
from storage.connection.database import Database
from storage.records import Recipient, Workspace

_WHOLE_NUMBER = re.compile("[0-9]{1,19}")
_FLAGS = {"true": True, "1": True, "": True, "false": False, "0": False}


@frozen(kw_only=True)
class HttpPools:
    """Apart, so that no caller can take the connections of another. The hub has its own too."""

    quick: Database  # For enqueueing and checking tokens, which must not wait behind slow reads.
    server: Database
    users: Database  # Also for callers with no credential.
    readiness: Database


@frozen(kw_only=True)
class Services:
    """What every request shares, for one run of the server."""

    settings: HttpSettings
    pools: HttpPools
    tokens: TokenReader
    hub: Hub
    current_catalog: CurrentCatalog
    presence: Presence | None
    vapid_public_key: str | None
    email_from: str | None
    receivers: Mapping[str, Receiver]
    dispatchers: Sequence[ProviderDispatcher[Any]]  # For workspaces' own accounts.
    linkers: Mapping[str, Linker]  # By medium.
    offered_media: Callable[[Recipient, str, Workspace], list[str]]  # For a user and a category.
    is_ready: Callable[[], bool]
    list_writer: RowWriter = field()
    user_rate: RateLimit = field()
    batchers: Batchers = field()
    hook_bodies: bodies.HookBodies = field(factory=bodies.HookBodies)
    turns: Turns = field(factory=Turns)
    stopping: trio.Event = field(factory=trio.Event)

    @list_writer.default
    def _list_writer(self) -> RowWriter:
        return RowWriter(self.pools.users, self.catalog.brand.app_url)

    @user_rate.default
    def _user_rate(self) -> RateLimit:
        return RateLimit(self.settings.user_rate)

    @batchers.default
    def _batchers(self) -> Batchers:
        return Batchers(self.pools.quick)

    def for_new_run(self) -> "Services":
        return evolve(
            self,
            batchers=self._batchers(),
            hook_bodies=bodies.HookBodies(),
            turns=Turns(),
            stopping=trio.Event(),
        )

    @property
    def catalog(self) -> Catalog:
        return self.current_catalog.value


@define
class Call:
    request: Request
    services: Services
    database: Database
    token: Token | None
    raw_body: bytes
    revoked_at: float | None = None  # When the user's tokens last were, as `check_token` found.

    @property
    def user(self) -> str:
        """The token's user under /v1/me, and the path's elsewhere."""
        return self.token.user if self.token else self.id("user")

    @property
    def expires_at(self) -> float:
        return self.token.expires_at if self.token else math.inf

    @property
    def workspace(self) -> str | None:
        """The one that the request names, or else the one that its token is limited to."""
        named = self.request.query_params.get("workspace")
        return as_id(named, "the workspace") if named else self.only_workspace

    @property
    def only_workspace(self) -> str | None:
        return self.token.workspace if self.token else None

    def turn(self) -> AbstractAsyncContextManager[None]:
        """The server's calls for a user do not wait for that user's own."""
        return self.services.turns.of((self.user, self.token is None))

    async def check_token(self) -> None:
        """Raises a 401 for a token that has been revoked."""
        if self.token:
            self.revoked_at = await self.services.batchers.revoked_at(self.token.user)
            self.token.check(self.revoked_at)

    def body(self) -> bodies.Body:
        return bodies.parse(self.raw_body)

    def id(self, name: str) -> str:
        try:
            text = unquote(self.request.path_params[name], errors="strict")
        except UnicodeDecodeError:
            raise Problem(422, f"the {name} id must be percent-encoded UTF-8") from None
        return as_id(text, f"the {name} id")

    def number(self, name: str, *, least: int, most: int) -> int | None:
        text = self.request.query_params.get(name)
        return whole_number(text, name, least=least, most=most) if text else None

    def flag(self, name: str) -> bool:
        text = self.request.query_params.get(name, "false").lower()
        if text not in _FLAGS:
            raise Problem(422, f"{name} must be true or false")
        return _FLAGS[text]

    async def sql(self, name: str, *args: object) -> Any:
        if self.token:
            return await calls.call_as_user(self.database, self.token.user, name, *args)
        return await calls.call(self.database, name, *args)


# None stands for 204, No Content.
Handler = Callable[[Call], Awaitable[Response | None]]


def whole_number(value: object, what: str, *, least: int, most: int) -> int:
    """Takes a number or its digits."""
    if not _WHOLE_NUMBER.fullmatch(text := str(value)) or not least <= int(text) <= most:
        raise Problem(422, f"{what} must be a whole number from {least} to {most}")
    return int(text)
