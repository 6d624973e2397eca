"""The fields of `notify`, which no catalog declares."""

from functools import cache

from actors.rules.fields.types import COMMON_FIELDS, ID, TEXT, TYPES, FieldType, list_of, object_of


@cache
def notify_payload(media: tuple[str, ...]) -> FieldType:
    """Each of the `media` has a flag that asks for it."""
    optional = {
        "user": ID,
        "users": list_of(ID),
        "actions": list_of(TYPES["any"]),
        **dict.fromkeys(("group", "sender", "channel"), ID),
        **dict.fromkeys(("body", "url", "image", "category"), TEXT),
        **dict.fromkeys(("push", *media), TYPES["boolean"]),
        **dict.fromkeys(("created_at", "read_at"), TYPES["time"]),
    }
    rest = {name: each.optional() for name, each in optional.items()}
    return object_of({"title": TEXT, **rest, **COMMON_FIELDS})
