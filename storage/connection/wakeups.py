"""Listens for the notifications that the SQL functions send at commit."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from storage.connection.connecting import DRIVER_ERRORS, has_own_session
from storage.connection.database import Database, DatabaseUnavailable
from storage.sql import load_queries
from supervision.bridge import in_asyncio

SQL = load_queries("connection/wakeups")

TOPICS = ("events", "labels", "tombstones", "inbox")
# A connection whose peer has vanished is silent, and so is a healthy one.
PING_INTERVAL = 10.0
PING_TIMEOUT = 5.0
LONGEST_BACKOFF = 60.0

OnWake = Callable[[str, datetime | None], None]
OnBackoff = Callable[[str, float], None]


async def back_off(database: Database, topic: str) -> None:
    """Stops the topic's notifications for a while, and says so to every daemon that listens."""
    await database.fetch(SQL["back_off"], topic)


async def listen(database: Database, on_wake: OnWake, on_backoff: OnBackoff) -> None:
    """Calls `on_wake(topic, when its transaction began)` until the connection is lost.

    `on_backoff(topic, seconds left)` begins with each topic's last backoff, which may have ended.
    """
    await in_asyncio(_listen, database, on_wake, on_backoff)


async def _listen(database: Database, on_wake: OnWake, on_backoff: OnBackoff) -> None:
    def notified(_connection: object, _pid: int, _channel: str, payload: object) -> None:
        topic, _, seconds = str(payload).partition(" ")
        with suppress(ValueError, OverflowError, OSError):  # Any role can notify, with any text.
            if topic.startswith("backoff:"):
                on_backoff(topic.removeprefix("backoff:"), min(LONGEST_BACKOFF, float(seconds)))
            else:
                on_wake(topic, datetime.fromtimestamp(float(seconds) - 0.001, UTC))

    connection = await database.connect()
    lost = asyncio.Event()
    connection.add_termination_listener(lambda _: lost.set())
    try:
        async with asyncio.timeout(PING_TIMEOUT):
            # Through a pooler, LISTEN would stay on a connection that others go on to use.
            if is_direct := await has_own_session(connection, database.pooler):
                await connection.add_listener("tocsin", notified)
        if not is_direct:
            connection.terminate()
            await asyncio.Future()
        for topic in TOPICS:  # For whatever was committed while nobody listened.
            on_wake(topic, None)
        for topic, seconds in await connection.fetch(SQL["backoffs"], TOPICS, timeout=PING_TIMEOUT):
            on_backoff(topic, seconds)
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(lost.wait(), PING_INTERVAL)
            await connection.execute("select", timeout=PING_TIMEOUT)
    except DRIVER_ERRORS as error:
        raise DatabaseUnavailable(f"the listening connection was lost: {error!r}") from error
    finally:
        connection.terminate()
