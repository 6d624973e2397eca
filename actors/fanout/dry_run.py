"""A dry run: walks an event's route by the same rules, and commits none of its pages."""

import trio
from attrs import evolve, frozen

from actors.fanout.policy import Policy
from actors.fanout.routing import Routed, route_event
from actors.fanout.sizes import size_classes
from actors.fanout.store import Store
from actors.fanout.walk import Walk
from actors.media.configured import Media
from actors.media.medium import WouldGet
from actors.rules.chat.routing import categories_of
from actors.rules.errors import PlanError
from actors.rules.parsing.payloads import parse_payload
from actors.rules.planning.plans import origin
from actors.rules.policy.causes import cause_of
from actors.rules.policy.gate import Reason
from actors.rules.policy.preferences import preferences_of
from actors.rules.text.phrasing import batch_in_words, hold_in_brief, wait_in_words
from actors.runtime.application_queries import ApplicationQueries
from storage.batches.records import Purpose
from storage.connection.database import Database
from storage.delivery import hourly_limits
from storage.directory.application_queries import QueryError
from storage.fanout import events, facts
from storage.fanout.pages import Page
from storage.records import INBOX, WEBHOOK, Brand, Recipient


@frozen
class DryRun:
    recipients: list[WouldGet]
    webhooks: list[str]
    wording_error: str | None = None


async def dry_run(
    database: Database,
    policy: Policy,
    kind: str,
    payload: str,
    dedup_key: str | None,
    *,
    frees_key: bool = False,
) -> DryRun:
    """Raises `Refused` where `enqueue` would, and `PlanError` where the event would fail.

    With `frees_key`, it would replace the events that have its key.
    """
    event = await events.preview(database, kind, payload, dedup_key)
    # What the labeller would add.
    fields = parse_payload(event.payload)
    if not dedup_key and (key := policy.catalog.dedup_key(kind, fields)):
        event = await events.preview(database, kind, payload, key)
    if frees_key:
        event = evolve(event, key_hash=None, once_scope="")
    sender, channel = origin(policy.catalog, kind, fields)
    event = evolve(event, sender=sender or event.sender, channel=channel or event.channel)

    # A real walk finds whom an earlier envelope reached in the database. Here the first one stays.
    found: dict[tuple[str | None, str, bool], WouldGet] = {}
    queries = ApplicationQueries(database, database, policy.settings.group_timeout)
    calls_webhooks = False
    largest = size_classes(policy.settings)[-1]
    async with trio.open_nursery() as nursery:
        store = Store(nursery, database, queries, largest, policy, is_dry_run=True)
        routed = await route_event(event, store, policy)
        walk = Walk(event, routed, store, policy)
        brand = routed.context.settings.brand.over(policy.catalog.brand)
        while True:
            try:
                page = await walk.next_page()
            except QueryError as error:
                raise PlanError(f"its `still` failed: {error}") from error
            calls_webhooks |= page.calls_webhooks
            await _hold_past_limits(page, database, policy.media)
            outcomes = _outcomes(page, policy.media, brand)
            outcomes = await _fenced(outcomes, page.workspace, database, policy.media)
            for each in await _with_causes(outcomes, kind, routed, database, policy):
                # What is in a digest has both its reason and its wait.
                is_digest = each.reason == Reason.IN_DIGEST
                found.setdefault((each.user_id or each.note, each.medium, is_digest), each)
            if page.progress is None:
                break
        nursery.cancel_scope.cancel()

    route = routed.route
    webhooks = await facts.subscribed_webhooks(
        database,
        page.webhook_channel,
        page.workspace,
        page.event,
        route.disclosure,
        has_post=route.post is not None,
    )
    outcomes, called = list(found.values()), []
    for name, url in webhooks.items() if calls_webhooks else ():
        if policy.media[WEBHOOK].may_send(None, url):
            called.append(name)
        else:
            outcomes.append(WouldGet(None, WEBHOOK, reason=Reason.NOT_ALLOWED_HERE, cause=name))
    return DryRun(outcomes, called, page.wording_error)


async def _fenced(
    outcomes: list[WouldGet], workspace: str | None, database: Database, media: Media
) -> list[WouldGet]:
    """A real send meets the fence only at its last check."""
    sends = {each for each in outcomes if each.content and each.medium != INBOX}
    people = await facts.people(
        database, {workspace: {each.user_id for each in sends if each.user_id}}
    )

    def fenced(send: WouldGet) -> WouldGet:
        medium, who = media[send.medium], people.get((workspace, send.user_id or ""), Recipient(""))
        address = send.address or medium.address_of(who)
        if medium.may_send(send.user_id, address):
            return send
        return evolve(send, content=None, reason=Reason.NOT_ALLOWED_HERE, cause=address)

    return [fenced(each) if each in sends else each for each in outcomes]


async def _hold_past_limits(page: Page, database: Database, media: Media) -> None:
    """A real send meets the hourly limit only at its last check."""
    for medium in media:
        sends = {
            send.address_hash: place
            for place, send in enumerate(page.to_addresses)
            if send.platform == medium.name and not send.held_until
        }
        if sends and (limit := medium.limits.hourly_limit):
            kind, workspace = page.event.kind, page.workspace
            waits = await hourly_limits.would_wait(database, sends, kind, workspace, limit)
            for address, until in waits.items():
                held = page.to_addresses[sends[address]]
                held = held._replace(held_until=until, held_by=hourly_limits.HOURLY_LIMIT)
                page.to_addresses[sends[address]] = held


async def _with_causes(
    outcomes: list[WouldGet], kind: str, routed: Routed, database: Database, policy: Policy
) -> list[WouldGet]:
    """Notes, of each preference that stops something, whose choice it is."""
    route = routed.route
    stopped = {each.user_id for each in outcomes if each.user_id and each.reason}
    people = await facts.people(database, {route.workspace: stopped})
    defaults = policy.catalog.defaults.in_workspace(routed.context.settings.defaults)
    categories = [route.category] if route.category else categories_of(kind)
    noted = []
    for each in outcomes:
        cause = None
        if each.reason:
            wants = preferences_of(people.get((route.workspace, each.user_id or ""), Recipient("")))
            cause = cause_of(each.reason, each.medium, categories, wants, defaults)
        noted.append(evolve(each, cause=str(cause)) if cause else each)
    return noted


def _outcomes(page: Page, media: Media, brand: Brand) -> list[WouldGet]:
    contents = page.contents
    texts = {user_id: contents[variant] for user_id, variant, _ in page.rows}
    joins = {
        user_id: f"joins their unread row in {batch_in_words(arrival.key._asdict())}, if any"
        for arrival, users in page.counted.items()
        for user_id in users
    }
    reached = [WouldGet(user, INBOX, text, note=joins.get(user)) for user, text in texts.items()]
    reached += [each for medium in media for each in medium.foresee(page, brand)]
    for (key, terms, member, address), recipients in page.arrivals.items():
        until = terms.alone_at or terms.held_until or terms.ready_at or page.event.starts_at
        note = wait_in_words(key._asdict() | {"until": until.isoformat(), "held_by": terms.held_by})
        if key.purpose is Purpose.QUIET_HOURS:
            note = hold_in_brief(until, terms.held_by)
        for recipient in recipients:
            content = contents[member.variant] if member.variant else texts[recipient]
            user_id, to = (None, f"to {address}, ") if address else (recipient, "")
            reached.append(WouldGet(user_id, key.medium, content, note=to + note, address=address))
    skipped = [
        WouldGet(user_id, medium, reason=reason, note=address and f"to {address}")
        for user_id, medium, reason, address, _ in page.skips
    ]
    return sorted(reached, key=lambda each: each.user_id or "") + skipped
