"""A call that is under way while a step commits goes on with its own release's code."""

import itertools
import re
from contextlib import AsyncExitStack

import asyncpg
import trio
from attrs import evolve

from storage.connection.migrate import migrate
from storage.connection.versions import Manner, own_schema
from tests.support.database import connect

# Those that change a table or function that the application's calls use. The last ends the
# transaction that replaces the functions.
STEPS = ["alter_users", "alter_channels", "alter_events", "accept_old_columns"]
# In all of these, @ stands for a name that only one call uses.
PREPARE = """select tocsin.set_user('@', '{"name": "Bo"}'),
    tocsin.set_channel('@', '{"workspace": "w@"}'), tocsin.set_member('@', '@')"""
BOTH_RELEASES = [
    """enqueue('notify', '{"user": "@", "title": "Hi", "workspace": "w@"}', '@')""",
    """enqueue('order.placed', '{"workspace": "w@"}')""",
    """enqueue('channel_message',
        '{"channel": "@", "message_id": "@", "sender": "@", "text": "Hi"}')""",
    "retract('message:gone-@')",
    "summary(1)",
    """set_user('@', '{"name": "Ana"}')""",
    """set_user('@', '{"name": "Ana"}', 'w@')""",
    "delete_user('@')",
    """set_channel('new-@', '{"workspace": "w@"}')""",
    "delete_channel('@')",
    """set_member('@', 'new-@', '{"level": "mentions", "muted_until": "2030-01-01Z"}')""",
    "remove_member('@', '@')",
    "add_to_group('admins', '@')",
    "remove_from_group('admins', '@')",
    """set_preferences('@', '{"quiet_hours": {"start": "22:00", "end": "07:00"},
        "categories": {"orders": true}, "highlight_words": ["launch"]}', 'w@')""",
    """register_device('@', '{"platform": "android", "token": "@"}')""",
    "remove_device('@', '@')",
    """set_webhook('@', '{"url": "https://example.org/hook", "channel": "@",
        "secret": "whsec_AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"}')""",
    "delete_webhook('@')",
    "mark_read('@', null, '@', 'w@')",
]
CALLS = {
    "1.0": BOTH_RELEASES,
    "1.1": [
        *BOTH_RELEASES,
        "mark_active('@')",
        "restore_address('+14155550100')",
        "mark_unread('@', '{1}', 'w@')",
        "archive('@', null, 'w@')",
        "unarchive('@', '{1}', 'w@')",
        "snooze('@', '{1}', now() + interval '1 day', 'w@')",
        """set_workspace('w@', '{"name": "Acme", "color": "#336699",
            "defaults": {"categories": {"orders": false}}}')""",
        "delete_workspace('other-@')",
    ],
}
# Each function notes that it was reached, and waits at its start if it is the one chosen.
ADD_CHECKPOINTS = r"""
set check_function_bodies = off;
create function public.checkpoint(name text) returns void language plpgsql as $$
begin
    perform set_config('test.reached', current_setting('test.reached', true) || ' ' || name, false);
    if name = current_setting('test.pause_in', true) then
        perform pg_advisory_xact_lock_shared(0, 0);
    end if;
end $$;
do $$
declare
    definition text;
begin
    for definition in
        select regexp_replace(
            pg_get_functiondef(oid), '\nbegin\n',
            format('\&perform public.checkpoint(%L);', proname)
        )
        from pg_proc where pronamespace = 'tocsin'::regnamespace and prosrc ~ '\nbegin\n'
    loop
        execute definition;
    end loop;
end $$"""
# The step starts when the test lets it, and ends when every call is waiting for it.
HELD_STEP = """
select pg_advisory_xact_lock(1, {number});
{script}
select pg_advisory_xact_lock(0, 0), pg_advisory_xact_lock(2, {number});
do $$ begin
    while {count} > (select count(*) from pg_locks where not granted and pid = any (array{pids}))
    loop
        perform pg_sleep(0.01);
    end loop;
end $$;"""
IS_HELD = """select exists (
    select from pg_locks l join pg_database d on d.oid = l.database
    where datname = current_database() and locktype = 'advisory' and (classid, objid) = (2, $1))"""


def with_held_steps(pids):
    def held(step):
        if step.name not in STEPS:
            return step
        fields = {"number": STEPS.index(step.name), "pids": pids, "count": len(pids)}
        return evolve(step, script=HELD_STEP.format(script=step.script, **fields))

    *earlier, last = own_schema().migrations
    last = evolve(last, steps=tuple(map(held, last.steps)))
    return evolve(own_schema(), migrations=(*earlier, last))


async def test_every_function_may_be_under_way_while_the_schema_changes(app, version):
    names = (f"n{number}" for number in itertools.count())
    failures = []

    async def prepared(call):
        name = next(names)
        await app.execute(PREPARE.replace("@", name))
        return "select tocsin." + call.replace("@", name)

    async def attempt(caller, function, statement):
        try:
            await caller.execute(statement)
        except asyncpg.PostgresError as error:
            failures.append(f"{statement}, held in {function}: {error}")

    await app.execute(ADD_CHECKPOINTS)
    places = []  # Every call at its own start, and one call in each private function.
    for call in CALLS[version]:
        statement = await prepared(call)
        await app.execute(f"set test.reached = ''; {statement}")
        reached = dict.fromkeys((await app.value("show test.reached")).split())
        known = {function for function, _ in places} - {call.partition("(")[0], "new_event"}
        places += [(function, call) for function in reached if function not in known]
    assert {"ensure_user", "new_event", "patched_quiet_hours"} <= dict(places).keys()

    async with AsyncExitStack() as stack:
        callers = [await stack.enter_async_context(connect(app.url)) for _ in places]
        for caller, (function, call) in zip(callers, places, strict=True):
            await caller.execute(await prepared(call))  # So that it has plans which go stale.
            await caller.execute(f"set test.pause_in = {function}")
        rounds = [[await prepared(call) for _, call in places] for _ in STEPS]
        for number in range(len(STEPS)):
            await app.execute(f"select pg_advisory_lock(1, {number})")
        schema = with_held_steps([caller.connection.get_server_pid() for caller in callers])

        async with trio.open_nursery() as upgrade:
            upgrade.start_soon(migrate, app.url, schema)
            for number, statements in enumerate(rounds):
                await app.execute(f"select pg_advisory_unlock(1, {number})")
                await app.until(IS_HELD, number, patience=60)
                async with trio.open_nursery() as calls:
                    for caller, place, statement in zip(callers, places, statements, strict=True):
                        calls.start_soon(attempt, caller, place[0], statement)

    assert failures == []
    # What those calls wrote is as today's functions would have written it.
    assert not await app.column("select id from tocsin.events where workspace is null")
    assert set(await app.column("select concurrency_key from tocsin.devices")) == {"android"}
    assert not await app.column(
        "select user_id from tocsin.preferences p where p::text ~ 'suppress'"
    )
    assert not await app.column(
        """select user_id from tocsin.members where user_id ~ '^new-'
        except select user_id from tocsin.workspace_users"""
    )


def test_what_such_a_call_may_need_is_dropped_only_after_it_has_ended():
    steps = own_schema().migrations[-1].steps
    waited_at = [step.name for step in steps].index("wait_for_old_calls")
    early = [
        step.script
        for place, step in enumerate(steps)
        if place < waited_at or not step.after_schema or step.manner is Manner.WITH_THE_SCHEMA
    ]
    dropped = re.findall(r"drop (?:function|sequence) (?:if exists )?(\w+)", "".join(early))
    assert set(dropped) == {"adopt_holds"}  # The migration's own.
