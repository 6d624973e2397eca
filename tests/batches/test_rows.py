"""Inbox rows that count their events, and what becomes of them when one leaves."""

import trio

from tests.support.api import Client
from tests.support.batches import HTTP, person, pushes, reasons, ripen, rows, settled, subjects
from tests.support.held_wording import HELD_WORDING
from tests.support.traffic import crowd, purged

CATALOG = """
[kinds.liked]
dedup_key = "like:{{ by }}"
sender = "by"

[[kinds.liked.in_app]]
users = "to"
batch = { key = "{{ post | default(1) }}" }
title.en = "{{ batch.count }}: {{ batch.events | map(attribute='name') | join(' ') }}"
title.fr = "{{ batch.count }} pour {{ recipient.name }}"

[kinds.offer]
expires_after = 3600
dedup_key = "offer:{{ by }}"

[[kinds.offer.in_app]]
users = "to"
batch = {}
title = "{{ batch.events | map(attribute='name') | join(' ') }}"

[[kinds.sum.in_app]]
users = "to"
batch = {}
title = "{{ batch.events | sum(attribute='n') if batch.count > 1 else n }}"

[[kinds.news.in_app]]
group = "everyone"
batch = {}
title = "{{ batch.count }} items, from {{ batch.events[0].n }}"
"""


def like(by, *to, **extra):
    return {"by": by, "name": f"name-of-{by}", "to": list(to or ["ana"])} | extra


async def titled(app, user_id, *titles):
    query = "select array(select title from tocsin.inbox where user_id = $1 order by id desc)"
    await app.until(query, user_id, equals=list(titles))


async def test_a_row_is_replaced_moves_to_the_top_and_is_unread_once(app, daemons):
    await person(app, "ana")
    daemon = await daemons.start(HTTP, catalog=CATALOG)
    async with Client(daemon.url) as client, client.follow("ana") as stream:
        await app.send("liked", like("a"))
        first = (await stream.expect("notification")).data
        await app.send("notify", {"user": "ana", "title": "Between"})
        await stream.expect("notification")
        await app.send("liked", like("b"))
        heard = {each.name: each.data for each in [await stream.next(), await stream.next()]}

    assert heard["retracted"]["ids"] == [first["id"]]
    assert (first["count"], heard["notification"]["count"], heard["notification"]["unread"]) == (
        1,
        2,
        2,
    )
    assert await rows(app, "ana") == [("2: name-of-a name-of-b", 2, True), ("Between", 1, True)]


async def test_each_recipient_key_and_workspace_has_a_row_of_its_own(app, daemons):
    for user in "ana", "bo", "cy":
        await person(app, user)
    await app.call("set_user", "cy", {"locale": "fr"})
    await daemons.start(catalog=CATALOG)

    await app.send("liked", like("a", "ana", "cy"))
    await app.send("liked", like("b", "ana", "bo", "cy"))
    await app.send("liked", like("c", post=2))
    await app.send("liked", like("d", workspace="acme"))
    again = await app.send("liked", like("a", "ana", "bo"))

    await titled(app, "ana", "1: name-of-d", "1: name-of-c", "2: name-of-a name-of-b")
    await titled(app, "bo", "2: name-of-b name-of-a")
    await titled(app, "cy", "2 pour Cy")
    assert (again["in_app"]["duplicates"], again["in_app"]["inserted"]) == (1, 1)


async def test_what_is_retracted_or_erased_leaves_the_row_and_the_database(app, daemons):
    await person(app, "ana")
    await daemons.start(catalog=CATALOG)
    for by in "abcd":
        await app.send("liked", like(by, secret=f"unread-field-{by}"))
    await app.call("mark_read", "ana")
    before = await app.rows("select id, read_at, created_at from tocsin.inbox")
    assert "unread-field" not in await app.dump()

    await app.call("retract", "like:d")
    await titled(app, "ana", "3: name-of-a name-of-b name-of-c")
    await app.call("delete_user", "a")
    await titled(app, "ana", "2: name-of-b name-of-c")

    assert await app.rows("select id, read_at, created_at from tocsin.inbox") == before
    await purged(app)
    dump = await app.dump()
    assert [by for by in "abcd" if f"name-of-{by}" in dump] == ["b", "c"]

    for by in "bc":
        await app.call("retract", f"like:{by}")
    await purged(app)
    assert await rows(app, "ana") == []
    assert "name-of" not in await app.dump()
    assert await app.value("select count(*) from tocsin.batches") == 0


async def test_expiry_cancels_a_rows_push_and_leaves_the_row(app, sandbox, daemons):
    await person(app, "ana", sandbox)
    await daemons.start(catalog=CATALOG.replace("3600", "0.001"))
    for by in "abc":
        await app.send("offer", like(by))
    await ripen(app)

    await app.call("retract", "offer:c")  # The row is worded again, from what it still has.
    await purged(app)

    assert await rows(app, "ana") == [("name-of-a name-of-b", 2, True)]
    assert pushes(sandbox) == []


async def test_a_row_keeps_its_count_when_a_reload_names_another_field(app, daemons):
    await person(app, "ana")
    daemon = await daemons.start(catalog=CATALOG)
    for by in "abc":
        await app.send("liked", like(by, city=f"city-of-{by}"))
    renamed = CATALOG.replace("attribute='name'", "attribute='city'")
    daemon.config.with_name("catalog.toml").write_text(renamed)
    await daemon.command("reload")

    await app.send("liked", like("d", city="city-of-d"))
    assert await rows(app, "ana") == [("4: city-of-d", 4, True)]

    await app.call("retract", "like:d")  # No event that is left has the field.
    await titled(app, "ana", "1: name-of-c …and 2 more")


async def test_a_deleted_user_leaves_nothing_in_any_batch(app, sandbox, daemons):
    await person(app, "zelda", sandbox, media={"general": {"email": "daily"}})
    await person(app, "ana")
    await app.call("set_user", "zelda", {"locale": "fr"})
    await daemons.start({"push": {"active_delay": 60}}, catalog=CATALOG)
    await app.call("mark_active", "zelda")
    for by in "ab":
        await app.send("liked", like(by, "ana", "zelda"))
    await app.send("liked", like("c", "zelda"))

    await app.call("delete_user", "zelda")
    await purged(app)

    dump = (await app.dump()).lower()
    assert ("zelda" in dump, "name-of-c" in dump) == (False, False)
    await app.send("liked", like("d"))
    await titled(app, "ana", "3: name-of-a name-of-b name-of-d")
    await ripen(app)
    assert (pushes(sandbox), subjects(sandbox)) == ([], [])


async def test_a_template_that_fails_for_one_row_is_given_the_newest_event_alone(app, daemons):
    for user in "ana", "bo":
        await person(app, user)
    daemon = await daemons.start(catalog=CATALOG)
    await app.send("sum", {"to": ["ana"], "n": "one"})
    await app.send("sum", {"to": ["bo"], "n": 1})

    await app.send("sum", {"to": ["ana", "bo"], "n": 2})

    assert await rows(app, "ana") == [("2", 2, True)]
    assert await rows(app, "bo") == [("3", 2, True)]
    assert (await reasons(app, "ana"), await reasons(app, "bo")) == (["template_failed"], [])
    await daemon.wait_for_log("batch template failed", kind="sum")


async def test_templates_see_the_newest_fifty_that_fit_in_a_mebibyte(app, daemons):
    await person(app, "ana")
    await daemons.start(
        catalog=CATALOG.replace("batch.events[0].n", "batch.events[0].n }}{{ bulk[:0]")
    )
    await app.execute(
        """select tocsin.enqueue('news', jsonb_build_object('n', n, 'bulk', ''))
        from generate_series(1, 60) n"""
    )
    await titled(app, "ana", "60 items, from 11")

    for number in 61, 62, 63:
        await app.send("news", {"n": number, "bulk": "x" * 400_000})
    await titled(app, "ana", "63 items, from 62")


async def test_a_row_that_the_application_is_reading_holds_nothing_up(app, daemons):
    await person(app, "ana")
    await daemons.start(catalog=CATALOG)
    await app.send("liked", like("a"))

    async with app.transaction() as other:
        await other.call("mark_read", "ana")
        await app.send("liked", like("b"))

    assert await rows(app, "ana") == [("1: name-of-b", 1, True), ("1: name-of-a", 1, False)]


async def test_a_broadcast_counts_for_everyone_and_old_batches_are_pruned(app, daemons):
    await crowd(app, 300)
    await daemons.start({"fanout": {"page_size": 70}}, catalog=CATALOG)
    await app.send("news", {"n": 1})
    await app.call("mark_read", "u00100")
    await app.send("news", {"n": 2})
    await settled(app)

    assert await app.tuples(
        "select title, count(*) from tocsin.inbox where read_at is null group by 1 order by 1"
    ) == [("1 items, from 2", 1), ("2 items, from 1", 299)]

    await app.execute("update tocsin.events set finished_at = now() - interval '91 days'")
    await app.until("select count(*) from tocsin.events", equals=0)
    for table in "batches", "batch_members", "batch_payloads", "contents":
        assert await app.value(f"select count(*) from tocsin.{table}") == 0, table


async def test_a_row_that_counts_a_pruned_event_is_still_pushed(app, sandbox, daemons):
    await person(app, "ana", sandbox)
    await daemons.start(catalog=CATALOG)
    old = await app.send("liked", like("a"))
    await settled(app)
    await app.send("liked", like("b"))

    # As when the sweeper chose it just before the other joined.
    await app.execute("delete from tocsin.events where id = $1", old["id"])
    await ripen(app)

    assert [push["title"][:2] for push in pushes(sandbox)] == ["1:", "2:"]


async def test_a_slow_template_holds_up_only_its_own_workspace(app, daemons, tmp_path):
    await person(app, "ana")
    await daemons.start(catalog=CATALOG, program=HELD_WORDING, env={"HELD_IN": str(tmp_path)})
    for by in "ax":
        await app.send("liked", like(by, workspace="slow"))
    await app.call("enqueue", "liked", like("b", workspace="slow"))
    with trio.fail_after(30):
        while not (tmp_path / "held").exists():  # noqa: ASYNC110
            await trio.sleep(0.02)
    await app.call("enqueue", "notify", {"user": "ana", "title": "Behind", "workspace": "slow"})

    for by in "cd":
        await app.send("liked", like(by, workspace="quick"))
    await app.send("notify", {"user": "ana", "title": "Past", "workspace": "quick"})
    await titled(app, "ana", "Past", "2: name-of-c name-of-d", "2: name-of-a name-of-x")

    # The row changes under the text that is being made, which must then not be used.
    await app.call("retract", "like:a", "slow")
    await titled(app, "ana", "Past", "2: name-of-c name-of-d", "1: name-of-x")
    (tmp_path / "released").touch()
    await titled(app, "ana", "Behind", "2: name-of-x name-of-b", "Past", "2: name-of-c name-of-d")
