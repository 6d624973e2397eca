"""The list of media, users' contacts, and the links by which users make their own."""

import json
import secrets
from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

import asyncpg

from storage.connection.database import Database
from storage.records import Json
from storage.spellings import Rewrites, short_hash
from storage.sql import literal, load_queries

SQL = load_queries("directory/contacts")

# Whoever opens a link gets the user's notifications, so it is soon worth nothing.
LINK_LIFE = timedelta(minutes=10)


class ListedMedium(NamedTuple):
    """A row of the table `media`."""

    name: str
    address_rewrites: Rewrites = ()
    address_pattern: str | None = None
    address_in_words: str | None = None
    revises_messages: bool = False


def registration(platforms: Iterable[str], media: Iterable[ListedMedium]) -> str:
    """The call that stores the list of media. It may stand inside a dollar quotation."""
    listed = json.dumps([each._asdict() for each in media]).replace("$", r"\u0024")
    return f"tocsin.register_media({literal(tuple(platforms))}, {literal(listed)})"


async def of_user(database: Database, user: str, workspace: str | None) -> list[Json]:
    """With a workspace, only those that were set there."""
    return [dict(row) for row in await database.fetch(SQL["of_user"], user, workspace)]


async def add_link(database: Database, user: str, medium: str, workspace: str | None) -> str:
    """Returns its token, which is 32 letters, digits, hyphens and underscores."""
    token = secrets.token_urlsafe(24)
    await database.fetch(SQL["add_link"], user, medium, workspace, short_hash(token))
    return token


async def use_link(database: Database, token: str, medium: str, address: str) -> bool:
    """Makes the address the contact of whoever asked for the link. False if the link has ended."""
    try:
        used = await database.fetch(SQL["use_link"], short_hash(token), medium, address, LINK_LIFE)
    except asyncpg.NoDataFoundError:  # The user has been deleted.
        return False
    return bool(used)


async def move(database: Database, medium: str, address: str, new_address: str) -> None:
    """For when a provider says that a chat has a new id."""
    await database.fetch(SQL["move"], medium, address, new_address)
