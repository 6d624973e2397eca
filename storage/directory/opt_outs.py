"""Addresses that want no more of one category's email, or that must get none at all."""

from typing import NamedTuple

from storage.connection.database import Connection, Database
from storage.records import Recipient, Subscription, Workspace
from storage.sql import load_queries

SQL = load_queries("directory/opt_outs")


class SuppressionStatus(NamedTuple):
    is_unsubscribed: bool
    is_unsubscribed_everywhere: bool
    suppressed_for: str | None
    workspace: Workspace


async def suppression_status(
    database: Database | Connection, of: Subscription
) -> SuppressionStatus:
    [row] = await database.fetch(
        SQL["suppression_status"], of.address_hash, of.workspace, of.category
    )
    is_left_here, is_left_everywhere, suppressed_for, workspace = row
    is_left = is_left_here if of.workspace else is_left_everywhere
    return SuppressionStatus(is_left, is_left_everywhere, suppressed_for, Workspace.of(workspace))


async def preferences(database: Database, of: Subscription) -> tuple[Recipient, str | None]:
    """The reader's own, if they are a user, and their workspace's defaults."""
    [(general, own, defaults)] = await database.fetch(
        SQL["preferences"], of.address_hash, of.workspace
    )
    return Recipient("", preferences=general, workspace_preferences=own), defaults


async def unsubscribe(database: Database, of: Subscription, *, everywhere: bool) -> None:
    scope = None if everywhere else of.workspace
    await database.transact(_change, of, "unsubscribe", scope, everywhere)


async def resubscribe(database: Database, of: Subscription, *, everywhere: bool) -> None:
    scopes = [None, of.workspace] if everywhere else [of.workspace]
    await database.transact(_change, of, "resubscribe", scopes, everywhere)


async def _change(
    connection: Connection, of: Subscription, change: str, scope: object, everywhere: bool
) -> None:
    """It is feedback only if it changes something, so a second click is none."""
    await connection.execute(SQL["lock"], of.address_hash)
    before = await suppression_status(connection, of)
    await connection.execute(SQL[change], of.address_hash, scope, of.category)
    if await suppression_status(connection, of) != before:
        is_everywhere = everywhere or of.workspace is None
        await connection.execute(
            SQL["add_feedback"], of.address_hash, of.workspace, of.category, change, is_everywhere
        )
