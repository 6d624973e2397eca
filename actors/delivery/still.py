"""The step of the last check that asks a kind's `still` again, for sends that have waited.

Sends that are checked together belong to many workspaces, so none may wait here for a slow query.
The queries run in this actor's own tasks, and a send whose answer is late is put off.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

import trio
from attrs import define, field

from actors.delivery.attempts import Batch, Checked
from actors.rules.catalog.current import CurrentCatalog
from actors.rules.policy.gate import Reason
from actors.runtime.application_queries import ApplicationQueries, Caller, NotQuick
from actors.runtime.faults import log_fault
from storage.connection.database import Database
from storage.delivery import email_batches, still
from storage.delivery.still import Waited
from storage.directory.application_queries import QueryError
from storage.records import Address, Delivery, Outcome, Verdict

# Seconds for which an answer serves all of an event's sends that were due when it was asked.
ANSWER_HOLDS_FOR = 2.0
# Seconds that a check waits for quick queries, and that a late answer waits to be collected.
PATIENCE, KEPT_FOR = 0.5, 60.0

STILL_FAILED = "still_failed"
NO_LONGER_TRUE = Outcome(Verdict.CANCELLED, Reason.NO_LONGER_TRUE)
BEING_CHECKED = Outcome(Verdict.DEFERRED, "being_checked", retry_after=1)


@define
class _Question:
    asked_at: float = field(factory=trio.current_time)
    kept_until: float = math.inf
    answer: bool | str | None = None  # Text is an error.
    is_answered_or_slow: trio.Event = field(factory=trio.Event)

    def serves(self, send: Waited, now: float) -> bool:
        if self.answer is None or (send.awaits_answer and now < self.kept_until):
            return True
        return now - self.asked_at <= min(send.due_for, ANSWER_HOLDS_FOR)


@define
class StillChecker:
    database: Database
    queries: ApplicationQueries
    catalog: CurrentCatalog
    _questions: dict[int, _Question] = field(factory=dict, init=False)  # By event.
    _tasks: trio.Nursery = field(init=False)

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        self._questions = {}
        async with trio.open_nursery() as self._tasks:
            task_status.started()
            while True:
                await trio.sleep(KEPT_FOR)
                now, questions = trio.current_time(), self._questions.items()
                self._questions = {id_: each for id_, each in questions if now < each.kept_until}

    async def __call__(self, batch: Batch) -> list[Checked]:
        queries = self.catalog.value.still_queries
        # Most sends cost no query here: a text's type is its kind.
        ids = [d.id for d in batch if d.batch_id or d.content.type in queries] if queries else []
        if not ids:
            return [(delivery, None) for delivery in batch]

        asked = defaultdict(list)
        waited = await still.waited(self.database, ids, queries, ANSWER_HOLDS_FOR)
        now = trio.current_time()
        for each in waited:
            asked[each.delivery_id].append((each, self._question(each, queries[each.kind], now)))
        with trio.move_on_after(PATIENCE):
            for questions in asked.values():
                for _, question in questions:
                    await question.is_answered_or_slow.wait()
        return [
            (delivery, await self._obstacle(delivery, asked[delivery.id])) for delivery in batch
        ]

    def _question(self, send: Waited, query: str, now: float) -> _Question:
        question = self._questions.get(send.event_id)
        if question is None or not question.serves(send, now):
            question = _Question()
            self._tasks.start_soon(self._ask, question, send, query)
            self._questions[send.event_id] = question
        # A batch may have to come back several times, until its last member has an answer.
        question.kept_until = max(question.kept_until, now + KEPT_FOR)
        return question

    async def _ask(self, question: _Question, send: Waited, query: str) -> None:
        payload = partial(still.payload, self.database, send.event_id)
        ask = partial(self.queries.is_still_true, query, payload)
        try:
            try:
                question.answer = await ask(Caller(send.partition, must_be_quick=True))
            except NotQuick:
                question.is_answered_or_slow.set()
                question.answer = await ask(Caller(send.partition, must_be_quick=False))
        except QueryError as error:
            question.answer = str(error)
        except Exception as error:
            question.answer = log_fault(error, event_id=send.event_id)
        question.kept_until = trio.current_time() + KEPT_FOR
        question.is_answered_or_slow.set()

    async def _obstacle(
        self, delivery: Delivery[Any], asked: Sequence[tuple[Waited, _Question]]
    ) -> Outcome | None:
        if any(question.answer is None for _, question in asked):
            return BEING_CHECKED
        for send, question in asked:
            if isinstance(question.answer, str):  # It spends no attempt, and so lasts until mended.
                wait = min(max(send.age / 4, 1), KEPT_FOR)
                return Outcome(Verdict.DEFERRED, STILL_FAILED, question.answer, wait)
        if not (untrue := [send for send, question in asked if not question.answer]):
            return None
        if delivery.batch_id and len(untrue) < untrue[0].events:
            members = [(delivery.batch_id, each.event_id) for each in untrue]
            await self.database.transact(still.drop_members, members, Reason.NO_LONGER_TRUE)
            return None
        if isinstance(delivery.target, Address) and delivery.target.batch_key:
            # Or the repeat of its frozen request would take it along.
            await email_batches.thaw(self.database, [delivery])
        return NO_LONGER_TRUE
