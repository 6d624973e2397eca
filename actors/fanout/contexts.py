"""Gathers what a page's recipients share. Kinds that use no batch or throttle ask nothing more."""

from collections.abc import Awaitable, Callable, Mapping, Sequence, Set
from datetime import UTC, datetime

from actors.fanout.policy import Policy
from actors.fanout.routing import Routed
from actors.fanout.store import Store
from actors.media.context import RoundContext
from actors.rules.policy.gate import Gate
from actors.rules.routes import Round, Route
from storage.batches import joining
from storage.batches.joining import KeptPayload
from storage.fanout import facts
from storage.records import INBOX, Event, Recipient


async def context_of(
    event: Event,
    routed: Routed,
    round_: Round,
    recipients: Sequence[Recipient],
    store: Store,
    policy: Policy,
    may_repeat: bool,
    is_still_true: bool,
    throttled: Callable[[Sequence[str]], Awaitable[Set[str]]],
) -> RoundContext:
    route, database = routed.route, store.database

    async def already_joined(ids: Sequence[str]) -> Mapping[str, bool]:
        has_batches = any(each.waiting.pacing.waits for each in route.rounds)
        may_have_joined = may_repeat or (round_.may_overlap and has_batches)
        if not (ids and (routed.context.is_key_in_use or may_have_joined)):
            return {}
        return await database.retrying(joining.already_joined, database, event, round_.medium, ids)

    async def were_duplicates(ids: Sequence[str]) -> Set[str]:
        if not (ids and routed.context.is_key_in_use):
            return frozenset()
        return await database.retrying(facts.were_duplicates, database, event, round_.medium, ids)

    active: Set[str] = frozenset()
    heeds_presence = round_.medium == INBOX or policy.media.addressed[round_.medium].heeds_presence
    asks_presence = policy.media.active_delay and heeds_presence and not route.critical
    if asks_presence and (asked := [who.id for who in recipients if who.platforms or who.contacts]):
        active = await store.active.ask(asked)
    return RoundContext(
        round=round_,
        gate=Gate(
            now=datetime.now(UTC),
            at=event.starts_at,
            sender=route.sender,
            in_channel=route.is_chat,
            critical=route.critical,
            is_still_true=is_still_true,
            is_history=bool(route.history),
            defaults=policy.catalog.defaults.in_workspace(routed.context.settings.defaults),
        ),
        category=route.category,
        workspace=routed.context.settings,
        active=active,
        active_delay=policy.media.active_delay,
        address_statuses=store.address_statuses.ask,
        already_joined=already_joined,
        were_duplicates=were_duplicates,
        throttled=throttled,
    )


def kept_payload(event: Event, route: Route, *, is_for_still: bool) -> KeptPayload:
    """Inbox rows may be worded again as long as they exist, so they keep only what they read."""
    batched = [each for each in route.rounds if each.waiting.pacing.window]
    rows = [each for each in batched if each.medium == INBOX]
    fields = {name for each in rows for name in each.waiting.fields_read}
    return KeptPayload(event, fields, len(rows) == len(batched) and not is_for_still, is_for_still)
