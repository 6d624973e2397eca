"""Runs and checks the catalog's queries on the application's own tables."""

from collections.abc import Mapping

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


class GroupError(Exception):
    """A computed group's query failed, and would fail again."""


class GroupTooSlow(GroupError):
    pass


async def members(
    database: Database, query: str, arguments: Arguments, time_limit: float
) -> list[str]:
    """The query's distinct ids, in order."""
    return await database.transact(_members, query, arguments, time_limit)


async def problem(database: Database, query: str, arguments: Arguments) -> str | None:
    """Why the query would fail. It is planned, and never run."""
    try:
        return await database.transact(_plan, query, arguments)
    except asyncpg.PostgresError as error:
        return str(error.args[0])


async def _members(
    connection: Connection, query: str, arguments: Arguments, time_limit: float
) -> list[str]:
    milliseconds = max(1, round(time_limit * 1000))
    await connection.execute(f"{_SETTINGS}; set local statement_timeout = {milliseconds}")
    statement, values = _statement(query, arguments)
    try:
        ids: list[str] = await connection.fetchval(statement, *values)
    except asyncpg.QueryCanceledError as error:
        raise GroupTooSlow(
            f"it took longer than fanout.group_timeout ({time_limit:g} s)"
        ) from error
    except _MISTAKES as error:
        for number in arguments:
            if f"query argument ${number}" in str(error):
                cause = f"${number} is text, so cast one side, as in club_id::text = ${number}"
                raise GroupError(cause) from error
        raise GroupError(str(error)) from error
    if len(ids) > LARGEST_GROUP:
        raise GroupError(f"it has more than {LARGEST_GROUP:,} members")
    return ids


async def _plan(connection: Connection, query: str, arguments: Arguments) -> str | None:
    await connection.execute(_SETTINGS)
    statement, values = _statement(query, arguments)
    # Preparing checks names and types; only EXPLAIN goes on to check privileges and row security.
    plan = f"explain {statement}"
    parameters = (await connection.prepare(plan, name="")).get_parameters()
    for number, name in enumerate((each.name for each in parameters), 1):
        if name not in TEXT_TYPES:
            return f"${number} is given as text, but used as {name}; write ${number}::text::{name}"
    await connection.fetch(plan, *values)
    return None


def _statement(query: str, arguments: Arguments) -> tuple[str, list[str | None]]:
    numbers = range(1, max(arguments, default=0) + 1)
    # PostgreSQL needs a type for $1 even when only $2 is used.
    unused = "".join(f" and ${each}::text is null" for each in numbers if each not in arguments)
    statement = (
        "select coalesce(array_agg(id order by id), '{}') from ("
        f'select distinct id::text collate "C" as id from (\n{query.strip().rstrip(";")}\n) g (id)'
        f" where id::text <> ''{unused} limit {LARGEST_GROUP + 1}) members"
    )
    return statement, [arguments.get(each) for each in numbers]
