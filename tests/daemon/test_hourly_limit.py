"""A loop in the application cannot mail or text one person without end."""

import json
import re
import shlex

import trio

from commands.sandbox import Error, LoseReply
from tests.sms.support import number
from tests.support.daemon import tocsin

CATALOG = """
[kinds.alert]
email = [{ user = "user", subject = "Alert", text = "Again" }]
sms = [{ user = "user", text = "Again" }]
[kinds.receipt]
email = [{ address = "to", subject = "Receipt", text = "Thanks" }]
"""
LOOP = "select count(tocsin.enqueue($1, $2)) from generate_series(1, $3)"
SETTLED = """select not exists (select from tocsin.events where finished_at is null)
    and not exists (
        select from tocsin.deliveries
        where finished_at is null and (status = 'sending' or due_at < now() + '30 s')
    )"""
WAITING = """select medium, count(*) from tocsin.delivery_status
    where status = 'pending' and error = 'hourly_limit' and attempts = 0 group by 1"""
ANA = {"to": "ana@example.org"}


def limit(emails):
    return {"email": {"hourly_limit": emails}}


async def loop(app, kind, payload, times):
    await app.execute(LOOP, kind, payload, times)
    await app.until(SETTLED)


async def pass_time(app, interval):
    await app.execute(
        f"""update tocsin.hourly_sends set at = at - interval '{interval}';
        update tocsin.deliveries set due_at = due_at - interval '{interval}'
        where status = 'pending'"""
    )
    await app.until(SETTLED)


async def test_a_loop_is_stopped_by_default_and_named(app, sandbox, daemons):
    await app.call("set_user", "ana", {"email": "ana@example.org", "phone": number(1)})
    daemon = await daemons.start(catalog=CATALOG)
    payload = {"user": "ana", "workspace": "acme"}
    await loop(app, "alert", payload, 130)

    assert (len(sandbox.resend.accepted), len(sandbox.twilio.accepted)) == (100, 20)
    assert dict(await app.tuples(WAITING)) == {"email": 30, "sms": 110}
    assert await app.value(
        """select bool_and(next_attempt_at - now() between '58 min' and '1 hour')
        from tocsin.delivery_status where status = 'pending'"""
    )
    status = await daemon.status()
    assert status["verdict"]["state"] == "warning"
    assert [each["summary"] for each in status["verdict"]["troubles"]] == [
        "The hourly limit holds 110 sms sends of alert in the workspace acme, for 1 address.",
        "The hourly limit holds 30 email sends of alert in the workspace acme, for 1 address.",
    ]
    assert (status["backlog"]["sms"]["retrying"], status["backlog"]["sms"]["scheduled"]) == (0, 110)
    said = (await daemon.command("explain", "--user", "ana")).stdout
    assert re.search("waits until 2.*as many of this kind as the hourly limit allows", said)
    foreseen = (await daemon.command("send", "alert", json.dumps(payload), "--dry-run")).stdout
    assert len(re.findall("held until 2.*: hourly_limit", foreseen)) == 2


async def test_each_kind_workspace_and_address_has_its_own(app, sandbox, daemons):
    await app.call("set_user", "ana", {"email": "ana@example.org"})
    await daemons.start(limit(2), catalog=CATALOG)
    for payload in (
        ANA,
        ANA | {"workspace": "a"},
        ANA | {"workspace": "b"},
        {"to": "bo@example.org"},
    ):
        await loop(app, "receipt", payload, 3)
    await loop(app, "alert", {"user": "ana"}, 3)

    assert len(sandbox.resend.accepted) == 10
    assert dict(await app.tuples(WAITING)) == {"email": 5}


async def test_it_holds_across_daemons_and_restarts_and_the_rest_go_later(app, sandbox, daemons):
    settings = {"email": {"hourly_limit": 25, "batch_size": 2, "resend": {"rate": 1000}}}
    sandbox.resend.rate = 10_000
    async with trio.open_nursery() as nursery:
        for _ in range(2):
            nursery.start_soon(lambda: daemons.start(settings, catalog=CATALOG))
    await loop(app, "receipt", ANA, 60)
    assert len(sandbox.resend.accepted) == 25

    for daemon in daemons.started:
        await daemon.kill()
    daemon = await daemons.start(settings, catalog=CATALOG)
    await pass_time(app, "50 min")
    await loop(app, "receipt", ANA, 1)
    assert len(sandbox.resend.accepted) == 25

    for sent in 50, 61:
        await pass_time(app, "61 min")
        assert len(sandbox.resend.accepted) == sent
    assert await app.column("select distinct attempts from tocsin.delivery_status") == [1]
    assert (await daemon.status())["verdict"]["summary"] == "All is well."
    await pass_time(app, "61 min")
    await app.until("select count(*) from tocsin.hourly_sends", equals=0)


async def test_only_what_may_have_arrived_counts_and_only_once(app, sandbox, daemons):
    await daemons.start(limit(3), catalog=CATALOG)
    for fault in Error("validation_error"), Error("application_error"), LoseReply():
        sandbox.resend.inject(fault, times=1)
        await loop(app, "receipt", ANA, 1)
    await loop(app, "receipt", ANA, 2)

    statuses = await app.column("select status from tocsin.delivery_status order by status")
    assert statuses == ["failed", "pending", "sent", "sent", "sent"]
    assert len(sandbox.resend.accepted) == 3


async def test_0_is_no_limit_and_doctor_names_what_one_would_hold(app, sandbox, daemons):
    await daemons.start(limit(0), catalog=CATALOG)
    await loop(app, "receipt", ANA, 101)
    await loop(app, "receipt", {"to": "bo@example.org"}, 2)
    assert len(sandbox.resend.accepted) == 103

    for settings, expected in ({}, [("101", "receipt")]), (limit(101), []):
        said = (await tocsin("doctor", "--config", daemons.configure(settings))).stdout
        assert re.findall(r"one address was sent (\d+) of (\w+) in an hour", said) == expected


async def test_an_operator_can_cancel_what_waits_or_send_it_now(app, sandbox, daemons):
    daemon = await daemons.start(limit(1), catalog=CATALOG)
    await loop(app, "receipt", ANA | {"workspace": "a b"}, 4)
    await loop(app, "receipt", ANA | {"workspace": "c"}, 3)

    trouble, _ = (await daemon.status())["verdict"]["troubles"]
    await daemon.command(*shlex.split(trouble["remedy"])[1:])
    assert dict(await app.tuples(WAITING)) == {"email": 2}
    await daemon.command("retry", "--waiting", "--reason", "hourly_limit")
    await app.delivered()
    assert len(sandbox.resend.accepted) == 4
