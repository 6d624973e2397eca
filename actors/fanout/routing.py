"""Gathers the facts that the pure rules need to route one event."""

from attrs import evolve, frozen

from actors.fanout.policy import Policy
from actors.fanout.store import Store
from actors.rules.catalog.envelopes import StoredGroup
from actors.rules.catalog.kinds import CHAT_KINDS, Catalog
from actors.rules.chat.markup import plain_words
from actors.rules.chat.mentions import Mentions, Spot, read_mentions, resolve
from actors.rules.chat.routing import ChatOptions, Reading, chat_route, check_context, edit_route
from actors.rules.errors import PlanError, quoted
from actors.rules.parsing.payloads import parse_payload, size_to_parse
from actors.rules.planning.plans import build_plan, workspace_of
from actors.rules.routes import Route, plan_route
from actors.rules.wordings.overlay import WorkspaceWording
from actors.runtime.offload import compute
from storage.fanout import facts
from storage.fanout.facts import HandleRequest
from storage.records import Context, Event, Json

SPOTS_PER_QUERY = 100


class Misplaced(Exception):
    """The event was claimed with no workspace, and its channel or message has one now."""

    def __init__(self, workspace: str) -> None:
        self.workspace = workspace


@frozen
class Routed:
    """`edited_mentions` is set for an edit with a message to rewrite: all it has ever mentioned."""

    route: Route
    context: Context
    edited_mentions: Mentions | None = None
    edited_plain_body: str | None = None
    wording: WorkspaceWording | None = None


async def route_event(event: Event, store: Store, policy: Policy) -> Routed:
    """Raises `PlanError` for an event that can never be sent."""
    size = len(event.payload)
    payload = await compute(parse_payload, event.payload, size=size_to_parse(event.payload))
    if event.kind not in CHAT_KINDS:
        context = await store.context(evolve(event, workspace=workspace_of(payload)))
        _check_workspace(event, context)
        catalog, settings = policy.catalog, context.settings
        wording = await _wording(event.kind, context, catalog, store)
        plan = await compute(build_plan, catalog, event.kind, payload, settings, wording, size=size)
        await _check_people(route := plan_route(plan), event, store)
        return Routed(route, context, wording=wording)

    context = await store.context(event)
    _check_workspace(event, context)
    check_context(event.kind, payload, context)
    options = policy.chat
    mentions = await _mentions(event, payload, context, store, options)
    has_marks = options.is_markdown and event.kind != "reaction"
    reading = Reading(mentions, await compute(plain_words, payload["text"]) if has_marks else None)
    if event.kind != "message_edited":
        route = await compute(chat_route, event.kind, payload, context, reading, options, size=size)
        return Routed(route, context)

    original = await store.database.retrying(facts.original, store.database, event)
    route = edit_route(payload, context, reading, original, options)
    if original is None:
        return Routed(evolve(route, calls_webhooks=False), context)
    return Routed(
        route, context, mentions | Mentions.from_json(original.mentions), reading.plain_body
    )


async def _wording(
    kind: str, context: Context, catalog: Catalog, store: Store
) -> WorkspaceWording | None:
    workspace = context.workspace
    if not (workspace and catalog.is_editable(kind)):
        return None
    if (stored := await store.wordings.ask((workspace, kind))) is None:
        return None
    return WorkspaceWording(catalog, catalog.kinds[kind], context.settings, stored, workspace)


def _check_workspace(event: Event, context: Context) -> None:
    """One that has begun keeps the meaning that it had."""
    meant = () if event.pages else context.workspaces_meant
    if len(meant) > 1:
        raise PlanError(
            "several workspaces have the channel or message that it names; "
            "pass the one that you mean as 'workspace' in its payload"
        )
    if event.kind in CHAT_KINDS and any(meant):
        raise Misplaced(meant[0])


async def _check_people(route: Route, event: Event, store: Store) -> None:
    is_for_everyone = any(each.audience == StoredGroup("everyone") for each in route.rounds)
    if not is_for_everyone or route.workspace is None or event.pages:
        return
    if not await store.database.retrying(facts.has_people, store.database, route.workspace):
        raise PlanError(
            f"'everyone' is the people of the workspace {quoted(route.workspace)}, and it has "
            "none; name them there with set_user, set_member or add_to_group"
        )


async def _mentions(
    event: Event, payload: Json, context: Context, store: Store, options: ChatOptions
) -> Mentions:
    if event.kind == "reaction" or event.pages:  # Handles may have changed since the first page.
        return Mentions.from_json(event.mentions)
    words = options.everyone_words
    listed, spots = await compute(
        read_mentions, payload, words, options.is_markdown, size=len(event.payload)
    )
    ids, everyone = set(listed.ids), listed.everyone
    for start in range(0, len(spots), SPOTS_PER_QUERY):
        readings = await compute(_readings, spots[start : start + SPOTS_PER_QUERY])
        handles = {handle for of_one_spot in readings for handle in of_one_spot}
        owners = await store.handles.ask(HandleRequest(context.channel, context.workspace, handles))
        found = resolve(readings, owners, words)
        ids |= found.ids
        everyone |= found.everyone
    return Mentions(frozenset(ids), everyone)


def _readings(spots: list[Spot]) -> list[list[str]]:
    return [spot.readings() for spot in spots]
