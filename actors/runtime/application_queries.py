"""Runs the catalog's queries, so that a slow one holds up only the slow ones of its partition.

Each is first given a moment. One that needs longer is run again, on connections kept for that.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple, TypeVar

import trio
from attrs import define, field

from actors.rules.catalog.envelopes import ComputedGroup
from actors.rules.catalog.kinds import GroupQuery
from actors.rules.errors import PlanError
from storage.connection.database import Database
from storage.directory.application_queries import OutOfTime, QueryError, are_still_true, members

T = TypeVar("T")

# Seconds that a query may take while it must be quick.
QUICK = 0.1
# The connections for each sort of work. In a small pool they may get fewer.
CONNECTIONS = {"critical": 1, "quick": 2, "slow": 2}
# The most events, and about the most text of their payloads, that one transaction asks about.
MOST_TOGETHER, MOST_TEXT_TOGETHER = 64, 256 * 1024


class NotQuick(Exception):
    """The query needs longer than `QUICK`, or did the last time that this partition ran it."""


class Caller(NamedTuple):
    """`partition` is the event's, which is negative for a critical one."""

    partition: int
    must_be_quick: bool


@define(eq=False)
class _Question:
    payload: Callable[[], Awaitable[str | None]]
    answer: bool | None = None
    is_answered_or_first: trio.Event = field(factory=trio.Event)


class ApplicationQueries:
    def __init__(self, quick: Database, slow: Database, time_limit: float) -> None:
        self._quick = quick
        self._slow = slow
        self._time_limit = time_limit
        self._connections = {sort: trio.Semaphore(count) for sort, count in CONNECTIONS.items()}
        self._waiting: dict[tuple[str, Caller], trio.Semaphore] = {}
        self._questions = defaultdict[tuple[str, Caller], list[_Question]](list)
        self._were_slow: set[tuple[str, int]] = set()

    async def members(
        self, group: ComputedGroup, workspace: str | None, caller: Caller
    ) -> list[str]:
        """Raises `PlanError` or `NotQuick`."""
        arguments = GroupQuery(group.query).arguments(group.argument, workspace)
        work = partial(members, self._database(caller), group.query, arguments)
        try:
            return await self._run(group.query, work, caller, caller.partition < 0)
        except QueryError as error:
            raise PlanError(f"the group {group.name} failed: {error}") from error

    async def is_still_true(
        self, query: str, payload: Callable[[], Awaitable[str | None]], caller: Caller
    ) -> bool:
        """Raises `QueryError` or `NotQuick`. A payload may be large, so it is read only when its
        turn has come. If it has been erased by then, the answer is no.
        """
        question, waiting = _Question(payload), self._questions[query, caller]
        waiting.append(question)
        try:
            if waiting[0] is not question:
                await question.is_answered_or_first.wait()
            if question.answer is None:
                work = partial(self._answer_first, query, caller)
                # A slow one leaves the critical connection to other workspaces.
                await self._run(query, work, caller, caller.partition < 0 and caller.must_be_quick)
            return bool(question.answer)
        finally:
            waiting.remove(question)
            for each in waiting:
                each.is_answered_or_first.set()
                if each.answer is None:
                    break

    async def _answer_first(self, query: str, caller: Caller, time_limit: float) -> None:
        """A transaction costs more than a quick query, so those that wait behind it share one."""
        waiting = [each for each in self._questions[query, caller] if each.answer is None]
        payloads: dict[_Question, str] = {}
        for question in waiting[: MOST_TOGETHER if caller.must_be_quick else 1]:
            if (text := await question.payload()) is None:
                question.answer = False
                break
            payloads[question] = text
            if sum(map(len, payloads.values())) > MOST_TEXT_TOGETHER:
                break
        if payloads:
            database, texts = self._database(caller), list(payloads.values())
            answers = await are_still_true(database, query, texts, time_limit)
            for question, answer in zip(payloads, answers, strict=False):
                question.answer = answer

    def _database(self, caller: Caller) -> Database:
        return self._quick if caller.must_be_quick else self._slow

    async def _run(
        self, query: str, work: Callable[[float], Awaitable[T]], caller: Caller, is_critical: bool
    ) -> T:
        partition, must_be_quick = caller
        sort = "critical" if is_critical else "quick" if must_be_quick else "slow"
        time_limit = min(QUICK, self._time_limit) if must_be_quick else self._time_limit
        # Only so many of a partition's calls wait for a connection, so the partitions take turns.
        # Its slow query gets only one, which leaves the other for everyone else.
        waiting = self._waiting.setdefault((query, caller), trio.Semaphore(1 + must_be_quick))
        async with waiting, self._connections[sort]:
            if must_be_quick and (query, partition) in self._were_slow:
                raise NotQuick
            started = trio.current_time()
            try:
                found = await self._database(caller).retrying(work, time_limit)
            except OutOfTime as error:
                if not must_be_quick:
                    raise
                self._were_slow.add((query, partition))
                raise NotQuick from error
            if trio.current_time() - started < QUICK:
                self._were_slow.discard((query, partition))
            return found
