"""Marking unread, archiving and snoozing, and the list's filters."""

from datetime import UTC, datetime, timedelta

import asyncpg
import pytest
import trio

from storage.api import inbox
from storage.erasure import sweeps
from tests.support.api import as_user, assert_problem, fill_inbox, write_inbox

ANA = as_user("ana", lifetime=86_400)
LATER = datetime.now(UTC) + timedelta(days=1)
DUE = "update tocsin.notifications set snoozed_until = now() where snoozed_until is not null"


async def post(api, route, **body):
    response = await api.post(f"/v1/me/inbox/{route}", json=body, headers=ANA)
    assert response.status_code == 200, response.text
    return response.json()["unread"]


async def listed(api, **params):
    response = await api.get("/v1/me/inbox", params=params, headers=ANA)
    assert response.status_code == 200, response.text
    return [row["title"] for row in response.json()["items"]]


async def write(app, *titles, **where):
    return [(await write_inbox(app, "ana", title, **where))[0] for title in titles]


async def heard(app, events):
    """The events up to a last notification, which this writes."""
    await write(app, "last")
    found = []
    while (event := await events.next()).data.get("title") != "last":
        data = event.data
        found.append((event.name, data.get("ids") or data["title"], data.get("reason")))
    return found


async def test_each_move_changes_the_list_and_the_count_and_reaches_the_stream(api, app, database):
    await app.call("set_user", "ana", {})
    a, b, _ = await write(app, "a", "b", "c")
    async with api.follow("ana") as events:
        assert await post(api, "archive", ids=[a]) == 2
        gone = await events.expect("retracted")
        assert gone.data == {"ids": [a], "reason": "archived", "unread": 2}
        assert (await listed(api), await listed(api, archived=True)) == (["c", "b"], ["a"])

        assert await post(api, "unarchive", ids=[a]) == 2
        back = (await events.expect("notification")).data
        assert (back["id"], back["archived_at"], bool(back["read_at"])) == (a, None, True)
        assert await listed(api) == ["c", "b", "a"]

        assert await post(api, "unread", ids=[a, b]) == 3
        assert (await events.expect("unread")).data == {"ids": [a], "unread": 3}

        assert await post(api, "snooze", ids=[a], until=LATER.isoformat()) == 2
        gone = await events.expect("retracted")
        assert gone.data == {"ids": [a], "reason": "snoozed", "unread": 2}
        assert (await listed(api), await listed(api, snoozed=True)) == (["c", "b"], ["a"])
        assert await app.value("select snoozed_until from tocsin.inbox where id = $1", a) == LATER
        assert await inbox.end_snoozes(database, 10) == 0

        await app.execute(DUE)
        assert await inbox.end_snoozes(database, 10) == 1
        ending = {each.name: each.data for each in [await events.next(), await events.next()]}
        assert ending["retracted"] == {"ids": [a], "unread": 3}
        assert ending["notification"]["read_at"] is ending["notification"]["snoozed_until"] is None
        assert await listed(api) == ["a", "c", "b"]


async def test_archiving_all_leaves_the_snoozed_and_other_users_and_workspaces(api, app):
    a, _ = await write(app, "a", "b", workspace="acme")
    [other] = await write(app, "elsewhere", workspace="beta")
    [bobs] = await write_inbox(app, "bob", "his", workspace="acme")
    assert await app.call("snooze", "ana", [a], LATER) == 1
    assert await app.call("archive", "ana", [other, bobs], workspace="acme") == 0
    assert (await api.post("/v1/users/ana/inbox/archive?workspace=acme")).json() == {"unread": 0}
    assert await listed(api) == ["elsewhere"]
    assert await listed(api, archived=True, snoozed=True) == ["b", "a"]
    assert await listed(api, snoozed=True) == ["a"]
    assert [await app.call("archive", "ana") for _ in range(2)] == [1, 0]


async def test_an_unread_row_is_always_on_the_list(api, app):
    a, b = await write(app, "a", "b")
    await post(api, "archive", ids=[a])
    await post(api, "snooze", ids=[b], until=LATER.isoformat())
    assert await post(api, "unread", ids=[a, b]) == 2
    assert await listed(api, unread=True) == ["b", "a"]


async def test_a_resumed_stream_ends_in_the_present_state_whatever_the_order_of_commits(api, app):
    a, b, c, d = await write(app, "a", "b", "c", "d")
    cursor = (await api.get("/v1/users/ana/inbox")).json()["cursor"]
    async with app.transaction() as early:
        await early.execute("select pg_current_xact_id()")
        await app.call("mark_read", "ana", [a, d])
        await app.call("archive", "ana", [b, c])
        await early.call("mark_unread", "ana", [a])
        await early.call("unarchive", "ana", [b])
    [e] = await write(app, "never on the list")
    await app.call("snooze", "ana", [e], LATER)
    async with api.follow("ana", after=cursor) as events:
        assert sorted(await heard(app, events), key=str) == [
            ("notification", "b", None),
            ("read", [d], None),
            ("retracted", [c], "archived"),
            ("retracted", [e], "snoozed"),
            ("unread", [a], None),
        ]


async def test_endless_marking_does_not_grow_the_log_and_streams_reload(api, app):
    [a] = await write(app, "a")
    cursor = (await api.get("/v1/users/ana/inbox")).json()["cursor"]
    await app.execute(
        """select tocsin.mark_read('ana', $1), tocsin.mark_unread('ana', $1)
        from generate_series(1, 1010)""",
        [a],
    )
    assert await app.value("select count(*) from tocsin.inbox_changes") < 50
    async with api.follow("ana", after=cursor) as events:
        assert (await events.expect("reset")).data == {"unread": 1}
        await fill_inbox(app, "ana", 1001)
        await events.expect("reset")
        await app.call("archive", "ana")
        assert (await events.expect("reset")).data == {"unread": 0}


async def test_a_snooze_ends_once_however_many_daemons_look(app, database):
    await fill_inbox(app, "ana", 200)
    before = await app.column("select id from tocsin.inbox order by id")
    events = await app.column("select event_id from tocsin.inbox order by id")
    await app.call("snooze", "ana", before, datetime(2001, 1, 1, tzinfo=UTC))
    ended = []

    async def look():
        while count := await inbox.end_snoozes(database, 7):
            ended.append(count)

    async with trio.open_nursery() as nursery:
        for _ in range(3):
            nursery.start_soon(look)
    assert sum(ended) == await inbox.unread(database, "ana", None) == 200
    assert await app.value("select min(id) from tocsin.inbox") > before[-1]
    assert sorted(await app.column("select event_id from tocsin.inbox")) == events


async def test_retention_counts_from_the_end_of_a_snooze(api, app, database):
    a, _ = await write(app, "snoozed", "plain")
    await app.call("snooze", "ana", [a], LATER)
    await app.execute("update tocsin.events set finished_at = now() - interval '2 hours'")
    await sweeps.prune_events(database, 3600, 100)
    await app.execute(DUE)
    await inbox.end_snoozes(database, 10)
    await sweeps.prune_events(database, 3600, 100)
    assert await listed(api) == ["snoozed"]
    await app.execute("update tocsin.notifications set returned_at = now() - interval '2 hours'")
    await sweeps.prune_events(database, 3600, 100)
    assert await listed(api) == []


async def test_filters_combine_and_page(api, app):
    a, _, _ = await write(app, "a", "b", "c", channel="dev")
    await write(app, "d")
    await app.execute("update tocsin.contents set category = 'x,y' where title in ('a', 'd')")
    await app.call("mark_read", "ana", [a])
    await app.execute(
        """update tocsin.notifications n
        set category_facet = tocsin.facet(i.category), channel_facet = tocsin.facet(i.channel)
        from tocsin.inbox i where i.id = n.id"""
    )
    assert await listed(api, category="x,y") == ["d", "a"]
    assert await listed(api, category=["x,y", "general"], channel="dev") == ["c", "b", "a"]
    assert await listed(api, category="x") == await listed(api, channel="none") == []
    assert await listed(api, channel="dev", unread="true") == ["c", "b"]
    assert await listed(api, unread="false") == ["a"]
    assert await listed(api, category="x,y", limit=1, before=a + 2) == ["a"]


async def test_mistakes_are_refused_and_change_nothing(api, app):
    [a] = await write(app, "a")
    for route, body, detail in [
        ("unread", {}, '"ids" must be a list'),
        ("unarchive", {"ids": None}, '"ids" must be a list'),
        ("archive", {"ids": None}, '"ids" must be a list'),
        ("archive", {"id": a}, 'unknown key "id"'),
        ("snooze", {"ids": [a]}, '"until" must be a time such as'),
        ("snooze", {"ids": [a], "until": "tomorrow"}, '"until" must be a time such as'),
        ("snooze", {"ids": [a], "until": "2999-01-01T00:00:00Z"}, "at most 366 days"),
    ]:
        assert_problem(await api.post(f"/v1/me/inbox/{route}", json=body, headers=ANA), 422, detail)
    for query, detail in [("unread=maybe", "true or false"), ("category=a&" * 51, "at most 50")]:
        assert_problem(await api.get(f"/v1/me/inbox?{query}", headers=ANA), 422, detail)
    with pytest.raises(asyncpg.InvalidParameterValueError, match="ids must not be null"):
        await app.call("mark_unread", "ana", None)
    assert await listed(api, unread=True) == ["a"]


async def test_an_avatar_is_a_web_address(app):
    for good in "https://cdn.example.org/a.png", "/a.png?at=1:2", "//cdn.example.org/a", "a.png":
        await app.call("set_user", "ana", {"avatar_url": f" {good}\n"})
        assert await app.value("select avatar_url from tocsin.users") == good
    for bad in (
        "javascript:alert(1)",
        " JavaScript:a/b",
        "java\tscript:1",
        "data:image/png,",
        "http:",
    ):
        with pytest.raises(asyncpg.InvalidParameterValueError, match="avatar_url"):
            await app.call("set_user", "ana", {"avatar_url": bad})
