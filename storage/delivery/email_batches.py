"""The members and bytes of a call to Resend, kept so that it can be repeated exactly."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from uuid import UUID

from storage.connection.database import Database
from storage.delivery.deliveries import claims_of
from storage.records import Address, Delivery, Json
from storage.sql import load_queries

SQL = load_queries("delivery/email_batches")


class Call(NamedTuple):
    """The `body` is a JSON list of emails, which have these `positions` in their batch."""

    positions: list[int]
    body: bytes

    @classmethod
    def of(cls, emails: Mapping[int, Json]) -> "Call":
        positions = sorted(emails)
        return cls(positions, encode([emails[each] for each in positions]))

    @property
    def emails(self) -> dict[int, Json]:
        return dict(zip(self.positions, json.loads(self.body), strict=True))


class EmailBatch(NamedTuple):
    """Each call that has been made under its key, in order, and the positions still `wanted`."""

    calls: list[Call]
    wanted: set[int]


def encode(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


async def freeze(
    database: Database,
    key: UUID,
    body: bytes,
    members: Sequence[Delivery[Address]],
    provider: str,
    workspace: str | None,
) -> bool:
    """Commits a batch, its members in order. False, with no change, if a claim has been lost."""
    return bool(
        await database.fetch_value(
            SQL["freeze"], key, body, *claims_of(members), provider, workspace
        )
    )


async def read(database: Database, key: UUID) -> EmailBatch | None:
    for body, wanted, later in await database.fetch(SQL["read"], key):
        emails = json.loads(body)
        calls = [Call(list(range(len(emails))), body)]
        for each in json.loads(later):
            if isinstance(each, list):  # Before 2.0, a later call could only leave emails out.
                calls.append(Call.of({position: emails[position] for position in each}))
            else:
                calls.append(Call(each["positions"], each["body"].encode()))
        return EmailBatch(calls, set(wanted))
    return None


async def note_call(database: Database, key: UUID, call: Call) -> None:
    await database.fetch(SQL["note_call"], key, call.positions, call.body.decode())


async def mark_sent(database: Database, key: UUID, provider_ids: Mapping[int, str | None]) -> None:
    """`provider_ids` has the position of each email that was accepted."""
    await database.fetch(SQL["mark_sent"], key, list(provider_ids), list(provider_ids.values()))


async def reached_copies(database: Database, email: Delivery[Address]) -> bool:
    """Whether it failed for its main recipient after it had gone, and is being sent again."""
    return bool(await database.fetch_value(SQL["reached_copies"], email.id))


async def thaw(database: Database, members: Sequence[Delivery[Address]]) -> bool:
    """Takes emails out of their batch. False, with no change, if a claim has been lost."""
    return bool(await database.fetch_value(SQL["thaw"], *claims_of(members)))
