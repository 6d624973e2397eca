"""The claimer's cursor, against a source that keeps its rows in memory."""

from contextlib import asynccontextmanager
from datetime import timedelta
from itertools import count

import pytest
import trio
import trio.testing

from actors.runtime.claims import BEGINNING, Claimer, Ledger
from actors.runtime.messages import Due
from storage.connection.database import Database, QueryTooSlow
from storage.connection.pool import Pool, Share
from storage.records import Claim, EventQueue
from supervision.drain import Drain
from supervision.yielding import HANDOVER, LONGEST_PAUSE, Yielding

QUEUE = EventQueue("direct")
POLL = 100


def at(second):
    return BEGINNING + timedelta(seconds=second)


class Rows:
    """Each row is due at the second that is its id. It remembers where each claim began."""

    def __init__(self, ids, slots):
        self.waiting = set(ids)
        self.slots = slots
        self.starts = []

    async def scan(self):
        return [(QUEUE, BEGINNING)]

    def share_out(self, ready, held):
        room = self.slots - held.get(QUEUE, 0)
        return {queue: room for queue in ready if room > 0}

    async def claim(self, shares, named):
        ids = self.waiting & set(named)
        for share in shares:
            self.starts.append(share.after)
            ids |= set([n for n in sorted(self.waiting) if (at(n), n) > share.after][: share.quota])
        self.waiting -= ids
        return [Claim(n, n, QUEUE, at(n)) for n in ids]

    async def renew(self, claims):
        pass


@asynccontextmanager
async def claiming(rows, yielding=None):
    ledger = Ledger(Drain())
    unused = Database(Pool(""), Share(1), time_limit=1, planning={})
    yielding = yielding or Yielding()
    claimer = Claimer(rows, ledger, unused, poll_interval=POLL, lease=POLL, yielding=yielding)
    async with trio.open_nursery() as nursery:
        await nursery.start(claimer.run)
        await trio.testing.wait_all_tasks_blocked()
        yield ledger
        nursery.cancel_scope.cancel()


async def finish(ledger):
    """Settles all that is claimed, and returns what is claimed next."""
    ledger.settle(list(ledger.claims))
    return await held(ledger)


async def held(ledger):
    await trio.testing.wait_all_tasks_blocked()
    return sorted(ledger.claims)


async def test_each_claim_begins_where_the_last_ended(mock_clock):
    rows = Rows(range(1, 6), slots=2)
    async with claiming(rows) as ledger:
        assert [await held(ledger), await finish(ledger), await finish(ledger)] == [
            [1, 2],
            [3, 4],
            [5],
        ]
        assert await finish(ledger) == []
    # The last claim came back short, so nothing more was asked of that queue.
    assert rows.starts == [(BEGINNING, 0), (at(2), 2), (at(4), 4)]


async def test_a_row_that_commits_behind_the_cursor_is_found_at_the_next_poll(mock_clock):
    rows = Rows([5, 6, 7], slots=1)
    async with claiming(rows) as ledger:
        rows.waiting.add(2)
        assert await finish(ledger) == [6]
        mock_clock.jump(POLL)
        await held(ledger)
        assert await finish(ledger) == [2]


async def test_a_hint_moves_the_cursor_back_and_never_forward(mock_clock):
    rows = Rows([5, 6, 7], slots=1)
    async with claiming(rows) as ledger:
        ledger.hints.offer(Due(QUEUE, at(7)))
        assert await finish(ledger) == [6]
        rows.waiting.add(2)
        ledger.hints.offer(Due(QUEUE, at(2)))
        assert await finish(ledger) == [2]


async def test_a_row_claimed_by_name_leaves_the_cursor_alone(mock_clock):
    rows = Rows([1, 2, 9], slots=1)
    async with claiming(rows) as ledger:
        ledger.hints.offer(Due(event_id=9))
        assert await held(ledger) == [1, 9]
        assert await finish(ledger) == [2]


async def test_renewals_that_are_too_slow_together_are_made_apart(autojump_clock):
    rows, renewed = Rows(range(1, 9), slots=8), []

    async def renew_few(claims):
        if len(claims) > 2:
            raise QueryTooSlow
        renewed.extend(claim.id for claim in claims)

    rows.renew = renew_few
    async with claiming(rows):
        await trio.sleep(POLL / 3)
    assert sorted(renewed) == list(range(1, 9))


async def test_hints_cannot_keep_it_scanning_when_scans_are_slow(autojump_clock):
    class SlowToScan(Rows):
        scans = 0

        async def scan(self):
            self.scans += 1
            await trio.sleep(1)
            return []

    async with claiming(rows := SlowToScan([], slots=1)) as ledger:
        while trio.current_time() < 29:
            ledger.hints.offer(Due(is_anywhere=True))
            await trio.sleep(0.1)

    assert rows.scans == 10


async def test_a_broadcast_is_claimed_as_soon_as_small_work_has_passed(mock_clock, monkeypatch):
    yielding = Yielding()
    async with claiming(Rows([1], slots=1), yielding) as small:
        monkeypatch.setitem(globals(), "QUEUE", EventQueue("broadcast"))
        async with claiming(Rows([2], slots=1), yielding) as bulk:
            assert await held(bulk) == []
            await finish(small)
            mock_clock.jump(2 * HANDOVER)
            assert await held(bulk) == [2]


@pytest.mark.parametrize("seconds", [0.0007, 0.007, 0.07])
async def test_small_work_that_never_ends_cannot_keep_a_broadcast_from_being_claimed(
    autojump_clock, seconds
):
    broadcast, is_claimed, ids = EventQueue("broadcast"), trio.Event(), count()

    class Endless(Rows):
        async def scan(self):
            return [(QUEUE, BEGINNING), (broadcast, BEGINNING)]

        def share_out(self, ready, held):
            return dict.fromkeys(ready, 1)

        async def claim(self, shares, named):
            if any(share.queue == broadcast for share in shares):
                is_claimed.set()
            await trio.sleep(seconds)
            return [Claim(n := next(ids), n, share.queue, at(n)) for share in shares]

    async with claiming(Endless([], slots=1)):
        assert not is_claimed.is_set()
        with trio.fail_after(LONGEST_PAUSE + 2 * seconds):
            await is_claimed.wait()
