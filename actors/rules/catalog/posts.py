"""A kind's `post` table: what a room in Slack, Discord or Teams is told of its events."""

from actors.rules.catalog.tables import Table
from actors.rules.catalog.texts import TextReader
from actors.rules.templates.template import Template
from actors.rules.text.parts import BODY, TITLE, URL

PARTS = {"title": TITLE, "body": BODY, "url": URL}


def parse_post(kind: Table, reader: TextReader) -> tuple[Template, ...]:
    """A post is read by everyone in the room, so nothing in it may be meant for one person."""
    if "post" not in kind.values:
        return ()
    table = kind.table("post")
    table.allow(PARTS)
    if kind.flag("sensitive"):
        kind.refuse("post", "a sensitive kind is never posted; remove post or sensitive")
    if table.text("title") is None:
        table.refuse("title", "is required")
    templates = []
    for key in table.values:
        templates.append(reader.template(table, key, PARTS[key], is_required=False))
        if templates[-1].is_personal:
            table.refuse(
                key,
                "a post is for a whole room, so it cannot use `recipient`; "
                "for a payload field of that name, write payload.recipient",
            )
    return tuple(templates)
