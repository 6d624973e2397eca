import json
from urllib.parse import quote

import pytest
import trio

from tests.support.api import assert_problem, serving

NOTIFY = {"kind": "notify", "payload": {"user": "ana", "title": "Hello"}}
FINISH = "update tocsin.events set status = 'done', finished_at = now(), inserted = 1"


def event_with(data):
    return b'{"kind": "notify", "payload": {"user": 1, "title": "Hi", "data": %s}}' % data


async def test_an_event_is_enqueued_reported_and_retracted(api, app):
    later = {"dedup_key": "k" * 5000, "run_at": "2999-01-01T01:00:00+01:00"}
    response = await api.post("/v1/events?wait=true&timeout=60", json=NOTIFY | later)
    assert response.status_code == 202
    event = response.json()["id"]
    assert await app.value("select run_at = '2999-01-01Z' from tocsin.event_status")
    assert (await api.get(f"/v1/events/{event}")).json() == await app.call("summary", event)
    assert (await api.post("/v1/retract", json={"dedup_key": "k" * 5000})).status_code == 204
    assert (await api.get(f"/v1/events/{event}")).json()["status"] == "cancelled"
    assert_problem(await api.get(f"/v1/events/{event + 1}"), 404)
    assert_problem(await api.get(f"/v1/events/{2**63}"), 422, "event id")


async def test_waiting_holds_no_connection_and_ends_with_the_summary(database_url, app):
    async def wait():
        response = await api.post("/v1/events?wait=true", json=NOTIFY)
        assert (response.status_code, response.json()["in_app"]["inserted"]) == (200, 1)

    async with serving(database_url, pool_size=1) as api, trio.open_nursery() as nursery:
        for _ in range(5):
            nursery.start_soon(wait)
        await app.until("select count(*) from tocsin.events", equals=5)
        await app.execute(FINISH)


async def test_waiting_too_long_gives_the_id(api, app):
    response = await api.post("/v1/events?wait=true&timeout=1", json=NOTIFY)
    assert response.status_code == 202
    assert [response.json()] == await app.rows("select id from tocsin.events")


async def test_bad_bodies_are_refused_with_the_cause(api, app):
    for body, status, cause in [
        (b"{", 400, "not JSON"),
        (b'{"kind": "caf\xe9"}', 400, "not UTF-8"),
        (b"[]", 422, "JSON object"),
        (b"", 422, "the kind"),
        (b'{"kind": "notify"}', 422, "the payload"),
        (b'{"kind": "notify", "payload": {"user": 1}}', 422, 'notify needs "title"'),
        (json.dumps(NOTIFY | {"dedupKey": "a"}), 422, '"dedupKey"'),
        (json.dumps(NOTIFY | {"dedup_key": ["a"]}), 422, '"dedup_key"'),
        (json.dumps(NOTIFY | {"run_at": "soon"}), 422, '"run_at"'),
        (event_with(b"NaN"), 400, "NaN"),
        (event_with(rb'["\u0000"]'), 422, "NUL"),
        (event_with(rb'{"\ud800": 1}'), 422, "lone surrogate"),
        (event_with(rb'{"a": "\u0000", "a": 1}'), 422, "Unicode"),
        (event_with(b"1e99999"), 422, "400 digits"),
        (event_with(b"9" * 5000), 422, "400 digits"),
        (event_with(b"[" * 63 + b"]" * 63), 422, "64 levels"),
        (event_with(b"[" * 100_000), 422, "64 levels"),
        (event_with(b'"%s"' % (b"x" * 2**20)), 422, "1 MiB"),
        (event_with(b'"%s"' % (b"x" * 2**22)), 413, "limit"),
    ]:
        assert_problem(await api.post("/v1/events", content=body), status, cause)
    assert await app.value("select count(*) from tocsin.events") == 0


async def test_bodies_as_tools_write_them_are_stored_exactly(api, app):
    exact = '[0.12345678901234567890123, 12345678901234567890123, "é😀"]'
    clean = event_with(exact.encode())
    for body in clean, b"\xef\xbb\xbf" + clean + b"\r\n", clean.decode().encode("utf-16"):
        assert (await api.post("/v1/events", content=body)).status_code == 202
    assert await app.column("select payload ->> 'data' from tocsin.events") == [exact] * 3
    for data in json.dumps("é" * 500_000).encode(), b"[" * 62 + b"]" * 62:
        assert (await api.post("/v1/events", content=event_with(data))).status_code == 202


@pytest.mark.parametrize("name", ["42", "gid://app/User/1", "100%", "a%2Fb", "é +?#\n"])
async def test_the_directory_takes_any_id(api, app, name):
    part = quote(name, safe="")
    hook = {"url": "https://hooks.example.org", "secret": "whsec_" + "A" * 32}
    for path, body, stored in [
        (f"/v1/groups/{part}/members/{part}", None, "group_id from tocsin.group_members"),
        (f"/v1/channels/{part}/members/{part}", None, "user_id from tocsin.members"),
        (f"/v1/channels/{part}", {"name": name}, "name from tocsin.channels"),
        (f"/v1/users/{part}", {"name": name}, "name from tocsin.users"),
        (f"/v1/webhooks/{part}", hook, "id from tocsin.webhook_status"),
    ]:
        assert (await api.put(path, json=body)).status_code == 204
        assert await app.column(f"select {stored}") == [name]
        assert (await api.delete(path)).status_code == 204
        assert await app.column(f"select {stored}") == []


async def test_ids_that_cannot_be_stored_are_refused(api):
    for part, cause in ("%00", "NUL"), ("%ff", "UTF-8"), ("x" * 513, "512 bytes"):
        assert_problem(await api.put(f"/v1/users/{part}", json={}), 422, cause)


async def test_a_workspace_takes_a_profile_but_no_deletion(api, app):
    await api.put("/v1/users/ana?workspace=acme", json={"handle": "a"})
    assert_problem(await api.delete("/v1/users/ana?workspace=acme"), 422, "everywhere")
    assert await app.tuples("select workspace, handle from tocsin.profiles") == [("acme", "a")]


async def test_a_write_outlasts_the_applications_lock(api, app):
    async def rename():
        assert (await api.put("/v1/users/ana", json={"name": "Ana"})).status_code == 204

    waits = "select max(query_start) from pg_stat_activity where wait_event_type = 'Lock' and "
    waits += "datname = current_database()"
    await app.call("set_user", "ana", {})
    async with trio.open_nursery() as nursery, app.transaction() as other:
        await other.call("set_user", "ana", {"locale": "fr"})
        nursery.start_soon(rename)
        await app.until(f"select ({waits}) is not null")
        await app.until(f"select ({waits}) > $1", await app.value("select now()"))
    assert await app.tuples("select name, locale from tocsin.users") == [("Ana", "fr")]
