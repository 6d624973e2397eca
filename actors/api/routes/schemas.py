"""The JSON Schemas and parameters of /openapi.json. They describe; the SQL functions decide."""

from typing import Any

from actors.api.routes.events import LONGEST_WAIT, USUAL_WAIT
from actors.api.routes.listing import LARGEST_PAGE, MOST_CATEGORIES, USUAL_PAGE
from actors.delivery.hooks import Hook
from actors.media import all_hooks, contact_forms, grid_columns
from actors.rules.policy.timing import WEEKDAYS

Schema = dict[str, Any]


def ref(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def event_schema_name(hook: Hook) -> str:
    return f"{hook.name.capitalize()}Event"


def _nullable(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "null"}]}


def _list(items: Schema, **limits: int) -> Schema:
    return {"type": "array", "items": items, **limits}


def _by_name(value: Schema) -> Schema:
    return {"type": "object", "additionalProperties": value}


def _choice(*values: str) -> Schema:
    return {"type": "string", "enum": list(values)}


def _reply(*optional: str, **fields: Schema) -> Schema:
    required = [name for name in fields if name not in optional]
    return {"type": "object", "properties": fields, "required": required}


def _request(*required: str, **fields: Schema) -> Schema:
    schema = {"type": "object", "properties": fields, "additionalProperties": False}
    return schema | {"required": list(required)} if required else schema


def _or_change(whole: Schema) -> Schema:
    return {"oneOf": [whole, _request(add=whole, remove=whole)]}


def _patch(**fields: Schema) -> Schema:
    description = "A key that is present is set, null resets it, and the rest stays."
    patch = _request(**{name: _nullable(schema) for name, schema in fields.items()})
    return patch | {"description": description}


JSON = "application/json"
TEXT: Schema = {"type": "string"}
FLAG: Schema = {"type": "boolean"}
COUNT: Schema = {"type": "integer", "minimum": 0}
SERIAL: Schema = {"type": "integer", "format": "int64", "minimum": 0}
TIME: Schema = {"type": "string", "format": "date-time"}
NAME: Schema = {"type": "string", "minLength": 1, "maxLength": 512}
ID: Schema = {"anyOf": [NAME, {"type": "integer"}]}
KEY: Schema = {"type": "string", "minLength": 1}
URL: Schema = {"type": "string", "pattern": "^https?://[^/?#\\s]+"}
CLOCK: Schema = {"type": "string", "pattern": "^([01][0-9]|2[0-3]):[0-5][0-9]$"}
SECRET: Schema = {"type": "string", "pattern": "^whsec_[A-Za-z0-9+/=_-]{22,}$"}
MODE = _choice("suppress", "hold")
WORDS = _list({"type": "string", "maxLength": 200}, maxItems=200)
DAY = _choice(*WEEKDAYS)
CELLS = {medium: {"enum": list(cells)} for medium, cells in grid_columns().items()}
CATEGORIES_PATCH = _by_name(_nullable(FLAG))
MEDIA_PATCH = _by_name(_nullable(_patch(**CELLS)))
INSTALLATION = {"installation_id": _nullable(ID), "user_agent": _nullable(TEXT)}
WORDED: Schema = {"anyOf": [TEXT, {"type": "object", "additionalProperties": _nullable(TEXT)}]}

SCHEMAS: dict[str, Schema] = {
    "Event": _request(
        "kind",
        "payload",
        kind=NAME | {"examples": ["notify"]},
        payload={"type": "object", "examples": [{"user": "42", "title": "Your export is ready"}]},
        dedup_key=_nullable(TEXT),
        run_at=_nullable(TIME),
        replace=_nullable(FLAG),
    ),
    "Retraction": _request("dedup_key", dedup_key=KEY),
    "User": _patch(
        name=TEXT,
        handle=TEXT,
        email=TEXT,
        phone=TEXT,
        locale=TEXT,
        timezone=TEXT,
        is_bot=FLAG,
        is_active=FLAG,
        avatar_url=TEXT,
        attributes={"type": "object", "description": "Merged by key. Up to 8 KiB."},
    ),
    "Workspace": _patch(
        name=TEXT | {"maxLength": 200},
        logo_url=URL,
        color={"type": "string", "pattern": "^#([0-9a-fA-F]{3}){1,2}$"},
        app_url=URL,
        email_from=TEXT | {"examples": ["Acme <hello@example.org>"]},
        reply_to=TEXT | {"examples": ["help@example.org"]},
        locale=TEXT | {"examples": ["fr-CA"]},
        timezone=TEXT | {"examples": ["Europe/Paris"]},
        defaults=_patch(categories=CATEGORIES_PATCH, media=MEDIA_PATCH),
    ),
    "Wording": _nullable(
        _patch(
            in_app=_patch(title=WORDED, body=WORDED),
            email=_patch(subject=WORDED, text=WORDED, markdown=WORDED),
            sms=_patch(text=WORDED),
        )
        | {
            "patternProperties": {
                r"^(in_app|email|sms)\[[1-9][0-9]?\]$": _nullable({"type": "object"})
            }
        }
    ),
    "WordingPreview": _reply(
        messages=_list(
            _reply(
                medium=TEXT, envelope=TEXT, locale=TEXT, title=TEXT, body=TEXT, html=_nullable(TEXT)
            )
        )
    ),
    "Account": {
        "type": "object",
        "description": "The keys of the provider's section of the configuration, and `fallback`.",
        "properties": {"fallback": {"type": ["boolean", "null"]}},
    },
    "AccountState": {
        "type": "object",
        "properties": {
            "workspace": TEXT,
            "provider": TEXT,
            "state": {"enum": ["unchecked", "ok", "failing", "paused"]},
            "reason": {"type": ["string", "null"]},
            "checked_at": {"type": ["string", "null"], "format": "date-time"},
        },
        "required": ["workspace", "provider", "state", "reason", "checked_at"],
    },
    "Channel": _patch(name=TEXT, workspace=ID, is_dm=FLAG),
    "Membership": _patch(level=_choice("all", "mentions", "none"), is_muted=FLAG, muted_until=TIME),
    "Webhook": _patch(
        channel=ID,
        workspace=ID,
        url=URL,
        secret={"anyOf": [SECRET, _list(SECRET, minItems=1, maxItems=10)]},
        kinds=_list(TEXT, maxItems=1000),
        format=_choice("standard", "slack", "discord", "teams"),
    ),
    "Contact": _request("address", address=_nullable(ID)),
    "Reading": _request(ids=_list(SERIAL), channel=ID),
    "Ids": _request("ids", ids=_list(SERIAL)),
    "IdsOrAll": _request(ids=_list(SERIAL)),
    "Snooze": _request("ids", "until", ids=_list(SERIAL), until=TIME),
    "PreferencesPatch": _patch(
        **dict.fromkeys(CELLS, FLAG),
        categories=CATEGORIES_PATCH,
        media=MEDIA_PATCH,
        digest=_patch(at=CLOCK, day=DAY),
        paused_until=TIME,
        highlight_words=_or_change(WORDS),
        quiet_hours=_request(
            start=CLOCK, end=CLOCK, mode=_nullable(MODE), days=_nullable(_or_change(_list(DAY)))
        ),
        timezone=TEXT,
    ),
    "Device": {"oneOf": [ref("WebDevice"), ref("NativeDevice")]},
    "WebDevice": _request(
        "endpoint",
        "keys",
        platform=_choice("web"),
        endpoint=URL,
        keys=_request("p256dh", "auth", p256dh=TEXT, auth=TEXT),
        expirationTime=_nullable({"type": "number"}),
        **INSTALLATION,
    ),
    "NativeDevice": _request(
        "platform",
        "token",
        platform=_choice("android", "ios", "expo"),
        token={"type": "string", "pattern": "^[!-~]+$"},
        environment=_nullable(_choice("production", "sandbox")),
        **INSTALLATION,
    ),
    "Address": _request(address=KEY, endpoint=KEY, token=KEY, installation_id=KEY),
    **{event_schema_name(hook): dict(hook.body_schema) for hook in all_hooks()},
    "Id": _reply(id=SERIAL),
    "Link": _reply(url=URL),
    "Contacts": _reply(
        items=_list(
            _reply(
                medium=TEXT,
                address=TEXT,
                workspace=_nullable(TEXT),
                active=FLAG,
                deactivated_reason=_nullable(TEXT),
            )
        )
    ),
    "Ok": _reply(status=_choice("ok")),
    "Received": _reply(status=_choice("accepted", "refused"), reason=_nullable(TEXT)),
    "Unread": _reply(unread=COUNT),
    "VapidKey": _reply(public_key=TEXT),
    "Summary": _reply(
        id=SERIAL,
        status=_choice("pending", "processing", "done", "failed", "cancelled"),
        error=_nullable(TEXT),
        in_app=_reply(
            recipients=COUNT,
            inserted=COUNT,
            duplicates=COUNT,
            skipped=COUNT,
            notification_ids=_list(SERIAL),
        ),
        email=_reply(requested=COUNT, queued=COUNT, failed=COUNT),
    ),
    "Notification": _reply(
        "app_url",
        id=SERIAL,
        user_id=TEXT,
        event_id=SERIAL,
        type=TEXT,
        category=_nullable(TEXT),
        workspace=_nullable(TEXT),
        channel=_nullable(TEXT),
        message_id=_nullable(TEXT),
        sender=_nullable(TEXT),
        title=TEXT,
        body=TEXT,
        url=_nullable(TEXT),
        data={"description": "The payload's `data`, or null."},
        created_at=TIME,
        read_at=_nullable(TIME),
        count=COUNT,
        archived_at=_nullable(TIME),
        snoozed_until=_nullable(TIME),
        image=_nullable(TEXT),
        actions=_list(_reply(label=TEXT, url=TEXT)),
        sender_name=_nullable(TEXT),
        sender_avatar=_nullable(TEXT),
        app_url=TEXT,
    ),
    "Inbox": _reply(items=_list(ref("Notification")), unread=COUNT, cursor=TEXT),
    "Preferences": _reply(
        "timezone_usable",
        *contact_forms(),
        **dict.fromkeys(CELLS, FLAG),
        categories=_by_name(FLAG),
        media=_by_name(_reply(*contact_forms(), **CELLS)),
        contacts=_by_name(_reply(label=TEXT, can_connect=FLAG, can_disconnect=FLAG)),
        labels=_by_name(
            _reply(
                label=TEXT,
                description=_nullable(TEXT),
                locked=FLAG,
                declared=FLAG,
                used=FLAG,
                media=_list(_choice(*CELLS)),
            )
        ),
        digest=_reply(at=CLOCK, day=DAY),
        paused_until=_nullable(TIME),
        highlight_words=WORDS,
        quiet_hours=_nullable(_reply("days", start=CLOCK, end=CLOCK, mode=MODE, days=_list(DAY))),
        timezone=_nullable(TEXT),
        timezone_usable=FLAG
        | {"description": "False if `timezone` is unusable, or quiet hours lack one."},
    ),
    "Problem": _reply(type=TEXT, title=TEXT, status=COUNT, detail=TEXT),
}

# Where each goes, its schema, and what it means. A `?` tells a query's from a path's.
PARAMETERS: dict[str, tuple[str, Schema, str]] = {
    "user": ("path", NAME, "The application's id for the user."),
    "channel": ("path", NAME, "The application's id for the channel."),
    "workspace_id": ("path", NAME, "The application's id for the workspace."),
    "provider": ("path", TEXT | {"examples": ["smtp", "twilio"]}, "The provider's name."),
    "group": ("path", NAME, "The application's id for the group."),
    "address": ("path", NAME | {"examples": ["ada@example.org"]}, "An email address or a number."),
    "kind": ("path", NAME, "A kind of the catalog."),
    "webhook": ("path", NAME, "The application's id for the webhook."),
    "medium": ("path", TEXT | {"examples": list(contact_forms())}, "The medium's name."),
    "event": ("path", SERIAL, "The id that enqueueing returned."),
    "file": ("path", TEXT | {"examples": ["tocsin.js", "sw.js"]}, "The file's name."),
    "token": ("path", KEY, "From the link in an email."),
    "receipt": ("path", KEY, "From a web push."),
    "workspace": ("query", NAME, "Only in this workspace."),
    "limit": (
        "query",
        {"type": "integer", "minimum": 1, "maximum": LARGEST_PAGE, "default": USUAL_PAGE},
        "How many notifications to return.",
    ),
    "before": ("query", SERIAL, "The last id of the previous page."),
    "category": ("query", _list(NAME, maxItems=MOST_CATEGORIES), "Only in these categories."),
    "channel?": ("query", NAME, "Only in this channel."),
    "unread": ("query", FLAG, "Only the unread, or if false only the read."),
    "archived": ("query", FLAG, "The archived, in place of the list."),
    "snoozed": ("query", FLAG, "The snoozed, in place of the list."),
    "address?": ("query", KEY, "An endpoint, token or installation id, in place of the body."),
    "wait": ("query", FLAG, "Answer 200 with the summary after fan-out, or 202 on timeout."),
    "timeout": (
        "query",
        {"type": "integer", "minimum": 1, "maximum": LONGEST_WAIT, "default": USUAL_WAIT},
        "How many seconds to wait.",
    ),
    "recipient": ("query", TEXT, "The address in SMTP's envelope, if no header has it."),
    "preview": ("query", FLAG, "Store nothing, and answer with the kind's sample, rendered."),
    "undo": ("query", FLAG, "Subscribe again."),
    "everywhere": ("query", FLAG, "In every workspace, if the mail's sender is shared."),
    "Last-Event-ID": ("header", TEXT, "The last event's id, or the inbox's cursor."),
    **{
        header: ("header", TEXT, f"Set by {hook.name.capitalize()}.")
        for hook in all_hooks()
        for header in hook.signature_headers
    },
}
