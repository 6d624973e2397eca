"""What `doctor` says of the kinds whose email a digest or a batch does not merge into one."""

from collections.abc import Collection
from contextlib import suppress

from actors.delivery.findings import Finding
from actors.media.email.envelope.extras import Rule
from actors.rules.catalog.kinds import Catalog, Kind
from actors.rules.planning.batches import lists_events
from storage.connection.database import Database, QueryTooSlow
from storage.records import INBOX
from storage.reports import diagnostics


async def check_merged_email(database: Database, catalog: Catalog) -> list[Finding]:
    """It needs the tables of release 1.1, or later ones."""
    digested: Collection[str] = ()
    with suppress(QueryTooSlow):
        digested = await diagnostics.digested_kinds(database)
    return [
        Finding("email", True, f"{kind.name}: {note}")
        for kind in catalog.kinds.values()
        for note in sorted(_notes(kind, kind.name in digested))
    ]


def _notes(kind: Kind, is_digested: bool) -> set[str]:
    notes, has_rows = set(), bool(kind.envelopes.get(INBOX))
    for rule in kind.envelopes.get("email", ()):
        keys = rule.extras if isinstance(rule.extras, Rule) else None
        if is_digested and not has_rows:
            notes.add("digests carry its whole text, since it has no inbox row")
        if is_digested and keys and (keys.attachments or keys.cc or keys.bcc or keys.calendar):
            notes.add("an email with files or copies goes by itself, and not in a digest")
        if is_digested and keys and keys.takes_replies:
            notes.add("an email that takes replies goes by itself, and not in a digest")
        if rule.batch_key and not has_rows and lists_events(rule):
            notes.add("a long batch is several emails, since it has no inbox row")
        if rule.batch_key and keys and (keys.sender or keys.reply_to or keys.cc or keys.bcc):
            notes.add("events that differ in from, reply_to or copies do not share an email")
    return notes
