"""A kind's `still`, which is asked when its event runs and again when anything of it has waited."""

import json

import pytest
import pytest_trio
import trio

from actors.rules.errors import CatalogError
from actors.runtime.application_queries import ApplicationQueries, Caller, NotQuick
from commands.sandbox import Answer
from storage.directory.application_queries import QueryError
from tests.support.batches import WAITING, digest_reader, person, reasons, ripen, rows, subjects
from tests.support.catalog import parse_catalog
from tests.support.daemon import tocsin

# A read-only query can leave no row behind, but it can leave a lock, and each of these is new.
TABLES = """
create table public.bookings (id integer primary key, status text default 'confirmed');
insert into public.bookings (id) select generate_series(1, 9);
create function public.counted() returns boolean language sql
return pg_try_advisory_lock(42, (random() * 2e9)::integer)"""
ASKED = """select count(*) from pg_locks where locktype = 'advisory' and classid = 42
    and database = (select oid from pg_database where datname = current_database())"""
KIND = """
[kinds.{name}]
still = '''select from bookings where id = ($1->>'booking')::int and status = 'confirmed'
    and (select counted())'''
[[kinds.{name}.in_app]]
users = "to"
title = "Booking {{{{ booking }}}}"
{inbox}
[[kinds.{name}.email]]
users = "to"
text = "See you."
{email}
"""
ALONE = 'subject = "Booking {{ booking }}"\n'
TOGETHER = 'subject = "{% for e in batch.events %}{{ e.booking }}{% endfor %}"\n'
CATALOG = (
    KIND.format(name="now", inbox="", email=ALONE)
    + KIND.format(name="delayed", inbox="delay = 3600", email=ALONE + "delay = 3600")
    + KIND.format(
        name="batched", inbox="push = false", email=TOGETHER + "batch = { window = 3600 }"
    )
)
AN_HOUR_LATER = {"retry_base": 3600, "retry_cap": 7200}
UNAVAILABLE = Answer(503, {"name": "service_unavailable", "message": "Try again later."})
UNTRUE = "no_longer_true"


@pytest_trio.trio_fixture
async def ana(app, sandbox):
    await app.execute(TABLES)
    await person(app, "ana", sandbox)


async def remind(app, kind, booking, to=("ana",), **more):
    return (await app.send(kind, {"to": list(to), "booking": booking} | more))["id"]


async def cancel(app, *bookings):
    await app.execute("update bookings set status = 'cancelled' where id = any ($1)", bookings)


async def test_an_event_that_is_no_longer_true_notifies_nobody(app, ana, sandbox, daemons):
    hook = sandbox.webhooks.endpoint("all")
    await app.call("set_webhook", "all", {"url": hook.url, "secret": hook.secret})
    await cancel(app, 2)
    daemon = await daemons.start(catalog=CATALOG)
    await remind(app, "now", 1)
    untrue = await remind(app, "now", 2)
    await app.delivered()

    assert (subjects(sandbox), await rows(app, "ana")) == (["Booking 1"], [("Booking 1", 1, True)])
    assert len(sandbox.webhooks.accepted) == len(sandbox.web_push.accepted) == 1
    assert await reasons(app, "ana") == [UNTRUE]
    assert "no longer true" in (await daemon.command("explain", untrue)).stdout
    payload = json.dumps({"to": ["ana"], "booking": 2})
    found = json.loads((await daemon.command("send", "now", payload, "--dry-run", "--json")).stdout)
    assert ({each["reason"] for each in found["prospects"]}, found["webhooks"]) == ({UNTRUE}, [])
    await app.until(
        """with due as (update tocsin.batch_leftovers set due_at = now())
        select count(*) from tocsin.batch_payloads""",
        equals=0,
    )


async def test_it_is_asked_again_after_every_sort_of_wait(app, ana, sandbox, daemons):
    await digest_reader(app, "digest")
    await person(app, "paused", sandbox, paused_until="2099-01-01T00:00:00Z")
    await person(app, "limited")
    settings = {"email": AN_HOUR_LATER | {"hourly_limit": 1}}
    await daemons.start(settings, catalog=CATALOG)

    await remind(app, "now", 1, ["limited"])
    await app.delivered()
    sandbox.resend.inject(UNAVAILABLE, times=1)
    await remind(app, "now", 2)
    await app.until(
        "select count(*) from tocsin.delivery_attempts where outcome = 'retry'", equals=1
    )
    await remind(app, "now", 3, ["limited", "paused", "digest"])
    await remind(app, "delayed", 4)
    for booking in 5, 6, 7:
        await remind(app, "batched", booking)
    await remind(app, "now", 8, ["digest"])
    await app.until("select count(*) from tocsin.deliveries where error = 'hourly_limit'", equals=1)
    await app.until(
        "select count(*) from tocsin.deliveries where medium = 'web' and status = 'sent'", equals=1
    )
    await app.execute("update tocsin.batch_leftovers set due_at = now()")
    await app.until("select not exists (select from tocsin.batch_leftovers where due_at <= now())")

    await cancel(app, 2, 3, 4, 6)
    await app.call("set_preferences", "paused", {"paused_until": None})
    await app.execute("update tocsin.deliveries set due_at = now() where status = 'pending'")
    await ripen(app)

    mail = {each.address.partition("@")[0]: each for each in sandbox.resend.accepted}
    assert len(sandbox.resend.accepted) == 3
    assert (mail["limited"].subject, mail["ana"].subject) == ("Booking 1", "57")
    assert ["Booking 3" in mail["digest"].text, "Booking 8" in mail["digest"].text] == [False, True]
    assert len(sandbox.web_push.accepted) == 1
    skipped = "select user_id, count(*) from tocsin.skips where reason = $1 group by 1"
    assert dict(await app.tuples(skipped, UNTRUE)) == {
        "ana": 3,
        "limited": 1,
        "paused": 1,
        "digest": 1,
    }


async def test_it_costs_a_query_for_an_event_and_not_for_each_recipient(app, ana, sandbox, daemons):
    await app.execute(
        """select tocsin.set_user('u' || n, jsonb_build_object('email', n || '@example.org'))
        from generate_series(1, 60) n"""
    )
    await daemons.start(catalog=CATALOG)
    await remind(app, "batched", 1, [f"u{n}" for n in range(1, 61)])
    assert await app.value(ASKED) == 1
    await ripen(app)

    assert len(sandbox.resend.accepted) == 60
    assert 2 <= await app.value(ASKED) <= 6  # On a slow machine, an answer may grow old.


async def test_questions_that_share_a_transaction_each_get_their_own_answer(app, ana, database):
    query = "select from bookings where id = ($1->>'booking')::int"
    bookings, answers = [*range(1, 20), "x", None, *range(1, 100)], {}
    queries = ApplicationQueries(database, database, 10)

    async def ask(number, booking):
        async def payload():
            return booking and json.dumps({"booking": booking})  # None has been erased.

        try:
            try:
                answers[number] = await queries.is_still_true(query, payload, Caller(0, True))
            except NotQuick:
                answers[number] = await queries.is_still_true(query, payload, Caller(0, False))
        except QueryError:
            answers[number] = "error"

    async with trio.open_nursery() as nursery:
        for each in enumerate(bookings):
            nursery.start_soon(ask, *each)

    expected = ["error" if each == "x" else each in range(1, 10) for each in bookings]
    assert answers == dict(enumerate(expected))


async def test_a_slow_one_holds_up_only_its_own_workspace(app, ana, sandbox, daemons):
    await app.execute(
        """create function public.waits(workspace text) returns boolean language plpgsql as $$
        begin
            while workspace = 'slow' and exists (select from bookings where status = 'locked') loop
                perform pg_sleep(0.02);
            end loop;
            return true;
        end $$"""
    )
    catalog = CATALOG.replace("counted()", "waits($1->>'workspace')")
    await daemons.start({"fanout": {"group_timeout": 120}}, catalog=catalog)
    for workspace, booking in ("slow", 1), ("slow", 2), ("slow", 3), ("quick", 4):
        await remind(app, "delayed", booking, workspace=workspace)

    await app.execute("update bookings set status = 'locked' where id = 9")
    await app.call("enqueue", "now", {"to": ["ana"], "booking": 5, "workspace": "slow"})
    await app.execute("update tocsin.batches set ready_at = now(), due_at = now()")
    await app.until(WAITING, equals=0)
    await remind(app, "now", 6, workspace="quick")
    await app.until("select count(*) from tocsin.deliveries where status = 'sent'", equals=4)
    await app.until(
        "select count(*) from tocsin.deliveries where error = 'being_checked'", equals=6
    )
    assert sorted(subjects(sandbox)) == ["Booking 4", "Booking 6"]

    await cancel(app, 9)
    await app.delivered()
    assert len(subjects(sandbox)) == 6


async def test_an_error_is_retried_and_doctor_finds_it(app, ana, sandbox, daemons):
    patience = {"max_attempts": 1}
    daemon = await daemons.start({"sweeper": patience, "email": patience}, catalog=CATALOG)
    assert "`still` of now is a valid query" in (await daemon.command("doctor")).stdout
    await remind(app, "batched", 1)
    await app.execute("alter table bookings rename to gone")
    await app.call("enqueue", "now", {"to": ["ana"], "booking": 2})
    await app.execute("update tocsin.batches set ready_at = now(), due_at = now()")
    await app.until(
        "select attempts > 1 and error ~ 'bookings' from tocsin.events where kind = 'now'"
    )
    await app.until("select error ~ '^still_failed: .*bookings' from tocsin.delivery_status")
    done = await daemon.command("doctor", check=False)
    assert 'the `still` of now would fail: relation "bookings" does not exist' in done.stdout

    await app.execute("alter table gone rename to bookings")
    await app.delivered()
    assert sorted(subjects(sandbox)) == ["1", "Booking 2"]


async def test_it_cannot_write_and_has_one_parameter(app, ana, daemons):
    catalog = "[kinds.sly]\nstill = \"select nextval('tocsin.claims')\""
    config = daemons.configure(catalog=catalog)
    done = await tocsin("send", "sly", "{}", "--dry-run", "--config", config, check=False)
    assert "read-only transaction" in done.stderr
    with pytest.raises(CatalogError, match=r"can use only \$1"):
        parse_catalog('[kinds.a]\nstill = "select $2"', "en")
