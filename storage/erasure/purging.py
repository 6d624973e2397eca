"""Finishes what `retract` and the `delete_` functions began, and erases spent secrets."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from attrs import frozen

from storage.connection.database import Connection, Database, QueryTooSlow
from storage.erasure import replacements
from storage.erasure.walks import walk
from storage.sql import columns, load_queries

SQL = replacements.SQL | load_queries(
    *(f"erasure/{job}" for job in ("tombstones", "received", "feedback", "traces")),
    *(f"erasure/{job}" for job in ("cancelled", "secrets")),
)

# The application's mark_read may have to wait for one step, so each is small.
ROWS_PER_STEP = 1000
EVENTS_PER_STEP = 200

_OF_USER = "user_id = any (array(table gone_users))"
_OF_CHANNEL = "channel = any (array(table gone_channels))"
STRAYS = (
    *((table, _OF_USER) for table in ("devices", "profiles", "group_members", "inbox_changes")),
    ("memberships", _OF_USER),
    ("memberships", _OF_CHANNEL),
    ("webhooks", _OF_CHANNEL),
    # This queue has no index by user. `is true` has it read once, against a hash of the ids.
    ("hold_reviews", "exists (table gone_users) and (user_id in (table gone_users)) is true"),
)


@frozen
class Erasure:
    """Each method waits out outages. It raises `QueryTooSlow` if a step of one row is too slow."""

    database: Database
    sensitive_kinds: Callable[[], list[str]] = list

    @property
    def lists(self) -> dict[str, Callable[[Sequence[Any]], Awaitable[bool]]]:
        """The queries that list the ids of up to $2 things to do, after $1, each with the method
        that does some. That is safe to repeat, and returns whether it may have made more work.
        """
        return {
            "tombstones": self._carry_out,
            "overlapped_deletions": self._repeat_deletions,
            "cancelled_events": self._clear_cancelled,
            "replacements": partial(replacements.carry_out, self.database),
            "expired_events": self._clear_expired,
            "sensitive_events": self._erase_secrets,
            "email_batches": partial(self._drop, "drop_email_batches"),
            "events_with_attachments": partial(self._drop, "drop_attachments"),
            "spent_addresses": partial(self._drop, "drop_addresses"),
        }

    async def has_work(self) -> list[bool]:
        """Whether each list has anything in it. One query, since an idle daemon asks all day."""
        firsts = ", ".join(f"({_for_first(SQL[name])}) is not null" for name in self.lists)
        [answers] = await self.database.fetch(f"select {firsts}")
        return list(answers)

    async def next_ids(self, name: str, after: object, most: int) -> list[Any]:
        return await self._run(name, after, most)

    async def _carry_out(self, ids: Sequence[int]) -> bool:
        """Erases what the tombstones cover, and drops those that nothing more can come under."""
        new = set(await self._run("see_tombstones", ids))
        settled = []
        if older := [each for each in ids if each not in new]:
            # It reads the whole backlog of events, and only the dropping need wait for that.
            with suppress(QueryTooSlow), self.database.watching("purger: settling"):
                settled = await self._run("settled_tombstones", older)

        await self._run("decide_tombstones", ids, settled)
        cancelled = await self._repeat("cancel_events", ids, EVENTS_PER_STEP)
        received = await self._repeat(
            "erase_received", ids, step=partial(self._erase_received, ids)
        )
        await self._repeat("erase_feedback", ids)
        for table, is_stray in STRAYS:
            query = SQL["erase_strays"].format(table=table, is_stray=is_stray)
            await self._repeat(
                "erase_strays", ids, step=partial(self.database.fetch_value, query, ids)
            )
        await self._repeat("erase_traces", ids)
        if settled:
            await self._run("drop_tombstones", settled)
        return bool(new) or cancelled or received

    async def _erase_received(self, ids: Sequence[int], most: int) -> bool:
        async def work(connection: Connection) -> bool:
            if texts := await connection.fetch(SQL["erase_received"], ids, most):
                used = columns([tuple(row) for row in texts], 2)
                await connection.execute(SQL["erase_orphans"], *used)
            return bool(texts)

        return await self.database.transact(work)

    async def _repeat_deletions(self, ids: Sequence[int]) -> bool:
        await self._run("repeat_deletions", ids)
        return True

    async def _clear_cancelled(self, ids: Sequence[int]) -> bool:
        locked = await self._walk("clear_inbox_rows", ids)
        if await self._run("unrevised", ids):
            await self._repeat("revise_sent", ids)
            locked.update(await self._run("unrevised", ids))
        for query in "clear_unsent", "clear_skips", "erase_texts":
            await self._walk(query, ids)
        await self._run("erase_replies", ids)
        await self._run("erase_fingerprints", ids)
        cleared = [each for each in ids if each not in locked]
        await self._run("clear_events", cleared, self.sensitive_kinds())
        return False

    async def _clear_expired(self, ids: Sequence[int]) -> bool:
        locked = await self._walk("clear_inbox_rows", ids)
        cleared = [each for each in ids if each not in locked]
        await self._run("mark_expired", cleared)
        return bool(cleared)

    async def _erase_secrets(self, ids: Sequence[int]) -> bool:
        if ended := await self._run("erase_payloads", ids):
            await self._walk("erase_texts", ended)
            await self._run("erase_replies", ended)
            await self._run("erase_fingerprints", ended)
            await self._run("clear_secrets", ended)
        return False

    async def _drop(self, name: str, ids: Sequence[object]) -> bool:
        await self._run(name, ids)
        return False

    async def _run(self, name: str, *args: object) -> list[Any]:
        rows = await self.database.retrying(self.database.fetch, SQL[name], *args)
        return [row[0] for row in rows]

    async def _walk(self, name: str, event_ids: Sequence[int]) -> set[int]:
        batch_size = self.database.batch_size(f"purger: {name}", ROWS_PER_STEP)
        return await walk(self.database, batch_size, SQL[name], event_ids)

    async def _repeat(
        self,
        name: str,
        ids: Sequence[int],
        full_size: int = ROWS_PER_STEP,
        step: Callable[[int], Awaitable[object]] | None = None,
    ) -> bool:
        """Takes steps until one returns nothing, or false. True if there was more than that one."""
        batch_size = self.database.batch_size(f"purger: {name}", full_size)
        step = step or partial(self.database.fetch_value, SQL[name], ids)
        steps = 0
        while await self.database.retrying(batch_size.run, step):
            steps += 1
        return steps > 0


async def scheduled_for_deleted(database: Database) -> int:
    """How many scheduled events are for a deleted user's address alone."""
    return int(await database.fetch_value(SQL["scheduled_for_deleted"]))


async def kinds_with_keys(database: Database, kinds: Sequence[str]) -> list[str]:
    """Those of the kinds that have an event whose dedup key is stored as text."""
    return [row[0] for row in await database.fetch(SQL["kinds_with_keys"], kinds)] if kinds else []


def _for_first(query: str) -> str:
    return query.strip().removesuffix(";").replace("$1", "null").replace("$2", "1")
