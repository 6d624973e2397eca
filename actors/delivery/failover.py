"""The dispatcher of a medium that sends through providers. It gives each message to an account,
and to the next if that one certainly has not sent it.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from typing import Generic

import trio
from attrs import evolve

from actors.delivery import tracking
from actors.delivery.account import TURNED_AWAY, Account, Route, Send
from actors.delivery.accounts import Accounts
from actors.delivery.attempts import NO_DATABASE, NOT_SENT, Attempts
from actors.delivery.breaker import LONGEST_PROBE_GAP
from actors.delivery.findings import Finding
from actors.delivery.hooks import HookCall, HookRefused, Receiver
from actors.delivery.provider import SLOWS_DOWN, M
from actors.delivery.tenants import OwnAccount, Tenant
from actors.delivery.tracking import TooEarly, TrackingEvent
from actors.rules.policy.gate import Reason
from storage.connection.database import Database, DatabaseFailure
from storage.delivery.deliveries import SENDER_REFUSED
from storage.directory import accounts
from storage.records import Address, Delivery, Outcome, Verdict
from supervision.yielding import give_way

UNCONFIGURED = Outcome(Verdict.CANCELLED, Reason.PROVIDER_UNCONFIGURED)
# How long a message waits for the answer to a probe that is under way.
SHORTEST_DEFERRAL = 1.0

# How many workspaces' accounts `doctor` tries at once.
CHECKS_AT_ONCE = 50

SendBy = Callable[[Sequence[Send[M]]], Awaitable[None]]


class ProviderDispatcher(Generic[M]):
    """A medium's subclass has `compose`, and may add to `send`, `conclude` and `track`."""

    def __init__(self, accounts: Accounts[M]) -> None:
        self.accounts = accounts

    async def compose(self, delivery: Delivery[Address], account: Account[M]) -> M | Outcome:
        """The message that the account is to send, or the outcome if there can be none."""
        raise NotImplementedError

    async def send(self, sends: Sequence[Send[M]], send_by: SendBy[M]) -> None:
        """Hands composed messages to their account."""
        await send_by(sends)

    def conclude(self, delivery: Delivery[Address], outcome: Outcome) -> Outcome:
        """Sees each outcome before it is recorded."""
        return outcome

    async def track(self, account: Account[M], event: TrackingEvent, call: HookCall) -> None:
        """Acts on one event of a webhook, which providers repeat and reorder."""
        await tracking.record(call.database, account, event)

    def connect(self) -> AbstractAsyncContextManager[object]:
        return self.accounts.connect()

    def allowance(self, platform: str, concurrency_key: str) -> int | None:
        return self.accounts.allowance(concurrency_key)

    async def deliver(self, batch: Sequence[Delivery[Address]], attempts: Attempts) -> None:
        try:
            routes = await self.accounts.routes(batch)
        except DatabaseFailure:
            for delivery in batch:
                attempts.report(delivery, NO_DATABASE)
            return
        admit = self.accounts.tenants.admit
        groups: dict[tuple[Tenant[M] | None, Route[M]], list[Delivery[Address]]] = defaultdict(list)
        for delivery, (tenant, route) in zip(batch, routes, strict=True):
            if not route:
                attempts.report(delivery, _without_a_route(delivery))
            elif tenant and route[0].workspace and not admit(tenant, delivery, attempts):
                attempts.report(delivery, NOT_SENT)
            else:
                groups[tenant, route].append(delivery)

        async def offer(tenant: Tenant[M] | None, route: Route[M]) -> None:
            async with tenant.sending(self.accounts.database) if tenant else nullcontext():
                await self._offer(groups[tenant, route], attempts, route, tenant is not None)

        async with trio.open_nursery() as nursery:
            for group in groups:
                nursery.start_soon(offer, *group)

    async def _offer(
        self,
        batch: Sequence[Delivery[Address]],
        attempts: Attempts,
        route: Route[M],
        has_own: bool,
        place: int = 0,
    ) -> None:
        """Gives the batch to the account at this place in its route.

        If the workspace `has_own` accounts, only those know its sender, so the operator's
        accounts use the operator's.
        """
        earlier, account, later = route[:place], route[place], route[place + 1 :]
        claimed = {delivery.id: delivery for delivery in batch}
        passed_on: list[Delivery[Address]] = []

        async def offer_to_next() -> None:
            some, passed_on[:] = list(passed_on), []
            await self._offer(some, attempts, route, has_own, place + 1)

        def pass_on(delivery: Delivery[Address]) -> None:
            if not passed_on:  # Those that are passed on before the task starts go together.
                nursery.start_soon(offer_to_next)
            passed_on.append(delivery)

        def on_end(send: Send[M], outcome: Outcome) -> None:
            delivery, outcome = claimed[send.delivery.id], account.redacted(outcome)
            others = [] if outcome.may_have_arrived else _able(route, send.delivery, send.message)
            if _is_accounts_fault(outcome) and any(a.is_ready for a in others if a in later):
                pass_on(delivery)
                return
            if account.provider.is_too_large(outcome) and _able(
                earlier, send.delivery, send.message
            ):
                outcome = evolve(outcome, verdict=Verdict.RETRY)  # When its first choice is back.
            elif _is_accounts_fault(outcome) and outcome.verdict is not Verdict.RETRY:
                wait = min(each.breaker.probe_in for each in (account, *others))
                if any(each.workspace for each in route):  # It may mend its account meanwhile.
                    wait = min(wait, LONGEST_PROBE_GAP)
                outcome = evolve(outcome, retry_after=max(wait, SHORTEST_DEFERRAL))
            attempts.report(delivery, self.conclude(delivery, outcome))

        async with trio.open_nursery() as nursery:
            sends = []
            for delivery in batch:
                await give_way()
                with attempts.isolated(delivery):
                    is_as_operator = has_own and account.workspace is None
                    written = evolve(delivery, email_from=None) if is_as_operator else delivery
                    message = await self.compose(written, account)
                    if isinstance(message, Outcome):
                        attempts.report(delivery, self.conclude(delivery, message))
                    elif account.provider.takes(message) or not _able(later, delivery, message):
                        sends.append(Send(delivery, message, attempts, on_end))
                    else:
                        pass_on(delivery)
            can_fail_over = any(each.is_ready for each in later)
            await self.send(sends, partial(account.send, can_fail_over=can_fail_over))

    @property
    def receivers(self) -> dict[str, Receiver]:
        """For each hook that is set up, by name."""
        return {
            name: partial(self.receive, account)
            for name, account in self.accounts.operators.items()
            if account.provider.takes_webhooks
        }

    async def receive(self, account: Account[M], call: HookCall) -> None:
        is_early = False
        for event in await account.provider.read_webhook(call):
            try:
                await self.track(account, event, call)
            except TooEarly:
                is_early = True
        if is_early:
            raise HookRefused(503, "this message is not recorded as sent yet")

    async def own_account(
        self, database: Database, workspace: str, name: str
    ) -> OwnAccount[M] | None:
        tenant = (await self.accounts.tenants.of(database, [workspace])).get(workspace)
        return tenant.accounts.get(name) if tenant else None

    async def check(self) -> list[Finding]:
        """Asks each of the operator's providers whether it knows us. Call it outside `connect`."""
        async with self.connect():
            return [await account.check() for account in self.accounts.route]

    async def check_tenants(self) -> list[tuple[OwnAccount[M], Finding]]:
        """The same for every workspace's own accounts."""
        tenants, database = self.accounts.tenants, self.accounts.database
        found = await tenants.of(
            database, await accounts.workspaces(database, tenants.account_names)
        )
        own = [account for tenant in found.values() for account in tenant.accounts.values()]
        findings: dict[OwnAccount[M], Finding] = {}
        slots = trio.Semaphore(CHECKS_AT_ONCE)

        async def check(account: OwnAccount[M]) -> None:
            async with slots:
                findings[account] = await account.check()

        async with self.connect(), trio.open_nursery() as nursery:
            for account in own:
                nursery.start_soon(check, account)
        return [(account, findings[account]) for account in own]


def _without_a_route(delivery: Delivery[Address]) -> Outcome:
    if not (delivery.provider and delivery.may_have_left):
        return UNCONFIGURED
    why = f"it may have gone through {delivery.provider}, which is no longer set up"
    return Outcome(Verdict.DROP, "outcome_unknown", why)


def _able(route: Route[M], delivery: Delivery[Address], message: M) -> list[Account[M]]:
    """The accounts to which a message may move."""
    return [] if delivery.may_have_left else [a for a in route if a.provider.takes(message)]


def _is_accounts_fault(outcome: Outcome) -> bool:
    """Whether it comes of a pause or an outage, so that another account might do better."""
    if outcome.reason == SENDER_REFUSED or outcome.reason in SLOWS_DOWN:
        return False
    return outcome == TURNED_AWAY or outcome.verdict in (Verdict.PAUSED, Verdict.RETRY)
