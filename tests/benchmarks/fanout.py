"""From a commit to the inbox."""

import time
from functools import partial

from tests.benchmarks.population import TEXT, URL, Population
from tests.benchmarks.report import Result, expect, rate
from tests.benchmarks.rig import connected

MEMBERS = 100_000

PLAIN_INBOX = """
create table plain_inbox (
    id bigint generated always as identity primary key,
    user_id text collate "C" not null, event_id bigint not null, type text not null, category text,
    workspace text, channel text, message_id text, sender text,
    title text not null, body text not null, url text, data jsonb,
    created_at timestamptz not null default now(), read_at timestamptz,
    unique (event_id, user_id)
);
create index on plain_inbox (user_id, id);
create index on plain_inbox (user_id) where read_at is null;
"""
BARE_INSERT = """
insert into plain_inbox (
    user_id, event_id, type, category, workspace, channel, message_id, sender, title, body, url
)
select user_id, 1, 'channel_message', 'messages', 'acme', channel, 'general', 'ana',
    'ana in #general', $1, $2
from tocsin.memberships where channel = 'general' and user_id <> 'ana'
"""


async def fanout(rig):
    """One message to 100,000 members without devices, from commit until the event is done.
    The baseline's table has the inbox's public columns, and indexes on id, on (event_id, user_id)
    against repeats, on (user_id, id) for paging, and on user_id where unread, for the badge.
    """
    people = Population(members=rig.scaled(MEMBERS), service=None)
    ours, theirs = await rig.in_turns(
        partial(time_fanout, rig, people), partial(_time_bare_insert, rig, people)
    )
    size = people.members
    figures = rate("Tocsin", size, ours), rate("one INSERT … SELECT", size, theirs)
    return [Result(f"{size:,} inbox rows", *figures, at_least=0.5, aim=0.8)]


async def time_fanout(rig, people, **settings):
    async with rig.trial(people, **settings) as trial:
        committed = await trial.send("general")
        return await trial.fanned_out(people.members) - committed


async def _time_bare_insert(rig, people):
    async with rig.database(people) as url, connected(url) as connection:
        await connection.execute(PLAIN_INBOX)
        started = time.time()
        await connection.execute(BARE_INSERT, TEXT, URL)
        took = time.time() - started
        rows = await connection.fetchval("select count(*) from plain_inbox")
        expect("plain inbox rows", rows, people.members)
    return took
