"""Exporting one person from a large database."""

import json
import time
from functools import partial

from tests.benchmarks.population import HISTORY, TEXT, Population
from tests.benchmarks.report import Result, expect, milliseconds

MESSAGES = 100_000
EXPORT = "select tocsin.export_person($1)"
BY_HAND = """select jsonb_build_object(
    'inbox', array(select to_jsonb(i) from tocsin.inbox i where user_id = $1),
    'events', array(
        select to_jsonb(e) from tocsin.event_status e
        where id in (select event_id from tocsin.inbox where user_id = $1)
    ),
    'deliveries', array(select to_jsonb(d) from tocsin.delivery_status d where user_id = $1),
    'attempts', array(
        select to_jsonb(a) from tocsin.delivery_attempts a
        where delivery_id in (select id from tocsin.delivery_status where user_id = $1)
    )
)"""


class Uneven(Population):
    """Of each thousand past messages, the first friend got a hundred, and the others one each."""

    async def fill(self, connection, origin):
        await Population(friends=self.friends).fill(connection, origin)
        readers = self.friend_ids[:1] * 99 + self.friend_ids
        await connection.execute(HISTORY, self.history, readers, TEXT)
        await connection.execute("vacuum analyze")


async def export(rig):
    """`export_person` among 100,000 delivered messages, against one query that gives the person's
    rows of the views of the inbox, events, deliveries and attempts as JSON.
    """
    thousands = rig.scaled(MESSAGES / 1000)
    people, results = Uneven(friends=901, history=1000 * thousands), []
    async with rig.trial(people) as trial:
        for user, count in zip(people.friend_ids, (100 * thousands, thousands), strict=False):
            ours, theirs = await rig.in_turns(
                *(partial(_time, trial.connection, each, user, count) for each in (EXPORT, BY_HAND))
            )
            figures = milliseconds("export_person", ours), milliseconds("the views", theirs)
            results.append(Result(f"Someone who got {count:,} of them", *figures))
    return results


async def _time(connection, query, user, count):
    started = time.perf_counter()
    text = await connection.fetchval(query, user)
    took, found = time.perf_counter() - started, json.loads(text)
    for part in "inbox", "events", "deliveries":
        expect(f"exported {part}", len(found[part]), count)
    return took
