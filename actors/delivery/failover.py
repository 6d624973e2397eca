"""The dispatcher of a medium that sends through providers. It gives each message to an account,
and to the next if that one certainly has not sent it.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Generic

import trio
from attrs import evolve

from actors.delivery import tracking
from actors.delivery.account import TURNED_AWAY, Account, Send
from actors.delivery.accounts import Accounts, Route
from actors.delivery.attempts import Attempts
from actors.delivery.findings import Finding
from actors.delivery.hooks import HookCall, HookRefused, Receiver
from actors.delivery.provider import SLOWS_DOWN, M
from actors.delivery.tracking import TooEarly, TrackingEvent
from actors.rules.policy.gate import Reason
from storage.delivery.deliveries import SENDER_REFUSED
from storage.records import Address, Delivery, Outcome, Verdict

UNCONFIGURED = Outcome(Verdict.CANCELLED, Reason.PROVIDER_UNCONFIGURED)
# How long a message waits for the answer to a probe that is under way.
SHORTEST_DEFERRAL = 1.0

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
        allowances = [account.breaker.allowance() for account in self.accounts.route]
        return None if None in allowances else max((each or 0 for each in allowances), default=None)

    async def deliver(self, batch: Sequence[Delivery[Address]], attempts: Attempts) -> None:
        by_route: defaultdict[Route[M], list[Delivery[Address]]] = defaultdict(list)
        for delivery in batch:
            route = self.accounts.route
            if delivery.provider and _may_have_left(delivery):
                # Only the account that may have sent it can tell a repeat from a new message.
                names = [each.name for each in route]
                route = (
                    route[names.index(delivery.provider) :] if delivery.provider in names else ()
                )
                if not route:
                    why = f"it may have gone through {delivery.provider}, which is no longer set up"
                    attempts.report(delivery, Outcome(Verdict.DROP, "outcome_unknown", why))
                    continue
            if route:
                by_route[route].append(delivery)
            else:
                attempts.report(delivery, UNCONFIGURED)
        async with trio.open_nursery() as nursery:
            for route, some in by_route.items():
                nursery.start_soon(self._offer, some, attempts, route, 0)

    async def _offer(
        self, batch: Sequence[Delivery[Address]], attempts: Attempts, route: Route[M], place: int
    ) -> None:
        """Gives the batch to the account at this place in its route."""
        account, later = route[place], route[place + 1 :]
        claimed = {delivery.id: delivery for delivery in batch}
        passed_on: list[Delivery[Address]] = []

        async def offer_to_next() -> None:
            some, passed_on[:] = list(passed_on), []
            await self._offer(some, attempts, route, place + 1)

        def pass_on(delivery: Delivery[Address]) -> None:
            if not passed_on:  # Those that are passed on before the task starts go together.
                nursery.start_soon(offer_to_next)
            passed_on.append(delivery)

        def on_end(send: Send[M], outcome: Outcome) -> None:
            delivery = claimed[send.delivery.id]
            others = [] if outcome.may_have_arrived else _able(route, send.delivery, send.message)
            if _is_accounts_fault(outcome) and any(a.is_ready for a in others if a in later):
                pass_on(delivery)
                return
            if _is_accounts_fault(outcome) and outcome.verdict is not Verdict.RETRY:
                wait = min(each.breaker.probe_in for each in (account, *others))
                outcome = evolve(outcome, retry_after=max(wait, SHORTEST_DEFERRAL))
            attempts.report(delivery, self.conclude(delivery, outcome))

        async with trio.open_nursery() as nursery:
            sends = []
            for delivery in batch:
                with attempts.isolated(delivery):
                    message = await self.compose(delivery, account)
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
            name: partial(self._receive, account)
            for name, account in self.accounts.operators.items()
            if account.provider.takes_webhooks
        }

    async def _receive(self, account: Account[M], call: HookCall) -> None:
        is_early = False
        for event in await account.provider.read_webhook(call):
            try:
                await self.track(account, event, call)
            except TooEarly:
                is_early = True
        if is_early:
            raise HookRefused(503, "this message is not recorded as sent yet")

    async def check(self) -> list[Finding]:
        """Asks each provider whether it knows us. Call it outside `connect`."""
        async with self.connect():
            return [await account.provider.check() for account in self.accounts.route]


def _may_have_left(delivery: Delivery[Address]) -> bool:
    return bool(delivery.unconfirmed_attempts or delivery.target.batch_key)


def _able(route: Route[M], delivery: Delivery[Address], message: M) -> list[Account[M]]:
    """The accounts to which a message may move."""
    return [] if _may_have_left(delivery) else [a for a in route if a.provider.takes(message)]


def _is_accounts_fault(outcome: Outcome) -> bool:
    """Whether it comes of a pause or an outage, so that another account might do better."""
    if outcome.reason == SENDER_REFUSED or outcome.reason in SLOWS_DOWN:
        return False
    return outcome == TURNED_AWAY or outcome.verdict in (Verdict.PAUSED, Verdict.RETRY)
