"""What `doctor` says of sensitive kinds, and of mail that waits for deleted users."""

from contextlib import suppress

from actors.delivery.findings import Finding
from actors.rules.catalog.parser import Catalog
from actors.rules.routes import SENSITIVE_ROW_LIFE
from actors.rules.text.phrasing import counted, duration
from storage.connection.database import Database, QueryTooSlow
from storage.erasure import purging
from storage.records import INBOX


async def check_erasure(database: Database, catalog: Catalog) -> list[Finding]:
    """It needs the tables of release 1.1, or later ones."""
    sensitive = [kind for kind in catalog.kinds.values() if kind.sensitive]
    notes = [
        f"{kind.name} is sensitive, so its inbox rows show their text for "
        f"{duration(kind.expires_after or SENSITIVE_ROW_LIFE)}, and then go"
        for kind in sensitive
        if kind.envelopes.get(INBOX)
    ]
    with suppress(QueryTooSlow):
        if count := await purging.scheduled_for_deleted(database):
            notes.append(f"{counted(count, 'scheduled event')} for deleted users will send nothing")
        for name in await purging.kinds_with_keys(database, catalog.sensitive_kinds):
            notes.append(f"{name} is sensitive, so event_status shows no key for its new events")
    return [Finding("erasure", True, note) for note in notes]
