"""An exception in Tocsin is named as its own fault, and costs no message."""

import re

import pytest
import pytest_trio
from playwright.sync_api import expect

from tests.operator.browsing import HTTP, browse, rows
from tests.sms.support import number
from tests.support.broken_daemon import BROKEN
from tests.support.daemon import merged, tocsin

RESET = """
[kinds.reset]
critical = true
sensitive = true
[[kinds.reset.email]]
user = "user"
subject = "Reset your password"
text = "Your code is {{ code }}"
"""
NEWS = """
[kinds.news]
post = { title = "{{ title }}" }
in_app = [{ user = "user", title = "{{ title }}" }]
email = [{ user = "user", subject = "News", text = "{{ title }}" }]
sms = [{ user = "user", text = "{{ title }}" }]
"""
FAULTY = """select count(*) from tocsin.delivery_status
    where status = 'pending' and error like 'internal_error: TypeError in actors.%'"""
SENT = "select count(*) from tocsin.delivery_status where status = 'sent'"
RIPEN = "update tocsin.batches set ready_at = now(), due_at = now() where due_at is not null"
IN_LAYOUT = r"TypeError in actors\.media\.email\.content\.layout\._inlined, line \d+"


@pytest_trio.trio_fixture
def daemons(daemons):
    daemons.expects_faults = True
    return daemons


async def test_a_password_reset_waits_for_a_mended_daemon(app, sandbox, daemons, tmp_path):
    await app.call("set_user", "ana", {"email": "ana@example.org"})
    settings = merged(HTTP, {"email": {"max_attempts": 1}})
    broken = await daemons.start(settings, catalog=RESET, program=BROKEN)
    await app.send("reset", {"user": "ana", "code": "xyzzy"})
    await app.until(FAULTY, equals=1)

    verdict = (await broken.status())["verdict"]
    assert verdict["state"] == "failing"
    assert re.fullmatch(f"A fault in Tocsin holds 1 email send: {IN_LAYOUT}.", verdict["summary"])
    said = (await broken.command("explain", "--user", "ana")).stdout
    assert re.search(f"waits, because of a fault in Tocsin: {IN_LAYOUT}", said)
    assert "unknown" not in said

    def visit(page, url):
        page.goto(url)
        expect(page.get_by_role("heading", level=1)).to_have_text(verdict["summary"])
        page.get_by_role("link", name="List them").click()
        expect(rows(page)).to_contain_text([re.compile(IN_LAYOUT)])

    await browse(broken, tmp_path, visit)
    await broken.stop()
    assert len(broken.logged("internal error")) == 1
    assert "xyzzy" not in str(broken.logs)

    mended = await daemons.start(settings, catalog=RESET)
    await app.delivered()
    assert ["xyzzy" in email.text for email in sandbox.resend.accepted] == [True]
    assert await app.column("select attempts from tocsin.delivery_status") == [1]
    assert (await mended.status())["verdict"]["summary"] == "All is well."


async def everywhere(app, sandbox):
    """Makes a user with every medium and two webhooks, and returns the stand-ins."""
    await app.call("set_user", "ana", {"email": "ana@example.org", "phone": number(1)})
    await app.call("register_device", "ana", sandbox.web_push.subscribe().to_json())
    for platform, each in ("ios", sandbox.apns), ("android", sandbox.fcm), ("expo", sandbox.expo):
        await app.call("register_device", "ana", {"platform": platform, "token": each.register()})
    hook = sandbox.webhooks.endpoint()
    await app.call("set_webhook", "hook", {"url": hook.url, "secret": hook.secret})
    room = {"url": sandbox.discord.room().url, "format": "discord", "kinds": ["news"]}
    await app.call("set_webhook", "room", room)
    pushes = sandbox.web_push, sandbox.apns, sandbox.fcm, sandbox.expo
    return *pushes, sandbox.resend, sandbox.twilio, sandbox.webhooks, sandbox.discord


async def test_a_poison_message_holds_up_no_other_by_any_medium(app, sandbox, daemons):
    stand_ins = await everywhere(app, sandbox)
    for title in "Fine", "A poison", "Fine too":
        await app.call("enqueue", "news", {"user": "ana", "title": title})
    broken = await daemons.start(catalog=NEWS, program=BROKEN, env={"BROKEN_BY": "poison"})

    await app.until(SENT, equals=2 * len(stand_ins))
    await app.until(FAULTY, equals=len(stand_ins))
    assert [len(each.accepted) for each in stand_ins] == [2] * len(stand_ins)
    faults = (await broken.status())["faults"]
    queues = {"web", "ios", "android", "expo", "email", "sms", "webhook"}
    assert {each["queue"] for each in faults} == queues

    await broken.stop()
    await daemons.start(catalog=NEWS)
    await app.delivered()
    assert [len(each.accepted) for each in stand_ins] == [3] * len(stand_ins)
    assert await app.column("select distinct attempts from tocsin.delivery_status") == [1]


async def test_so_it_is_for_a_fault_in_checking_encrypting_or_encoding(app, sandbox, daemons):
    await app.call("set_user", "ana", {"email": "ana@example.org"})
    await app.call("register_device", "ana", sandbox.web_push.subscribe().to_json())
    by_smtp = {"email": {"resend": None, "smtp": {"url": sandbox.smtp.url}}}
    for done, (parts, faulty) in enumerate([("encrypting mime", 2), ("checking", 1)]):
        for title in "Fine", f"poison {done}", "Fine too":
            await app.call("enqueue", "notify", {"user": "ana", "title": title, "email": True})
        env = {"BROKEN_BY": f"poison {done}", "BROKEN_PARTS": parts}
        broken = await daemons.start(by_smtp, program=BROKEN, env=env)
        await app.until(SENT, equals=6 * (done + 1) - faulty)
        await app.until(FAULTY, equals=faulty)
        await broken.stop()
    assert (len(sandbox.smtp.accepted), len(sandbox.web_push.accepted)) == (5, 6)


async def test_a_fault_after_a_text_has_left_does_not_repeat_it_without_end(app, sandbox, daemons):
    await app.call("set_user", "ana", {"phone": number(1)})
    await daemons.start(program=BROKEN, env={"BROKEN_PARTS": "reading"})
    await app.send("notify", {"user": "ana", "title": "Hi", "sms": True})
    await app.delivered()

    assert len(sandbox.twilio.accepted) == 2
    errors = await app.column("select error from tocsin.delivery_attempts order by at")
    assert errors[0].startswith(
        "internal_error: TypeError in actors.media.sms.providers.twilio._post"
    )
    assert errors[-1].endswith("(it may have arrived)")


@pytest.mark.parametrize("part", ["fanout", "labelling"])
async def test_an_event_that_meets_a_fault_keeps_its_secret_for_a_mended_daemon(
    app, sandbox, daemons, part
):
    await app.call("set_user", "ana", {"email": "ana@example.org"})
    env = {"BROKEN_BY": "xyzzy", "BROKEN_PARTS": part}
    settings = {"sweeper": {"max_attempts": 1}}
    broken = await daemons.start(settings, catalog=RESET, program=BROKEN, env=env)
    event = await app.send("reset", {"user": "ana", "code": "xyzzy"})
    await app.send("reset", {"user": "ana", "code": "plugh"})
    await app.until("select count(*) from tocsin.events where payload = '{}'", equals=1)

    summary = (await broken.status())["verdict"]["summary"]
    assert summary.startswith("A fault in Tocsin holds 1 event: TypeError in actors.")
    assert "a fault in Tocsin: TypeError" in (await broken.command("explain", event["id"])).stdout

    await broken.stop()
    await daemons.start(catalog=RESET)
    await app.until(SENT, equals=2)
    assert "xyzzy" in sandbox.resend.accepted[-1].text
    await app.until("select count(*) from tocsin.events where payload = '{}'", equals=2)


async def test_a_batch_that_meets_a_fault_steps_aside(app, sandbox, daemons):
    catalog = RESET.replace("sensitive = true", "") + "batch = { window = 3600 }"
    env = {"BROKEN_BY": "poison", "BROKEN_PARTS": "releasing"}
    broken = await daemons.start(catalog=catalog, program=BROKEN, env=env)
    for user in "ana", "poison", "zed":
        await app.call("set_user", user, {"email": f"{user}@example.org"})
        await app.send("reset", {"user": user, "code": 1})
    await app.execute(RIPEN)
    await app.until(SENT, equals=2)

    summary = (await broken.status())["verdict"]["summary"]
    assert summary.startswith("A fault in Tocsin holds 1 batch: TypeError in actors.releaser.")
    said = (await broken.command("explain", "--user", "poison")).stdout
    assert "because of a fault in Tocsin: TypeError" in said

    await broken.stop()
    mended = await daemons.start(catalog=catalog)
    await app.execute(RIPEN)
    await app.until(SENT, equals=3)
    assert (await mended.status())["verdict"]["summary"] == "All is well."


async def test_a_row_that_meets_a_fault_loses_its_retracted_event_all_the_same(app, daemons):
    catalog = """[[kinds.like.in_app]]
        user = "user"
        batch = {}
        title = "{{ batch.events | join(', ', attribute='by') }}"
    """
    sound = await daemons.start(catalog=catalog)
    for user in "ana", "poison", "zed":
        await app.call("set_user", user, {})
        for by in "Rude", "Bo", "Cy":
            await app.send("like", {"user": user, "by": by}, dedup_key=f"{user} {by}")
    await sound.stop()
    for user in "ana", "poison", "zed":
        await app.call("retract", f"{user} Rude")

    env = {"BROKEN_BY": "poison", "BROKEN_PARTS": "wording"}
    broken = await daemons.start(catalog=catalog, program=BROKEN, env=env)
    await app.until("select count(*) from tocsin.inbox where count = 2", equals=3)

    titles = await app.column("select title from tocsin.inbox order by user_id")
    assert titles == ["Bo, Cy", "Cy …and 1 more", "Bo, Cy"]
    assert len(broken.logged("internal error")) == 1


async def test_doctor_composes_a_message_for_each_medium(sandbox, daemons):
    config = daemons.configure(
        catalog=RESET.replace("true\n[[", 'true\nsample = {user = "a", code = 1}\n[[')
    )
    sound = (await tocsin("doctor", "--config", config)).stdout
    assert re.findall(r"(?m)^ok +(\w+) +composed", sound) == ["push", "email", "sms", "webhooks"]
    assert "composed a push for web, android, ios and expo" in sound

    done = await tocsin("doctor", "--config", config, program=BROKEN, check=False)
    assert (done.returncode, done.stderr) == (1, "")
    failures = re.findall(r"(?m)^FAIL +(\w+) .*a fault in Tocsin: TypeError in actors", done.stdout)
    assert failures == ["catalog", "push", "email", "sms", "webhooks"]
    assert {len(each.accepted) for each in sandbox.stand_ins} == {0}
