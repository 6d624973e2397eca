"""A sensitive kind's text lasts as long as it is needed, and no longer."""

from datetime import timedelta

import pytest

from actors.media.push.links import navigate
from actors.media.push.payloads import cut
from actors.sweeper.jobs import sweeper_jobs
from actors.sweeper.settings import SweeperSettings
from tests.support.api import Client
from tests.support.batches import HTTP, person, reasons, ripen, rows, subjects
from tests.support.daemon import tocsin
from tests.support.maintenance import finish
from tests.support.traffic import crowd, expire_rows, purged

CATALOG = """
[kinds.code]
sensitive = true
in_app = [{ user = "to", title = "Your code is {{ code }}", url = "/in/{{ code }}" }]
email = [{ user = "to", subject = "Sign in", text = "mailed-{{ code }}" }]

[kinds.brief]
sensitive = true
expires_after = 600
in_app = [{ group = "everyone", title = "{{ code }} for {{ recipient.name }}" }]

[kinds.slow]
sensitive = true
in_app = [{ user = "to", title = "shown-{{ code }}" }]
email = [{ user = "to", delay = 200000, subject = "mailed-{{ code }}", text = "Hello" }]
"""
CODE = {"to": "ana", "code": "xyzzy", "data": {"code": "data-xyzzy"}}
LIFETIME = "select rows_expire_at - greatest(created_at, run_at) from tocsin.events"


async def test_a_row_keeps_its_text_for_a_day_and_then_goes(app, sandbox, daemons):
    await person(app, "ana", sandbox)
    daemon = await daemons.start(HTTP, catalog=CATALOG)
    async with Client(daemon.url) as client, client.follow("ana") as stream:
        await app.send("code", CODE)
        row = (await stream.expect("notification")).data
        await app.delivered()
        await purged(app)

        assert await app.tuples("select title, url, data from tocsin.inbox") == [
            ("Your code is xyzzy", "/in/xyzzy", CODE["data"])
        ]
        assert "mailed-xyzzy" not in await app.dump()
        assert await app.value(LIFETIME) == timedelta(days=1)

        await expire_rows(app)
        gone = (await stream.expect("retracted")).data

    assert (gone["ids"], gone["unread"]) == ([row["id"]], 0)
    assert await rows(app, "ana") == []
    assert "xyzzy" not in await app.dump()
    explanation = await daemon.command("explain", "--user", "ana")
    assert "ana: in their inbox until its sensitive row expired" in explanation.stdout


async def test_everyones_rows_go_at_expires_after_even_if_snoozed(app, daemons):
    await crowd(app, 1200)
    await daemons.start(catalog=CATALOG)
    await app.send("brief", {"code": "xyzzy"})
    await app.execute(
        """select tocsin.snooze(user_id, array[id], now() + interval '1 day')
        from tocsin.inbox where user_id = 'u00001'"""
    )
    await purged(app)
    assert await app.value("select count(*) from tocsin.inbox where title ~ 'xyzzy'") == 1200
    assert await app.value(LIFETIME) == timedelta(seconds=600)

    await expire_rows(app)

    assert await app.value("select count(*) from tocsin.inbox") == 0
    assert "xyzzy" not in await app.dump()


async def test_a_row_that_expired_while_no_daemon_ran_goes(app, daemons):
    await person(app, "ana")
    event_id = await app.call("enqueue", "code", CODE)
    await app.execute("update tocsin.events set created_at = now() - interval '25 hours'")
    await daemons.start(catalog=CATALOG)
    await app.finished(event_id)

    await app.until("select count(*) from tocsin.inbox", equals=0)
    assert await reasons(app, "ana") == ["row_expired"]


async def test_mail_that_outwaits_the_row_still_goes(app, sandbox, daemons):
    await person(app, "ana")
    await daemons.start(catalog=CATALOG)
    await app.send("slow", CODE)
    await app.execute("update tocsin.events set rows_expire_at = now()")
    await app.until("select count(*) from tocsin.inbox", equals=0)

    await ripen(app)
    await purged(app)

    assert subjects(sandbox) == ["mailed-xyzzy"]
    assert "xyzzy" not in await app.dump()


async def test_a_digest_that_outwaits_the_row_has_its_text(app, sandbox, daemons):
    await person(app, "ana", media={"general": {"email": "weekly"}})
    await daemons.start(catalog=CATALOG)
    await app.send("code", CODE)
    await app.execute("update tocsin.events set rows_expire_at = now()")
    await app.until("select count(*) from tocsin.inbox", equals=0)

    await ripen(app)
    await purged(app)

    [digest] = sandbox.resend.accepted
    assert "Your code is xyzzy" in digest.text
    assert "xyzzy" not in await app.dump()


async def test_a_key_from_enqueue_is_hashed_and_outlives_the_row(app, sandbox, daemons):
    await person(app, "ana")
    await daemons.start(catalog=CATALOG)
    await app.send("code", CODE, dedup_key="code:xyzzy")
    await app.delivered()
    await expire_rows(app)

    repeat = await app.send("code", CODE, dedup_key="code:xyzzy")
    await purged(app)
    assert (repeat["in_app"]["duplicates"], await rows(app, "ana")) == (1, [])
    assert "xyzzy" not in await app.dump()

    await app.call("retract", "code:xyzzy")
    assert (await app.send("code", CODE, dedup_key="code:xyzzy"))["in_app"]["inserted"] == 1


@pytest.mark.parametrize("was_sensitive", [True, False])
async def test_a_scheduled_event_follows_the_catalog(app, daemons, was_sensitive):
    await person(app, "ana")
    before = CATALOG if was_sensitive else CATALOG.replace("sensitive = true", "")
    daemon = await daemons.start(catalog=before)
    await app.value("select tocsin.enqueue('code', $1, 'k:plugh', now() + interval '9 days')", CODE)
    await app.until("select not needs_label from tocsin.events")
    assert ("plugh" in await app.dump()) is not was_sensitive
    daemon.config.with_name("catalog.toml").write_text(CATALOG)
    await daemon.command("reload")

    await app.execute("update tocsin.events set run_at = now(), due_at = now()")
    await app.delivered()
    await expire_rows(app)

    dump = await app.dump()
    assert ("xyzzy" in dump, "plugh" in dump) == (False, False)


async def test_doctor_names_the_kinds_whose_rows_go(daemons):
    config = daemons.configure(catalog=CATALOG)
    said = (await tocsin("doctor", "--config", config)).stdout
    assert "brief is sensitive, so its inbox rows show their text for 10 min" in said


async def test_each_sweep_empties_the_caches_that_a_push_has_filled(database):
    cut("Your code is xyzzy", 300)
    navigate("https://app.example.org/", "/reset/xyzzy")

    await finish(*sweeper_jobs(database, SweeperSettings()))

    assert [each.cache_info().currsize for each in (cut, navigate)] == [0, 0]


async def test_a_key_is_hashed_though_its_event_ends_before_a_daemon_sees_it(app, daemons):
    catalog = "".join(
        f'kinds.{kind} = {{ sensitive = {flag}, in_app = [{{ user = "to", title = "Hi" }}] }}\n'
        for kind, flag in [("code", "true"), ("plain", "false")]
    )
    for kind, key in ("code", "xyzzy"), ("code", "plugh"), ("plain", "kept"):
        await app.call("enqueue", kind, {"to": "ana"}, key)
    await app.call("retract", "xyzzy")
    await tocsin("cancel", "--config", daemons.configure(catalog=catalog))

    await daemons.start(catalog=catalog)
    await purged(app)

    keys = await app.column("select dedup_key from tocsin.event_status order by id")
    assert keys == [None, None, "kept"]
