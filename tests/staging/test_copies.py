"""A copy of production's database, restored from a real dump, reaches nobody real."""

import json

import httpx
import trio

from actors.media import all_platforms
from commands.sandbox import Answer, Hang, LoseReply
from storage.connection.programs import find_programs
from tests.operator.browsing import HTTP, KEY
from tests.sms.support import number
from tests.support.batches import WAITING, ripen
from tests.support.daemon import tocsin
from tests.support.database import connect

LIVE, STAGED = "https://app.example.org", "https://staging.example.org"
AN_HOUR_LATER = {"retry_base": 3600, "retry_cap": 3600}
PRODUCTION = {"app_url": LIVE} | dict.fromkeys(["push", "email", "sms", "webhooks"], AN_HOUR_LATER)
PRODUCTION["outbound"] = {"timeout": 600}  # What hangs is still in flight at the kill.
ONLY = ["*@ourco.example", number(1), "user:qa-*", "localhost"]
STAGING = {"environment": "staging", "app_url": STAGED, "outbound": {"only": ONLY}}
PEOPLE = {"customer": "customer@example.org", "qa-1": "qa@ourco.example"}
TO = {"to": list(PEOPLE), "customer": "customer", "tester": "qa-1"}
TO["cc"] = ["boss@example.org", "lead@ourco.example"]
KIND = """
[kinds.{name}]
post = {{ title = "{{{{ title }}}}" }}
[[kinds.{name}.in_app]]
users = "to"
title = "{{{{ title }}}}"
{waits}
[[kinds.{name}.email]]
user = "customer"
cc = "cc"
subject = "{{{{ title }}}}"
text = "Hello."
{waits}
[[kinds.{name}.email]]
user = "tester"
cc = "cc"
subject = "{{{{ title }}}}"
text = "Hello."
{waits}
[[kinds.{name}.sms]]
users = "to"
text = "{{{{ title }}}}"
{waits}
[[kinds.{name}.whatsapp]]
users = "to"
template = "HX0123456789abcdef0123456789abcdef"
{waits}
"""
CATALOG = KIND.format(name="now", waits="") + KIND.format(name="later", waits="delay = 3600")
UNSENT = """select count(*) from tocsin.delivery_status
    where event_id = $1 and status in ('pending', 'sending') and (attempts = 0 or status <> $2)"""


async def introduce(app, sandbox):
    """Returns every destination that is the tester's."""
    testers = {"qa@ourco.example", number(1), f"whatsapp:{number(1)}"}
    for index, (user, email) in enumerate(PEOPLE.items()):
        await app.call("set_user", user, {"email": email, "phone": number(index)})
        browser = sandbox.web_push.subscribe()
        await app.call("register_device", user, browser.to_json())
        tokens = {
            "android": sandbox.fcm.register(),
            "ios": sandbox.apns.register(),
            "expo": sandbox.expo.register(),
        }
        for platform, token in tokens.items():
            await app.call("register_device", user, {"platform": platform, "token": token})
        chats = {"slack": sandbox.slack_api.team.member(), "telegram": sandbox.telegram.chat()}
        for medium, chat in chats.items():
            await app.call("set_contact", user, medium, chat.address)
        await app.call("set_contact", user, "whatsapp", number(index))
    hook = sandbox.webhooks.endpoint("customer")
    await app.call("set_webhook", "customer", {"url": hook.url, "secret": hook.secret})
    await app.call("set_webhook", "room", {"url": sandbox.slack.room().url, "format": "slack"})
    return testers | {
        browser.endpoint,
        *tokens.values(),
        *(each.address for each in chats.values()),
    }


async def enqueue(app, title, kind="now", **options):
    return await app.call("enqueue", kind, TO | {"title": title}, **options)


async def leave_work(app, sandbox, daemons, stand_ins):
    """Production sends one event, and is killed with four more unfinished in every medium."""
    daemon = await daemons.start(PRODUCTION, catalog=CATALOG)
    await enqueue(app, "sent", dedup_key="sent")
    await app.delivered()
    await app.finished(await enqueue(app, "batched", "later"))
    await app.delivered()

    for each in stand_ins:
        each.inject(LoseReply() if each is sandbox.resend else Answer(503))
    await app.finished(queued := await enqueue(app, "queued"))
    await app.until(UNSENT, queued, "pending", equals=0)
    sandbox.clear_faults()

    for each in stand_ins:
        each.inject(Hang())
    await app.finished(await enqueue(app, "half-sent"))
    await app.until(
        "select count(distinct medium) from tocsin.delivery_status where status = 'sending'",
        equals=len(all_platforms()),
    )
    await app.execute(
        "select tocsin.enqueue('now', $1, run_at => now() + '1 day')",
        TO | {"title": "scheduled"},
    )
    await daemon.kill()


async def restore(source, target):
    programs = find_programs(None)
    dump = await trio.run_process([programs / "pg_dump", source], capture_stdout=True)
    psql = [programs / "psql", "--quiet", "--set=ON_ERROR_STOP=1", target]
    await trio.run_process(psql, stdin=dump.stdout, capture_stdout=True)


async def test_a_restored_dump_sends_only_where_it_is_allowed(
    app, sandbox, daemons, empty_database_url
):
    names = "web_push", "fcm", "apns", "expo", "resend", "twilio", "webhooks", "slack"
    stand_ins = [getattr(sandbox, name) for name in (*names, "slack_api", "telegram")]
    testers = await introduce(app, sandbox)
    await leave_work(app, sandbox, daemons, stand_ins)
    await restore(app.url, empty_database_url)
    daemons.settings["database_url"] = empty_database_url

    refused = await daemons.start(STAGING, catalog=CATALOG, wait=False)
    assert await refused.exit_code() == 1
    await refused.wait_for_log("(exited)")
    assert "looks like a copy" in str(refused.logs)
    assert "This is staging, not production" in (await refused.command("adopt")).stdout

    sandbox.clear_faults()
    async with connect(empty_database_url) as copy:
        awaited = "select count(*) from tocsin.deliveries where receipt_due_at is not null"
        assert (await app.value(awaited), await copy.value(awaited)) == (2, 0)
        assert await copy.value("select count(*) > 0 from tocsin.email_batches")
        assert await copy.value(WAITING)
        await copy.execute(
            """update tocsin.events set due_at = now(), run_at = now() where run_at is not null;
            update tocsin.deliveries set due_at = now() where status = 'pending'"""
        )
        before = {each: len(each.accepted) for each in stand_ins}
        replays = sandbox.resend.replays
        await daemons.start(STAGING, catalog=CATALOG)
        await copy.call("retract", "sent")  # Which deletes its messages in Slack and Telegram.
        await copy.call("set_account", "acme", "smtp", {"url": sandbox.smtp.url})
        await copy.send(
            "notify", {"workspace": "acme", "user": "qa-1", "title": "Hi", "email": True}
        )
        await copy.until(
            "select count(*) from tocsin.deliveries where revises is not null", equals=4
        )
        await ripen(copy)

        arrived = {each: each.accepted[before[each] :] for each in stand_ins}
        assert {each.address for some in arrived.values() for each in some} == testers
        assert sandbox.resend.replays == replays
        emails = arrived[sandbox.resend]
        assert sorted(each.subject for each in emails) == [
            "batched",
            "half-sent",
            "queued",
            "scheduled",
        ]
        assert {tuple(each.json["cc"]) for each in emails} == {("lead@ourco.example",)}
        stopped = await copy.tuples(
            """select distinct user_id, medium from tocsin.delivery_status
            where status = 'cancelled' and error = 'not_allowed_here'"""
        )
        customers = {(None if each == "webhook" else "customer", each) for each in all_platforms()}
        assert set(stopped) == {*customers, ("qa-1", "email")}  # That one by a tenant's account.
        assert sandbox.smtp.request_count == 0
        assert await copy.value("select count(*) from tocsin.inbox where user_id = 'customer'") == 4
        reasons = await copy.column("select distinct reason from tocsin.skips order by 1")
        assert reasons == ["copy_not_allowed_here", "not_allowed_here"]


async def test_every_report_says_that_it_is_not_production(app, sandbox, daemons):
    await introduce(app, sandbox)
    ours = sandbox.webhooks.endpoint("ours", host="localhost")
    await app.call("set_webhook", "ours", {"url": ours.url, "secret": ours.secret})
    daemon = await daemons.start(STAGING | HTTP, catalog=CATALOG)
    event = await enqueue(app, "Hi")
    await app.delivered()
    assert len(sandbox.webhooks.accepted) == 1

    warning, why = "This is staging, not production.", "outbound.only does not allow its"
    assert warning in (await daemon.command("status")).stdout
    await app.call("set_account", "acme", "smtp", {"url": sandbox.smtp.url})
    doctor = (await daemon.command("doctor", check=False)).stdout
    assert warning in doctor
    assert "outbound.only keeps 1 account from being used or tried" in doctor
    assert ("delete_account" in doctor, sandbox.smtp.request_count) == (False, 0)
    assert why in (await daemon.command("explain", event)).stdout
    async with httpx.AsyncClient(auth=("anyone", KEY), trust_env=False) as browser:
        for query in "", "?view=deliveries", "?view=kinds", f"?event={event}":
            page = (await browser.get(f"{daemon.url}/console{query}")).text
            assert warning in page
        assert why in page

    for kind in "now", "later":
        payload = json.dumps(TO | {"title": "Hi"})
        found = json.loads(
            (await daemon.command("send", kind, payload, "--dry-run", "--json")).stdout
        )
        fenced = [each for each in found["prospects"] if each["reason"] == "not_allowed_here"]
        assert {(each["user_id"], each["medium"]) for each in fenced} == {
            (None, "webhook"),
            *(
                ("customer", medium)
                for medium in ("push", "email", "sms", "slack", "telegram", "whatsapp")
            ),
        }
        assert found["webhooks"] == ["ours"]


async def test_production_adopts_a_database_only_when_told_to_send(app, daemons):
    async def command(settings, *args):
        return await tocsin(*args, "--config", daemons.configure(settings), check=False)

    await (await daemons.start()).stop()  # It has no app_url, so the next one's is taken.
    daemon = await daemons.start({"app_url": f"{LIVE}/"})
    await app.execute("select tocsin.enqueue('reminder', '{}', run_at => now() + '1 day')")
    assert "already belongs" in (await command({"app_url": LIVE}, "adopt")).stdout
    assert "a daemon is running" in (await command(STAGING, "adopt")).stderr
    await daemon.stop()

    moved = {"app_url": STAGED}
    for settings in moved, {}:
        done = await command(settings, "run")
        assert (done.returncode, "looks like a copy" in done.stderr) == (1, True)
    done = await command(moved, "adopt")
    assert (done.returncode, "Waiting: 1 event." in done.stdout) == (1, True)
    assert "looks like a copy" in (await command(moved, "doctor")).stdout
    assert (await command(moved, "adopt", "--send")).returncode == 0
    await daemons.start(moved)
