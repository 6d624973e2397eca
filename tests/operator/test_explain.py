"""`tocsin explain`, on what a real daemon has done."""

import json
import re
from datetime import UTC, datetime, timedelta

from actors.reports.reasons import ATTEMPTS, REASONS
from actors.rules.policy.gate import Reason
from commands.sandbox import Answer
from tests.support.daemon import ROOT, tocsin

CATALOG = """
[[kinds.invite.email]]
address = "to"
subject = "Join us"
text = "Please."
"""


def message(message_id="m1", text="hello"):
    return {"channel": "general", "message_id": message_id, "sender": "ana", "text": text}


async def explained(config, *args):
    return json.loads((await tocsin("explain", "--config", config, "--json", *args)).stdout)


def reasons(report):
    return {each["user_id"]: each["reason"] for each in report["recipients"]}


def quiet_now():
    now = datetime.now(UTC)
    start, end = (f"{now + timedelta(hours=hours):%H:%M}" for hours in (-1, 2))
    return {"quiet_hours": {"start": start, "end": end, "mode": "hold"}}


def test_every_reason_that_can_be_recorded_has_words():
    sources = [*(ROOT / "actors").rglob("*.py")]
    pattern = r'Verdict\.(?:CANCELLED|DEFERRED), "(\w+)"'
    named = {name for path in sources for name in re.findall(pattern, path.read_text())}
    for path in "delivery/deliveries.sql", "schema/40_private_views.sql":
        named |= set(re.findall(r"then '(\w+)'\n", (ROOT / "storage" / path).read_text()))
    assert {"expired", "device_removed", "webhook_disabled", "provider_paused"} <= named
    assert named | set(Reason) <= REASONS.keys()


async def test_an_event_shows_each_outcome_and_attempt(app, sandbox, daemons):
    await app.channel("general", ["ana", "bo", "cy", "di"])
    await app.call("set_member", "general", "di", {"is_muted": True})
    await app.call("register_device", "bo", sandbox.web_push.subscribe().to_json())
    hook = sandbox.webhooks.endpoint()
    await app.call(
        "set_webhook", "audit", {"channel": "general", "url": hook.url, "secret": hook.secret}
    )
    sandbox.web_push.inject(Answer(503, {"reason": "come back later"}), times=1)
    daemon = await daemons.start()
    event = (await app.send("channel_message", message()))["id"]
    await app.delivered()

    report = await explained(daemon.config, event)

    assert reasons(report) == {"ana": "self", "bo": None, "cy": None, "di": "muted"}
    _, bo, cy, _ = report["recipients"]
    assert [(each["medium"], each["reason"]) for each in cy["stopped"]] == [("push", "no_device")]
    [push] = bo["deliveries"]
    assert [each["outcome"] for each in push["attempt_log"]] == ["retry", "sent"]
    assert [(each["webhook_id"], each["status"]) for each in report["webhooks"]] == [
        ("audit", "sent")
    ]
    assert await explained(daemon.config, "message:m1") == report
    assert (await explained(daemon.config, "--since", "1h"))["recipients"] == report["recipients"]
    text = (await daemon.command("explain", event)).stdout
    for words in "come back later", REASONS["muted"], ATTEMPTS["sent"], "webhook to audit: sent":
        assert words in text


async def test_it_says_why_a_user_was_never_in_the_audience(app, daemons):
    await app.channel("general", ["ana", "bo"])
    await app.call("set_user", "out", {})
    daemon = await daemons.start()
    chat = (await app.send("channel_message", message()))["id"]
    await app.call("set_member", "general", "late")
    other = (await app.send("notify", {"user": "ana", "title": "Hi"}))["id"]
    broken = (await app.send("no.such.kind", {"user_id": "bo"}))["id"]
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    later = await app.call("enqueue", "notify", {"users": ["bo"], "title": "Hi"}, run_at=tomorrow)
    await daemon.command("drain")
    waiting = await app.call("enqueue", "channel_message", message("m2"))

    for event, user, reason in [
        (chat, "ghost", "unknown_user"),
        (chat, "out", "not_member"),
        (chat, "late", "joined_later"),
        (other, "bo", "not_in_audience"),
        (broken, "bo", "event_failed"),
        (later, "bo", "scheduled"),
        (waiting, "bo", "pending"),
    ]:
        assert reasons(await explained(daemon.config, event, "--user", user)) == {user: reason}
    unfinished = (await explained(daemon.config, "--user", "bo"))["user"]["unfinished_events"]
    assert [each["id"] for each in unfinished] == [waiting, later, broken]


async def test_a_held_push_shows_as_held_and_then_in_its_summary(app, sandbox, daemons):
    await app.channel("general", ["ana", "bo"])
    await app.call("set_user", "bo", {"timezone": "UTC"})
    await app.call("set_preferences", "bo", quiet_now())
    await app.call("register_device", "bo", sandbox.web_push.subscribe().to_json())
    daemon = await daemons.start()
    for message_id in "m1", "m2":
        await app.send("channel_message", message(message_id))

    text = (await daemon.command("explain", "--user", "bo")).stdout
    assert text.count("held for their quiet hours") == 2
    assert "quiet hours hold push and email" in text

    await app.call("set_preferences", "bo", {"quiet_hours": None})
    await sandbox.web_push.wait_for(1)
    await app.delivered()
    [first] = (await explained(daemon.config, "message:m1", "--user", "bo"))["recipients"]
    assert first["held"] == []
    assert first["deliveries"][0]["explanation"].endswith("in a summary of 2 items: sent")


async def test_mail_to_an_address_is_a_recipient_and_shows_for_its_owner(app, daemons):
    await app.call("set_user", "bo", {"email": "Bo@Example.org"})
    daemon = await daemons.start(catalog=CATALOG)
    await app.send("invite", {"to": "bo@example.org"})
    await app.send("invite", {"to": "nonsense"})
    await app.delivered()

    bad, good = (await explained(daemon.config))["recipients"]
    assert (bad["user_id"], bad["reason"]) == (None, "invalid_address")
    assert (good["address"], good["reason"]) == ("bo@example.org", None)
    about_bo = await explained(daemon.config, "--user", "bo")
    assert about_bo["user"]["mail_to_address"] == good["deliveries"]


async def test_tombstones_hide_what_the_daemon_has_yet_to_erase(app, sandbox, daemons):
    await app.channel("general", ["ana", "bo", "cy", "di"])
    await app.call("set_member", "general", "di", {"level": "none"})
    await app.call("register_device", "bo", sandbox.web_push.subscribe().to_json())
    daemon = await daemons.start()
    event = (await app.send("channel_message", message()))["id"]
    await daemon.stop()

    for user in "bo", "di":
        await app.call("delete_user", user)
    report = await explained(daemon.config, event)
    assert reasons(report) == {"ana": "self", "cy": None}
    assert [each["count"] for each in report["outcomes"]] == [1, 1, 1]
    assert (await explained(daemon.config, "--user", "di"))["recipients"] == []

    await app.call("retract", "message:m1")
    assert reasons(await explained(daemon.config, event, "--user", "cy")) == {"cy": "retracted"}


async def test_a_large_event_is_counted_in_full_and_listed_in_part(app, daemons):
    await app.execute("select tocsin.set_user('u' || n, '{}') from generate_series(100, 399) n")
    daemon = await daemons.start()
    event = (await app.send("notify", {"group": "everyone", "title": "Hi"}))["id"]

    text = (await daemon.command("explain", event, "--limit", 3)).stdout

    assert re.search(r"inbox +notified +300", text)
    assert re.findall(r"u\d+", text) == ["u100", "u101", "u102"]
    assert "Only the first 3" in text
    assert len((await explained(daemon.config, event))["recipients"]) == 300


async def test_users_text_cannot_drive_the_terminal(app, daemons):
    evil = "x\x1b]0;title\x07\r\n\u202e"
    await app.call("set_user", evil, {"name": evil, "email": evil, "timezone": evil})
    await app.call("set_member", evil, evil, {"level": "none"})
    daemon = await daemons.start()
    await app.send("notify", {"user": evil, "title": "Hi"})
    await app.send(evil, {"user": evil})

    for args in ["explain"], ["explain", "--user", evil], ["retry", "--dry-run"]:
        text = (await daemon.command(*args)).stdout
        assert r"x\x1b]0;title" in text
        assert all(line.isprintable() for line in text.split("\n"))


async def test_an_unknown_event_or_an_empty_argument_is_an_error(daemons):
    config = daemons.configure()
    for args, code, words in [
        (["7"], 1, "there is no event 7"),
        (["9" * 5000], 1, "there is no event 999"),
        (["--user", ""], 2, "it is empty"),
        (["--user", "\udcff"], 2, "not valid UTF-8"),
    ]:
        done = await tocsin("explain", "--config", config, *args, check=False)
        assert (done.returncode, words in done.stderr) == (code, True), done.stderr
