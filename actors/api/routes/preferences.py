"""A user's preferences as they take effect, with all that a screen needs to draw them."""

import json
from typing import Any

from starlette.responses import JSONResponse, Response

from actors.api.calls import Call, Services
from actors.api.problems import Problem
from actors.media import MEDIA, contact_forms, switches
from actors.media.contacts import contact_of
from actors.rules.catalog.kinds import BUILT_IN_CATEGORIES, CHAT_CATEGORIES, Catalog
from actors.rules.localization.zones import zone_of
from actors.rules.parsing.addresses import address_hash, normalise_address
from actors.rules.policy.preferences import ENABLED, Cell, choice, preferences_of
from actors.rules.policy.timing import WEEKDAYS
from storage.api import calls, inbox
from storage.api.calls import StoredPreferences
from storage.directory import workspaces
from storage.records import Recipient, Workspace

# A token may name any workspace, and each new one is a row.
MOST_OWN_WORKSPACES = 500


async def get_preferences(call: Call) -> Response:
    stored = await calls.stored_preferences(call.database, call.user, call.workspace)
    address = normalise_address(stored.email)
    left = (
        await calls.unsubscribed(call.database, address_hash(address), call.workspace)
        if address
        else []
    )
    uses_chat = await inbox.uses_chat(call.database)
    workspace = (await workspaces.settings(call.database, [call.workspace]))[call.workspace]
    return JSONResponse(in_effect(stored, left, workspace, call.services, uses_chat=uses_chat))


async def set_preferences(call: Call) -> Response:
    await make_room_for_workspace(call)
    await call.sql(
        "set_preferences", call.user, call.body().text, call.workspace, call.only_workspace
    )
    return await get_preferences(call)


def in_effect(
    stored: StoredPreferences,
    unsubscribed: list[str],
    workspace: Workspace,
    services: Services,
    *,
    uses_chat: bool,
) -> dict[str, Any]:
    catalog = services.catalog
    who = Recipient(
        "",
        phone=stored.phone,
        preferences=stored.general,
        workspace_preferences=stored.in_workspace,
        contacts=stored.contacts,
    )
    forms = contact_forms()
    columns = [each for each in switches() if each not in forms or contact_of(who, each)]
    wants, defaults = preferences_of(who), catalog.defaults.in_workspace(stored.workspace_defaults)
    chosen = [category for layer in wants.layers + defaults.layers for category, _ in layer.cells]
    names = [*BUILT_IN_CATEGORIES, *catalog.categories, *stored.categories_received, *chosen]

    def cell(category: str, column: str) -> Cell:
        value, _ = choice(wants, defaults, category, column)
        has_left = any(
            each.has_left(category, value, unsubscribed) for each in MEDIA if each.name == column
        )
        return value if category in defaults.locked or not has_left else False

    rows = dict.fromkeys([*names, *unsubscribed])
    named = {*catalog.categories, *stored.categories_received}
    unused = set() if uses_chat else set(CHAT_CATEGORIES) - named
    own = json.loads(stored.general or "{}") | json.loads(stored.in_workspace or "{}")
    zone = stored.timezone or stored.workspace_timezone
    needs_zone = zone or (wants.quiet_hours and not wants.quiet_hours.is_empty)
    return {
        **{medium: medium not in wants.media_off for medium in columns},
        "categories": {name: cell(name, ENABLED) for name in names},
        "media": {name: {medium: cell(name, medium) for medium in columns} for name in rows},
        "labels": {
            name: _label(catalog, name, stored.locale)
            | {"media": services.offered_media(who, name, workspace), "used": name not in unused}
            for name in rows
        },
        "contacts": {
            medium: {
                "label": form.label,
                "can_connect": medium not in columns,
                "can_disconnect": medium in services.linkers and medium in stored.contacts_set_here,
            }
            for medium, form in forms.items()
            if medium in columns or medium in services.linkers
        },
        "digest": {"at": f"{wants.digest.at:%H:%M}", "day": WEEKDAYS[wants.digest.weekday]},
        "paused_until": own.get("paused_until"),
        "highlight_words": own.get("highlight_words", []),
        "quiet_hours": own.get("quiet_hours"),
        "timezone": stored.timezone,
        **({"timezone_usable": False} if needs_zone and not zone_of(zone) else {}),
    }


def _label(catalog: Catalog, name: str, locale: str | None) -> dict[str, object]:
    category = catalog.category(name)
    return {
        "label": catalog.label(name, locale),
        "description": catalog.in_locale(category.description, locale),
        "locked": category.locked,
        "declared": bool(category.label),
    }


async def make_room_for_workspace(call: Call) -> None:
    if call.token is None or call.workspace is None:
        return
    if not await call.sql("make_room_for_profile", call.user, call.workspace, MOST_OWN_WORKSPACES):
        limit = f"a user can save preferences in at most {MOST_OWN_WORKSPACES} workspaces"
        raise Problem(422, f"{limit}; reset those of another first")
