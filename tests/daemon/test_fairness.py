"""A workspace's load holds up no critical event and no other workspace, and keeps its order."""

from datetime import timedelta

import pytest

from actors.intake.labeller import LABELS_PER_STEP, label_events
from actors.rules.catalog.current import CurrentCatalog
from actors.runtime.peers import Peers
from storage.fanout import events
from supervision.mailbox import Mailbox
from tests.support.catalog import parse_catalog
from tests.support.floods import CATALOG, FLOOD, NEIGHBOURS, RESET
from tests.support.traffic import crowd, message

FINISHED_BEFORE = """select count(*) from tocsin.events
    where finished_at < (select finished_at from tocsin.events where id = $1)"""
INBOX_ORDER = "select event_id from tocsin.inbox where user_id = $1 order by id"


async def make_workspaces(app):
    for name in "big", "small":
        await app.channel(name, ["ana", "bo"], workspace=name)


@pytest.mark.parametrize(
    ("kind", "count"), [("invoice", 5000), ("notify", 5000), ("dm_message", 5000), ("report", 300)]
)
async def test_a_flood_holds_up_nothing_critical_and_no_other_workspace(app, daemons, kind, count):
    await make_workspaces(app)
    await app.execute(FLOOD, count, kind, None)
    behind = [await app.call("enqueue", *event) for event in (RESET, *NEIGHBOURS)]

    await daemons.start(catalog=CATALOG)

    for event_id in behind:
        assert (await app.finished(event_id))["status"] == "done"
        assert await app.value(FINISHED_BEFORE, event_id) < count / 4


async def test_a_slow_group_holds_up_no_small_event_of_its_own_workspace(app, daemons):
    await make_workspaces(app)
    await app.execute(FLOOD, 300, "report", None)
    behind = await app.call("enqueue", "notify", {"workspace": "big", "user": "bo", "title": "Hi"})

    await daemons.start(catalog=CATALOG)

    await app.finished(behind)
    assert await app.value(FINISHED_BEFORE, behind) < 75
    await app.until("select count(*) > 1 from tocsin.inbox where user_id = 'ana'")


@pytest.mark.parametrize("delay", [None, timedelta(days=30)])
async def test_the_first_batch_labels_what_is_critical_and_every_workspace(app, database, delay):
    await app.execute(FLOOD, 3 * LABELS_PER_STEP, "invoice", delay)
    behind = [await app.call("enqueue", *event) for event in (RESET, NEIGHBOURS[1])]

    await label_events(
        database,
        Peers(database, CurrentCatalog(parse_catalog(CATALOG, "en"))),
        Mailbox(10),
        LABELS_PER_STEP,
    )

    waiting = "select count(*) from tocsin.events where needs_label and id = any ($1)"
    assert await app.value(waiting, behind) == 0
    assert [queue.is_critical for queue, _ in await events.scan(database)].count(True) == 1


async def test_a_partition_that_is_slow_to_label_does_not_begin_every_batch(app, database):
    await app.execute(FLOOD, 3, "invoice", None)
    await app.call("enqueue", *NEIGHBOURS[1])

    batches = [await events.unlabelled(database, LABELS_PER_STEP, []) for _ in range(40)]

    assert {batch[0].kind for batch in batches} == {"invoice", "memo"}


async def test_slow_templates_hold_up_no_large_payload_of_another_workspace(app, daemons):
    slow = """[[kinds.compared.in_app]]
        user = "user"
        title = "{{ mine | select('in', theirs) | list | length }} in common\""""
    lists = {"workspace": "big", "user": "bo", "mine": [1] * 20_000, "theirs": [2] * 20_000}
    await make_workspaces(app)
    daemon = await daemons.start(catalog=CATALOG + slow)
    await app.execute("select tocsin.enqueue('compared', $1) from generate_series(1, 60)", lists)
    slots_taken = "select sum(weight) from tocsin.events where status = 'processing'"
    await app.until(slots_taken, equals=256)  # All that one partition may have.

    kind, payload = NEIGHBOURS[1]
    behind = await app.send(kind, payload | {"padding": "x" * 40_000})

    assert behind["status"] == "done"
    assert await app.value(FINISHED_BEFORE, behind["id"]) < 15
    await daemon.kill()


async def test_broadcasts_give_up_a_slot_to_a_workspace_that_has_none(app, daemons):
    await app.execute("select tocsin.set_user('u' || generate_series(1, 2000), '{}', 'big')")
    await daemons.start({"fanout": {"page_size": 2, "concurrency": 2}})
    for _ in range(2):
        await app.call("enqueue", "notify", {"workspace": "big", "group": "everyone", "title": "A"})
    await app.until("select count(*) from tocsin.events where pages > 0", equals=2)

    users = [f"u{number}" for number in range(1, 10)]
    sent = await app.send("notify", {"workspace": "small", "users": users, "title": "B"})

    assert await app.value(FINISHED_BEFORE, sent["id"]) == 0
    await app.until("select count(*) from tocsin.events where status = 'processing'", equals=2)
    assert await app.value("select max(attempts) from tocsin.events") == 1


def mixed_events(rounds):
    """Each reaches Bo, whether or not it is labelled, and in its first round or a later one."""
    for number in range(rounds):
        chat = {"channel": "big", "sender": "ana", "text": "Hi"}
        yield "invoice", {"workspace": "big", "user": "bo", "title": "Hi"}
        yield "dm_message", chat | {"message_id": f"d{number}"}
        yield "channel_message", chat | {"message_id": f"c{number}", "text": "Hi @cy"}
        yield "notify", {"workspace": "big", "user": "bo", "title": "Hi"}
        yield "channel_message", chat | {"message_id": f"m{number}", "text": "Hi @bo"}
        yield "reaction", {"message_id": f"c{number}", "sender": "cy", "reaction": "+"}
        yield "memo", {"workspace": "big", "user": "cy", "title": "Hi"}
        reply = {"parent_id": f"d{number}", "message_id": f"r{number}", "participants": ["bo"]}
        yield "thread_reply", reply | {"sender": "cy", "text": "@ana"}


@pytest.mark.parametrize("while_running", [False, True])
async def test_small_events_that_wait_together_keep_their_order(app, daemons, while_running):
    await app.channel("big", ["ana", "bo", "cy"], workspace="big")
    if while_running:
        await daemons.start(catalog=CATALOG)
    async with app.transaction() as together:
        ids = [await together.call("enqueue", *event) for event in mixed_events(50)]
    if not while_running:
        await daemons.start(catalog=CATALOG)

    await app.delivered()
    assert await app.column(INBOX_ORDER, "bo") == ids


async def test_messages_to_a_larger_channel_keep_their_order(app, daemons):
    await app.channel("big", ["ana", "bo", *(f"u{number}" for number in range(30))])
    chat = {"channel": "big", "sender": "ana"}
    texts = ["Hi", "Hi @bo", "Hi @u1"] * 30
    ids = [
        await app.call("enqueue", "channel_message", chat | {"message_id": number, "text": text})
        for number, text in enumerate(texts)
    ]

    await daemons.start()

    await app.delivered()
    assert await app.column(INBOX_ORDER, "bo") == ids


async def test_a_serializable_enqueue_reads_nothing_and_still_finds_its_partition(app, database):
    await make_workspaces(app)
    await app.call("enqueue", *NEIGHBOURS[0])
    async with app.transaction() as strict:
        await strict.execute("set transaction isolation level serializable")
        await strict.call("enqueue", *NEIGHBOURS[2])
        reads = "select count(*) from pg_locks where mode = 'SIReadLock' and pid = pg_backend_pid()"
        assert await strict.value(reads) == 0

    await label_events(
        database,
        Peers(database, CurrentCatalog(parse_catalog(CATALOG, "en"))),
        Mailbox(10),
        LABELS_PER_STEP,
    )

    first, second = await app.tuples("select partition, needs_label from tocsin.events")
    assert first == second != (0, False)


async def test_an_event_moves_straight_to_its_size_class(app, daemons):
    await crowd(app, 251)
    await app.execute(
        """create table public.claims (event_id bigint, size_class text, at serial);
        create function public.note() returns trigger language plpgsql as
            'begin insert into public.claims values (new.id, new.size_class); return null; end';
        create trigger note after update of claim on tocsin.events
            for each row when (new.claim <> coalesce(old.claim, 0))
            execute function public.note()"""
    )
    await daemons.start()

    for count in 25, 26, 250, 251:
        users = [f"u{number:05}" for number in range(1, count + 1)]
        sent = await app.send("notify", {"users": users, "title": "Hi"})
        assert sent["in_app"]["inserted"] == count
        await app.execute(
            """select tocsin.add_to_group($1, u), tocsin.set_member($1, u)
            from unnest($2::text[]) u""",
            name := f"of-{count}",
            users,
        )
        await app.send("notify", {"group": name, "title": "Hi"})
        await app.send("channel_message", message(channel=name, message_id=name))

    assert await app.column(
        "select string_agg(size_class, ' ' order by at) from public.claims"
        " group by event_id order by event_id"
    ) == 3 * ["direct"] + 6 * ["direct channel"] + 3 * ["direct broadcast"]
