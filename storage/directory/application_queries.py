"""Runs and checks the catalog's queries on the application's own tables: groups, and `still`."""

import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager

import asyncpg

from storage.connection.database import Connection, Database

LARGEST_GROUP = 1_000_000
TEXT_TYPES = ("text", "varchar", "bpchar", "name", "citext")

# The query is the application's, so it finds tables where the application would. With row security
# off, a query that a policy would filter is an error, where it would otherwise just find nobody.
_SETTINGS = (
    "set transaction read only; set local search_path to default; set local row_security = off"
)
_MISTAKES = (
    asyncpg.SyntaxOrAccessError,
    asyncpg.DataError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.FeatureNotSupportedError,
    asyncpg.InvalidSchemaNameError,
    asyncpg.CardinalityViolationError,
    asyncpg.RaiseError,
)

# The value of each parameter that a query uses, by its number.
Arguments = Mapping[int, str | None]


class QueryError(Exception):
    """The query failed, because of its text, its arguments or the application's tables."""


class OutOfTime(QueryError):
    pass


async def members(
    database: Database, query: str, arguments: Arguments, time_limit: float
) -> list[str]:
    """A computed group's distinct ids, in order."""
    statement, values = _group(query, arguments)

    async def ask(connection: Connection) -> list[str]:
        async with _limited(connection, time_limit):
            ids: list[str] = await connection.fetchval(statement, *values)
            return ids

    try:
        ids = await database.transact(ask)
    except QueryError as error:
        for number in arguments:
            if f"query argument ${number}" in str(error):
                cause = f"${number} is text, so cast one side, as in club_id::text = ${number}"
                raise QueryError(cause) from error
        raise
    if len(ids) > LARGEST_GROUP:
        raise QueryError(f"it has more than {LARGEST_GROUP:,} members")
    return ids


async def are_still_true(
    database: Database, query: str, payloads: Sequence[str], time_limit: float
) -> list[bool]:
    """The answers for the first payload, and for the next until one fails or the time is up.

    Only the first one's error is raised. The caller asks again for those that have no answer.
    """
    statement, answers = _still(query), []

    async def ask(connection: Connection) -> None:
        async with _limited(connection, time_limit):
            ends_at = time.monotonic() + time_limit
            for payload in payloads:
                answers.append(bool(await connection.fetchval(statement, payload)))
                if time.monotonic() > ends_at:
                    break

    try:
        await database.transact(ask)
    except Exception:
        if not answers:
            raise
    return answers


async def group_problem(database: Database, query: str, arguments: Arguments) -> str | None:
    """Why the query would fail. It is planned, and never run."""
    return await _problem(database, *_group(query, arguments))


async def still_problem(database: Database, query: str) -> str | None:
    """The same for a kind's `still`."""
    return await _problem(database, _still(query), ["{}"], (*TEXT_TYPES, "jsonb"))


@asynccontextmanager
async def _limited(connection: Connection, time_limit: float) -> AsyncIterator[None]:
    milliseconds = max(1, round(time_limit * 1000))
    await connection.execute(f"{_SETTINGS}; set local statement_timeout = {milliseconds}")
    try:
        yield
        # A commit would keep what the query has set for the session, which other work shares.
        await connection.execute("rollback and chain")
    except asyncpg.QueryCanceledError as error:
        raise OutOfTime(f"it took longer than fanout.group_timeout ({time_limit:g} s)") from error
    except _MISTAKES as error:
        raise QueryError(str(error)) from error


async def _problem(
    database: Database,
    statement: str,
    values: Sequence[str | None],
    types: Sequence[str] = TEXT_TYPES,
) -> str | None:
    async def plan(connection: Connection) -> str | None:
        await connection.execute(_SETTINGS)
        # Preparing checks names and types. Only EXPLAIN checks privileges and row security.
        explain = f"explain {statement}"
        parameters = (await connection.prepare(explain, name="")).get_parameters()
        for at, name in enumerate((each.name for each in parameters), 1):
            if name not in types:
                return f"${at} is given as text, but used as {name}; write ${at}::text::{name}"
        await connection.fetch(explain, *values)
        return None

    try:
        return await database.transact(plan)
    except asyncpg.PostgresError as error:
        return str(error.args[0])


def _group(query: str, arguments: Arguments) -> tuple[str, list[str | None]]:
    numbers = range(1, max(arguments, default=0) + 1)
    # PostgreSQL needs a type for $1 even when only $2 is used.
    unused = "".join(f" and ${each}::text is null" for each in numbers if each not in arguments)
    statement = (
        "select coalesce(array_agg(id order by id), '{}') from ("
        f'select distinct id::text collate "C" as id from {_subquery(query)} g (id)'
        f" where id::text <> ''{unused} limit {LARGEST_GROUP + 1}) members"
    )
    return statement, [arguments.get(each) for each in numbers]


def _still(query: str) -> str:
    """The first mention of $1 gives it its type, without which `$1->>'id'` would be ambiguous."""
    return f"select true from (select $1::jsonb) typed, {_subquery(query)} still limit 1"


def _subquery(query: str) -> str:
    return f"(\n{query.strip().rstrip(';')}\n)"
