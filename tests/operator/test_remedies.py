"""Each remedy is run as it is shown, and puts its trouble right."""

import html
import re
import shlex

import pytest

from commands.sandbox import Answer, Error
from tests.operator.test_agreement import ask, shown
from tests.operator.test_http import HTTP
from tests.operator.test_outages import CATALOG, GUESTS
from tests.operator.test_troubles import HEARD_PAUSED
from tests.support.batches import person
from tests.support.daemon import merged

ONCE = merged(HTTP, {medium: {"max_attempts": 1} for medium in ("push", "email")})
SENT = "select count(*) from tocsin.deliveries where status = 'sent'"


async def take(app, daemon, remedy):
    """Returns what the last command printed."""
    if remedy.startswith("select "):
        return await app.execute(remedy)
    for command in remedy.split(" && "):
        program, *words = shlex.split(command)
        assert program == "tocsin"
        done = await daemon.command(*words, check=words != ["doctor"])
    return done.stdout


async def troubles(daemon):
    return (await daemon.status())["verdict"]["troubles"]


async def trouble(daemon, words):
    [found] = [each for each in await troubles(daemon) if words in each["summary"]]
    return found


async def commands_on(daemon, query):
    return re.findall('class="command">(.*?)</code>', html.unescape(await shown(daemon, query)))


async def test_each_way_of_retrying_sends_again_what_gave_up(app, sandbox, daemons, database):
    await person(app, "ana", sandbox)
    daemon = await daemons.start(ONCE)
    sandbox.web_push.inject(Answer(503))
    notice = {"user": "ana", "title": "Hi", "workspace": "o'neil & co"}
    events = [(await app.send("notify", notice))["id"] for _ in range(3)]
    events += [(await app.send("notify", notice | {"workspace": each}))["id"] for each in "ab"]
    await app.delivered()
    of_outage = (await trouble(daemon, "web has been failing"))["remedy"]
    sandbox.clear_faults()

    of_event = (await ask(database, event=str(events[0])))["events"][0]["remedy"]
    [who] = (await ask(database, event=str(events[1])))["recipients"]
    filters = "&kind=notify&reason=503&since=2020-01-01 08:00&workspace=o'neil %26 co"
    [of_list] = await commands_on(daemon, f"?view=deliveries&status=failed{filters}")
    steps = (of_event, 1), (who["deliveries"][0]["remedy"], 2), (of_list, 3), (of_outage, 5)
    for remedy, sent in steps:
        await take(app, daemon, remedy)
        await app.delivered()
        assert await app.value(SENT) == sent
    assert await troubles(daemon) == []


async def test_no_retry_is_advised_that_would_queue_nothing(app, sandbox, daemons):
    await person(app, "ana", sandbox)
    await app.call("set_account", "acme", "smtp", {"url": sandbox.smtp.url})
    daemon = await daemons.start(ONCE, catalog=CATALOG)
    sandbox.web_push.inject(Answer(503))
    sandbox.smtp.inject(Error("no_such_user"), times=1)
    events = [
        await app.send("notify", {"user": "ana", "title": "Hi"}),
        await app.send("news", {"to": "gone@example.org", "workspace": "acme"}),
        await app.send("no.such.kind", {}),
    ]
    await app.delivered()
    await app.execute("delete from tocsin.devices")

    assert [each["remedy"] for each in await troubles(daemon)] == [None, None]
    pages = [f"?event={each['id']}" for each in events]
    pages += [f"?view={view}&status=failed" for view in ("events", "deliveries")]
    [restore] = {each for page in pages for each in await commands_on(daemon, page)}

    await take(app, daemon, restore)
    await take(app, daemon, (await trouble(daemon, "2 sends failed"))["remedy"])
    await app.until(SENT, equals=1)


@pytest.mark.parametrize("provider", ["web", "twilio"])
async def test_addresses_that_were_wrongly_called_dead_get_their_sends(
    app, sandbox, daemons, provider
):
    daemon = await daemons.start({"sms": {"twilio": {"rate": 100}}}, catalog=CATALOG)
    if provider == "web":
        for _ in range(10):
            await app.call("register_device", "ana", sandbox.web_push.subscribe().to_json())
        sandbox.web_push.inject(Answer(410))
        await app.send("notify", {"user": "ana", "title": "Hi"})
    else:
        sandbox.twilio.inject(Answer(400, {"code": 21211, "message": "Invalid number"}))
        await app.send("code", {"to": [f"+1415555013{digit}" for digit in range(10)]})
    await app.delivered()
    sandbox.clear_faults()

    await take(app, daemon, (await trouble(daemon, "calls most addresses dead"))["remedy"])

    await app.until(SENT, equals=10)


async def test_a_push_that_a_setting_stopped_is_sent_by_the_advice(app, sandbox, daemons):
    for platform, stand_in, error in (
        ("ios", sandbox.apns, "Forbidden"),
        ("android", sandbox.fcm, "THIRD_PARTY_AUTH_ERROR"),
    ):
        device = {"platform": platform, "token": stand_in.register()}
        await app.call("register_device", "ana", device)
        stand_in.inject(Error(error), times=1)
    daemon = await daemons.start()
    await app.send("notify", {"user": "ana", "title": "Hi"})
    await app.delivered()

    for sent, provider in enumerate(["apns", "fcm"], 1):
        detail = (await trouble(daemon, f"{provider} refuses some sends"))["detail"]
        await take(app, daemon, *re.findall("`(tocsin .*?)`", detail))
        await app.until(SENT, equals=sent)


async def test_mail_that_a_workspaces_account_holds_goes_by_the_operators(app, sandbox, daemons):
    for workspace in "o'neil & co", *"bcdefg":
        await app.call("set_account", workspace, "smtp", {"url": "mail.example.org"})
        to = GUESTS[: 1 if len(workspace) == 1 else 2]
        await app.call("enqueue", "news", {"to": to, "workspace": workspace})
    daemon = await daemons.start(catalog=CATALOG)
    await app.until("select count(*) from tocsin.accounts where state = 'paused'", equals=7)
    await app.until("select count(error) from tocsin.deliveries", equals=8)

    worst, *_, rest = found = await troubles(daemon)
    assert (len(found), rest["summary"]) == (6, "Other workspaces' accounts hold 2 more sends.")
    assert worst["summary"].endswith("o'neil & co is paused, and holds 2 email sends.")
    await take(app, daemon, worst["remedy"])

    await app.until(SENT, equals=2, patience=90)


async def test_reload_and_resume_end_their_troubles(app, daemons):
    await daemons.start(catalog=CATALOG)
    daemon = await daemons.start(catalog="")
    file = daemon.config.with_name("catalog.toml")
    file.write_text("[kinds")
    await daemon.command("reload", check=False)
    await daemon.ask("drain")
    file.write_text(CATALOG)

    found = {each["summary"]: each["remedy"] for each in await troubles(daemon)}
    assert found.keys() == {
        "The last reload was refused.",
        "This daemon is drained.",
        "The daemons have different catalogs.",
    }
    for remedy in set(found.values()):
        await take(app, daemon, remedy)

    assert await troubles(daemon) == []


async def test_doctor_names_the_cause_where_it_is_advised(app, sandbox, daemons, database):
    sandbox.resend.inject(Error("invalid_api_key"))
    await app.call("set_user", "ana", {"phone": "+14155550131"})
    catalog = CATALOG.replace('phone = "to"', 'user = "to"')
    daemon = await daemons.start({"sms": {"twilio": None}}, catalog=catalog)
    await app.send("news", {"to": GUESTS[0]})
    await app.send("code", {"to": "ana"})
    await app.until(HEARD_PAUSED)

    [who] = (await ask(database, user="ana"))["recipients"]
    assert who["remedy"] == (await trouble(daemon, "resend has refused"))["remedy"]
    said = await take(app, daemon, who["remedy"])

    assert re.search("FAIL.*API key is invalid", said)
    assert "sms.twilio" in said


async def test_an_address_of_any_medium_is_restored_as_advised(app, sandbox, daemons, database):
    await app.call("set_user", "ana", {"phone": "+1 (415) 555-0131"})
    await app.call("set_contact", "ana", "slack", sandbox.slack_api.team.member().address)
    await app.call("set_contact", "ana", "telegram", sandbox.telegram.chat().address)
    sandbox.twilio.inject(Answer(400, {"code": 21211, "message": "Invalid number"}))
    sandbox.slack_api.inject(Answer(200, {"ok": False, "error": "user_not_found"}))
    sandbox.telegram.inject(Answer(400, {"ok": False, "description": "chat not found"}))
    daemon = await daemons.start(catalog=CATALOG.replace('phone = "to"', 'user = "to"'))
    await app.send("code", {"to": "ana"})
    await app.send("notify", {"user": "ana", "title": "Hi"})
    await app.until("select count(*) from tocsin.suppressions", equals=3)
    sandbox.clear_faults()

    for who in (await ask(database, user="ana"))["recipients"]:
        for send in who["deliveries"]:
            await take(app, daemon, send["remedy"])
    await take(app, daemon, (await trouble(daemon, "3 sends failed"))["remedy"])

    await app.until(SENT, equals=3)
