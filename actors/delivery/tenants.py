"""Workspaces' own accounts. One is built when a message or a webhook needs it, and is forgotten
once it has been idle for a while, so an account that is not used costs nothing.
"""

import math
import re
from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from itertools import groupby
from typing import Any, Generic
from urllib.parse import quote

import trio
from attrs import evolve

from actors.delivery.account import Account, AttemptCounter, BatchProvider, Route, attempt_counter
from actors.delivery.account_fields import settings_from
from actors.delivery.attempts import Attempts
from actors.delivery.breaker import Breaker
from actors.delivery.findings import Finding
from actors.delivery.last_check import NOT_ALLOWED_HERE
from actors.delivery.limits import MOST_OF_A_TENANT, MOST_OF_ALL_TENANTS, usable
from actors.delivery.provider import Context, M, Provider
from actors.rules.parsing.named_addresses import NamedAddress
from actors.rules.policy.fence import Fence
from actors.transport.network import Network
from storage.connection.database import Database, DatabaseFailure
from storage.directory import accounts
from storage.directory.accounts import StoredAccount
from storage.records import Delivery, Outcome, Verdict
from supervision.settings import SettingError

# The sends that one workspace may have in flight until its account has answered.
FEWEST_IN_FLIGHT = 4
# And the most, by an account that takes one in each call.
MOST_OF_AN_UNBATCHED_TENANT = 50
# Longer than any wait for an account's rate, so that forgetting one cannot exceed that rate.
FORGET_AFTER = 600.0
# How far `checked_at` may lag, for an account whose state has not changed.
NOTE_EVERY = 60.0

_MAILBOX = re.compile(r"[^\s<>@]{1,64}@[\w.-]+\w")


class Unusable(Provider[Any]):
    """Stands for an account that must not be used, and gives each message the same outcome."""

    def __init__(self, outcome: Outcome, context: Context) -> None:
        super().__init__(None, context)
        self._outcome = outcome

    @property
    def secrets(self) -> Sequence[str]:
        return ()

    async def send(self, message: Any, leaving: Callable[[], None]) -> Outcome:
        return self._outcome

    async def check(self) -> Finding:
        return Finding("account", False, self._outcome.error or "")


class OwnAccount(Account[M]):
    """A workspace's account, whose state is shown in the view `accounts`."""

    def __init__(
        self,
        name: str,
        provider: Provider[M],
        counter: AttemptCounter,
        stored: StoredAccount,
        sends: bool,
    ) -> None:
        super().__init__(name, provider, Breaker(f"{name} of {stored.workspace}"), counter)
        self.stored = stored
        self.sends = sends
        self.has_answered = False
        self._state: tuple[str, str | None] | None = None
        self._noted: tuple[str, str | None] | None = None
        self._noted_at = -math.inf

    def observe(self, outcome: Outcome) -> None:
        super().observe(outcome)
        if outcome.verdict in (Verdict.SENT, Verdict.GONE, Verdict.DROP):
            self.has_answered, self._state = True, ("ok", None)
        elif outcome == NOT_ALLOWED_HERE:
            self._state = "paused", outcome.reason
        elif reply := self.breaker.last_reply:
            self._state = "paused" if self.breaker.state == "paused" else "failing", reply

    async def check(self) -> Finding:
        """One that sends nothing has no credentials to try."""
        if self.sends:
            finding = await super().check()
        else:
            finding = Finding(self.name, True, "it only takes reports")
        self._state = ("ok", None) if finding.ok else ("failing", finding.message)
        if finding.ok:
            self.breaker.reset()
        elif self.breaker.state == "paused" or isinstance(self.provider, Unusable):
            self._state = "paused", finding.message
        self._noted = None
        return finding

    async def note_state(self, database: Database) -> None:
        now, state = trio.current_time(), self._state
        if state and (state != self._noted or now - self._noted_at >= NOTE_EVERY):
            reason = state[1] and _MAILBOX.sub(self._unless_a_recipient, state[1])
            await accounts.note_state(database, self.stored.revision, state[0], reason)
            self._noted, self._noted_at = state, now
            if self._state is state:  # Or there is newer news, for the next time.
                self._state = None

    def _unless_a_recipient(self, mailbox: re.Match[str]) -> str:
        """Erasing a person does not look here."""
        return mailbox[0] if mailbox[0] == self.provider.context.sender else "…"


class Tenant(Generic[M]):
    """One workspace's accounts for one medium."""

    def __init__(self) -> None:
        self.accounts: dict[str, OwnAccount[M]] = {}
        self.used_at = trio.current_time()
        self.in_flight: Counter[str] = Counter()  # By concurrency key.

    @property
    def route(self) -> Route[M]:
        return tuple(each for each in self.accounts.values() if each.sends)

    @property
    def falls_back(self) -> bool:
        return any(each.stored.fields.get("fallback") for each in self.accounts.values())

    @property
    def answering(self) -> list[OwnAccount[M]]:
        return [each for each in self._working if each.has_answered]

    def allowance(self, concurrency_key: str) -> int:
        """All of a workspace's concurrency keys share its slots."""
        return self.slots - (self.in_flight.total() - self.in_flight[concurrency_key])

    @asynccontextmanager
    async def sending(self, database: Database) -> AsyncIterator[None]:
        """Afterwards, its accounts close the connections that they are not using."""
        used = [each for each in self.accounts.values() if each.sends]
        async with AsyncExitStack() as stack:
            for account in used:
                await stack.enter_async_context(account.provider.connect())
            yield
            for account in used:
                with suppress(DatabaseFailure):  # The next send notes it.
                    await account.note_state(database)

    @property
    def slots(self) -> int:
        """Few until an account has answered, so that many which hang still leave room."""
        if not self._working and not self.falls_back:
            return 1
        return max([FEWEST_IN_FLIGHT, *map(_can_use, self.answering)])

    @property
    def _working(self) -> list[OwnAccount[M]]:
        return [a for a in self.accounts.values() if a.sends and not a.breaker.setbacks]


class Tenants(Generic[M]):
    def __init__(
        self, providers: Sequence[type[Provider[M]]], context: Context, fence: Fence
    ) -> None:
        """`context` is the operator's. All the accounts share one guarded pool of connections."""
        self.providers = [each for each in providers if each.account_name]
        self.account_names = {each.account_name or "" for each in self.providers}
        self.network = Network(context.network.outbound, guarded=True)
        self._context = evolve(context, network=self.network)
        self._counter = attempt_counter(context.database)
        self._fence = fence
        self._known: dict[str, Tenant[M]] = {}
        self._forgets_at = 0.0
        self._in_flight = 0

    async def of(self, database: Database, workspaces: Collection[str]) -> dict[str, Tenant[M]]:
        """Those that have an account. It asks each time, so that a change holds at once."""
        if not workspaces or not self.providers:
            return {}
        self._forget_idle()
        stored = await accounts.of_workspaces(database, workspaces, self.account_names)
        found = {}
        for workspace, rows in groupby(stored, lambda each: each.workspace):
            tenant = found[workspace] = self._known.setdefault(workspace, Tenant())
            tenant.used_at = trio.current_time()
            tenant.accounts = self._accounts({each.provider: each for each in rows}, tenant)
        for workspace in set(workspaces) - found.keys():
            self._known.pop(workspace, None)
        return found

    def admit(self, tenant: Tenant[M], delivery: Delivery[Any], attempts: Attempts) -> bool:
        """False if it has no slot, as when it was claimed before its account was known."""
        has_room = self._in_flight < usable(MOST_OF_ALL_TENANTS, delivery.priority)
        if not has_room or tenant.in_flight.total() >= tenant.slots:
            return False
        taken = Counter([delivery.concurrency_key])

        def free() -> None:
            tenant.in_flight -= taken
            self._in_flight -= 1

        tenant.in_flight += taken
        self._in_flight += 1
        attempts.at_end(delivery, free)
        return True

    def known(self, workspace: str) -> dict[str, OwnAccount[M]]:
        """Its accounts as they were last read."""
        return self._known[workspace].accounts if workspace in self._known else {}

    def _accounts(
        self, rows: dict[str, StoredAccount], tenant: Tenant[M]
    ) -> dict[str, OwnAccount[M]]:
        built = {}
        for kind in self.providers:
            if stored := rows.get(kind.account_name or ""):
                old = tenant.accounts.get(kind.name)
                if account := old if old and old.stored == stored else self._build(kind, stored):
                    built[kind.name] = account
        return built

    def _build(self, kind: type[Provider[M]], stored: StoredAccount) -> OwnAccount[M] | None:
        sender = NamedAddress.rendered(stored.email_from) if stored.email_from else None
        context = evolve(
            self._context,
            workspace=stored.workspace,
            sender=sender.address if sender else self._context.sender,
            hook_url=self._context.url_of(kind.hook, f"/{quote(stored.workspace, safe='')}"),
        )
        sends = kind.sends_with in stored.fields
        try:
            settings = settings_from(kind.Settings, stored.fields)
            if not kind.is_set_up(settings):
                return None
            provider, sends = kind(settings, context), kind.can_send(settings)
            if not all(map(self._fence.allows_host, provider.hosts)):
                provider = Unusable(NOT_ALLOWED_HERE, context)
        except ValueError as error:
            # A library's own words for a value that it cannot read might quote a secret.
            why = str(error) if isinstance(error, SettingError) else "a setting cannot be read"
            provider = Unusable(Outcome(Verdict.PAUSED, "invalid_account", why), context)
            sends = sends or kind.name == kind.account_name
        return OwnAccount(kind.name, provider, self._counter, stored, sends)

    def _forget_idle(self) -> None:
        if (now := trio.current_time()) >= self._forgets_at:
            self._forgets_at = now + FORGET_AFTER
            since = now - FORGET_AFTER
            self._known = {name: each for name, each in self._known.items() if each.used_at > since}


def _can_use(account: Account[Any]) -> int:
    """Enough for a full call, or for two seconds of its rate, or for a few on each connection."""
    if isinstance(account.provider, BatchProvider):
        return MOST_OF_A_TENANT
    limits = account.provider.limits
    return min(MOST_OF_AN_UNBATCHED_TENANT, math.ceil(min(2 * limits.rate, 4 * limits.concurrency)))
