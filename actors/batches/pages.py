"""The part of a page's transaction that needs the rules: what joins an inbox row or a batch."""

from collections.abc import Sequence

from actors.batches.joining import join
from actors.batches.rows import join_rows
from actors.rules.catalog.kinds import Catalog
from storage.batches.joining import leave_digests
from storage.connection.database import Connection
from storage.fanout.pages import Page


async def join_pages(connection: Connection, pages: Sequence[Page], catalog: Catalog) -> bool:
    """Returns whether a batch is due at once. It changes no page, as it may have to be redone."""
    await join_rows(connection, pages, catalog)  # First, as a new row starts its pushes afresh.
    leaving = [(page.event.id, *each) for page in pages for each in page.past_digests]
    await leave_digests(connection, leaving)
    return await join(connection, (each for page in pages for each in page.arrivals.items()))
