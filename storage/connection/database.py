"""Runs queries for Trio on a pool's connections, and tells outages, slowness and faults apart."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, Concatenate, ParamSpec, TypeVar

import asyncpg
import structlog
import trio

from storage.connection.batch_sizes import BatchSize
from storage.connection.connecting import (
    APPLICATION_NAME,
    CONNECT_TIMEOUT,
    DRIVER_ERRORS,
    has_own_session,
    is_lost,
    pooler_of,
)
from storage.connection.connecting import Connection as Connection
from storage.connection.failures import DatabaseBusy as DatabaseBusy
from storage.connection.failures import DatabaseFailure as DatabaseFailure
from storage.connection.failures import DatabaseRefused as DatabaseRefused
from storage.connection.failures import DatabaseUnavailable as DatabaseUnavailable
from storage.connection.failures import QueryTooSlow as QueryTooSlow
from storage.connection.pool import Pool, Share, Slot
from supervision.bridge import in_asyncio

Row = asyncpg.Record

P = ParamSpec("P")
T = TypeVar("T")

log = structlog.get_logger()

# The server ends a slow statement itself. One that is silent for this much longer is lost.
SILENCE_MARGIN = 1.5
FIRST_RETRY_AFTER = 0.05
LONGEST_RETRY_GAP = 2.0
# How long the server has to end a session that is no longer wanted.
CLOSE_TIMEOUT = 1.0
PREPARED_STATEMENTS = 512

SETTINGS = {
    "search_path": "tocsin, pg_temp",
    # Well under PostgreSQL's deadlock_timeout, so the daemon gives way before the application does.
    "lock_timeout": "250ms",
    # Frees the locks of a daemon that was frozen in mid transaction.
    "idle_in_transaction_session_timeout": "10s",
    "timezone": "UTC",
    "jit": "off",
}
# A queue's statistics are wrong most of the time: it is empty when analysed and full when it
# matters. The daemon's queries are all written as index look-ups, and these keep them so.
INDEX_PLANS = {
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "plan_cache_mode": "force_generic_plan",
}
# For other queries on those same connections, so that they leave no plan behind for the daemon's.
FRESH_PLANS = {"plan_cache_mode": "force_custom_plan"}
_RESET = "".join(f"reset {name}; " for name in (*INDEX_PLANS, "statement_timeout"))

# asyncpg looks up each array type on first use, slowly. This has it look them all up at once.
ARRAY_TYPES = """select null::bool[], null::int2[], null::int4[], null::int8[], null::float8[],
    null::uuid[], null::jsonb[], null::timestamptz[]"""

# statement_timeout, transaction_timeout and temp_file_limit.
_TOO_SLOW = ("57014", "25P04", "53400")
_CONTENTION = (asyncpg.LockNotAvailableError, asyncpg.TransactionRollbackError)
# After one of these, as after a cancellation, a statement may still be running.
_INTERRUPTIONS = (OSError, asyncpg.InterfaceError, asyncpg.InternalClientError)
_OUTAGES = (
    OSError,  # Timeouts included.
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.PostgresSystemError,
    asyncpg.ReadOnlySQLTransactionError,  # A primary that has become a standby.
    asyncpg.IdleInTransactionSessionTimeoutError,
)


class Database:
    """One kind of work's use of a pool. `time_limit` bounds each statement."""

    def __init__(
        self, pool: Pool, share: Share, time_limit: float | None, planning: Mapping[str, str]
    ) -> None:
        self.pool = pool
        self.url = pool.url
        self.pooler = pooler_of(pool.url)
        self._share = share
        self._silence_limit = time_limit and time_limit * SILENCE_MARGIN
        settings = {**SETTINGS, **planning}
        isolation = {"default_transaction_isolation": "read committed"}
        self._session_settings = _set_all(settings | isolation, time_limit)
        self._local_settings = _set_all(settings, time_limit, local=True)
        self._is_down = False
        self.batch_sizes: dict[str, BatchSize] = {}

    @property
    def is_behind_pooler(self) -> bool:
        return self.pool.is_behind_pooler

    def batch_size(self, work: str, largest: int = 1) -> BatchSize:
        """The one that all work with this name shares. `status` lists it when it is slow."""
        found = self.batch_sizes.get(key := f"{work}/{largest}")
        return found or self.batch_sizes.setdefault(key, BatchSize(work, largest, largest))

    @contextmanager
    def watching(self, work: str) -> Iterator[None]:
        """For work that has no smaller batch to try: `status` lists it if the block is too slow."""
        record = self.batch_size(work)
        try:
            yield
        except QueryTooSlow:
            record.note_timeout(1)
            raise
        record.note_success()

    async def fetch(self, query: str, *args: object) -> list[Row]:
        """Runs one statement as a transaction of its own."""

        async def statement(connection: Connection) -> list[Row]:
            if self.is_behind_pooler:
                return await self._in_transaction(
                    connection, lambda: connection.fetch(query, *args)
                )
            return await connection.fetch(query, *args)

        return await in_asyncio(self._with_connection, query, statement)

    async def fetch_value(self, query: str, *args: object) -> Any:
        rows = await self.fetch(query, *args)
        return rows[0][0] if rows else None

    async def transact(
        self,
        work: Callable[Concatenate[Connection, P], Awaitable[T]],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Runs `work`, an asyncio coroutine function, in one transaction."""

        async def transaction(connection: Connection) -> T:
            return await self._in_transaction(connection, lambda: work(connection, *args, **kwargs))

        name = getattr(work, "__qualname__", "")
        return await in_asyncio(self._with_connection, name, transaction)

    async def without_transaction(self, work: Callable[[Connection], Awaitable[T]]) -> T:
        """Runs `work` with no limit on its waits, for a statement that holds nobody else up."""

        async def unlimited(connection: Connection) -> T:
            if self.is_behind_pooler:  # A setting would pass to the session's next user.
                return await work(connection)
            await connection.execute("set lock_timeout = 0; set statement_timeout = 0")
            try:
                return await work(connection)
            finally:
                connection.terminate()  # So that no transaction gets these settings.

        return await in_asyncio(self._with_connection, "", unlimited)

    async def connect(self) -> Connection:
        """Opens a connection outside the pool. An asyncio coroutine."""
        cached = 0 if self.is_behind_pooler else PREPARED_STATEMENTS
        return await self.pool.hosts.connect(statement_cache_size=cached)

    def close_idle(self) -> None:
        self.pool.close_idle()

    async def choose_share(self) -> Share:
        """Asked before each query, in asyncio."""
        return self._share

    async def _with_connection(self, name: str, work: Callable[[Connection], Awaitable[T]]) -> T:
        slot = await self.pool.take(await self.choose_share(), self._session_settings, name)
        try:
            if slot.connection is None or slot.connection.is_closed():
                slot.connection, slot.settings = await self._open(), self._session_settings
            result = await self._run(slot, slot.connection, work)
        finally:
            self.pool.give_back(slot)
        if self._is_down:
            log.info("database available again")
            self._is_down = False
        return result

    async def _run(
        self, slot: Slot, connection: Connection, work: Callable[[Connection], Awaitable[T]]
    ) -> T:
        try:
            async with asyncio.timeout(self._silence_limit):
                if slot.settings != self._session_settings and not self.is_behind_pooler:
                    await connection.execute(_RESET + self._session_settings)
                    slot.settings = self._session_settings
                return await work(connection)
        except BaseException as error:
            was_lost = is_lost(connection, error)
            if was_lost:
                connection.terminate()
            elif isinstance(error, _INTERRUPTIONS) or not isinstance(error, Exception):
                if self.is_behind_pooler:  # A late cancellation could reach its next client.
                    connection.terminate()
                await _close(connection)
            names_objects = isinstance(error, asyncpg.DependentObjectsStillExistError)
            if isinstance(error, asyncpg.PostgresError) and not names_objects:
                error.detail = None  # It quotes the row, and errors end up in logs.
            if getattr(error, "sqlstate", None) in _TOO_SLOW:
                raise QueryTooSlow(_describe(error)) from error
            if isinstance(error, _CONTENTION):
                raise DatabaseBusy(_describe(error)) from error
            if isinstance(error, Exception) and (was_lost or isinstance(error, _OUTAGES)):
                connection.terminate()
                self.close_idle()
                raise DatabaseUnavailable(_describe(error)) from error
            raise

    async def _open(self) -> Connection:
        was_behind_pooler = self.is_behind_pooler  # Another task may find out meanwhile.
        connection = await self.connect()
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT):
                is_ready = was_behind_pooler or await self._prepare_session(connection)
        except BaseException as error:
            await _close(connection)
            if isinstance(error, DRIVER_ERRORS):
                raise DatabaseUnavailable(_describe(error)) from error
            raise
        if is_ready:
            return connection
        connection.terminate()
        self.pool.is_behind_pooler = True
        return await self.connect()

    async def _prepare_session(self, connection: Connection) -> bool:
        """False behind a pooler, where neither settings nor prepared statements would last."""
        if not await has_own_session(connection, self.pooler):
            return False
        await connection.execute(self._session_settings)
        # A short statement_timeout is for the work. Here it would pass for an outage.
        await connection.execute("begin; set local statement_timeout = 0")
        await connection.fetch(ARRAY_TYPES)
        await connection.execute("commit")
        return True

    async def _in_transaction(self, connection: Connection, work: Callable[[], Awaitable[T]]) -> T:
        settings = self._local_settings if self.is_behind_pooler else ""
        await connection.execute(f"begin isolation level read committed; {settings}")
        try:
            result = await work()
        except Exception as error:
            if not (isinstance(error, _INTERRUPTIONS) or connection.is_closed()):
                await connection.execute("rollback")
            raise
        # asyncpg turns JIT off for the whole session when it looks up types. Behind a pooler that
        # session goes to the application next.
        await connection.execute("reset jit; commit" if self.is_behind_pooler else "commit")
        return result

    async def retrying(
        self, attempt: Callable[P, Awaitable[T]], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Waits out outages and locks, so `attempt` must be safe to repeat. Not slowness."""
        gap = FIRST_RETRY_AFTER
        while True:
            try:
                return await attempt(*args, **kwargs)
            except DatabaseBusy:
                pass
            except DatabaseUnavailable as error:
                if not self._is_down:
                    log.warning("database unavailable", error=str(error))
                self._is_down = True
            await trio.sleep(gap)
            gap = min(gap * 2, LONGEST_RETRY_GAP)


async def outlasting_locks(
    attempt: Callable[..., Awaitable[T]], *args: object, tries: int = 30, gap: float = 0.1
) -> T:
    """For a caller that cannot wait for ever. By default it gives up after about ten seconds."""
    for _ in range(tries - 1):
        try:
            return await attempt(*args)
        except DatabaseBusy:
            await trio.sleep(gap)
    return await attempt(*args)


@asynccontextmanager
async def open_database(
    url: str,
    *,
    size: int = 4,
    time_limit: float | None = 60,
    index_plans: bool = False,
    name: str = APPLICATION_NAME,
) -> AsyncIterator[Database]:
    """Connects on first use. `time_limit` bounds each statement, and the wait for a dead peer."""
    planning = INDEX_PLANS if index_plans else {}
    database = Database(Pool(url, name=name), Share(size), time_limit, planning)
    try:
        yield database
    finally:
        database.close_idle()


async def _close(connection: Connection) -> None:
    """Cancels its statement, and waits for its session to end. The server counts it until then."""
    try:
        with suppress(*DRIVER_ERRORS):
            await connection.close(timeout=CLOSE_TIMEOUT)
    finally:
        connection.terminate()


def _set_all(settings: Mapping[str, str], time_limit: float | None, *, local: bool = False) -> str:
    calls = [f"set_config('{name}', '{value}', {local})" for name, value in settings.items()]
    if time_limit:  # A shorter one that the operator has set stands.
        theirs = "nullif(extract(epoch from current_setting('statement_timeout')::interval), 0)"
        limit = f"(1000 * least({theirs}, {time_limit}))::bigint::text"
        calls.append(f"set_config('statement_timeout', {limit}, {local})")
    return "select " + ", ".join(calls)


def _describe(error: BaseException) -> str:
    return str(error) or type(error).__name__
