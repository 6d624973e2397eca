"""During trouble, the console, `status`, `explain` and the metrics tell one story."""

import re
import shlex

import pytest
import trio
from playwright.sync_api import expect

from commands.sandbox import Answer, Delay, Error, Hang
from tests.operator.browsing import HTTP, PHONE, browse, rows, search
from tests.operator.test_http import HTTP as SCRAPED
from tests.operator.test_http import scrape
from tests.support.batches import person
from tests.support.daemon import merged

RETRY_MUCH_LATER = {"retry_base": 3000, "retry_cap": 3000}
FAILED_ONCE = "select count(*) from tocsin.deliveries where status = 'pending' and attempts > 0"
HEARD_PAUSED = "select bool_or(providers -> 'resend' ->> 'state' = 'paused') from tocsin.daemons"


async def test_an_outage_of_every_provider_is_one_verdict(app, sandbox, daemons, tmp_path):
    for name in "ana", "bo", "cy":
        await person(app, name, sandbox)
    await app.call("register_device", "ana", {"platform": "ios", "token": sandbox.apns.register()})
    for stand_in in sandbox.web_push, sandbox.apns, sandbox.resend:
        stand_in.inject(Answer(503, {"message": "down for repairs"}))
    patient = {"push": RETRY_MUCH_LATER, "email": RETRY_MUCH_LATER}
    daemon = await daemons.start(merged(HTTP, patient))
    notice = {"users": ["ana", "bo", "cy"], "title": "Hi", "email": True}
    for failed in 7, 14:
        await app.send("notify", notice)
        await app.until(FAILED_ONCE, equals=failed)
    await app.execute("select tocsin.enqueue('notify', $1, run_at => now() + '9 days')", notice)

    status = await daemon.status()
    summary = "14 sends are stuck: web, apns and resend are failing."
    assert (status["verdict"]["state"], status["verdict"]["summary"]) == ("failing", summary)
    assert re.search(
        "failed since 2.*503.*down for repairs", status["providers"]["apns"]["warning"]
    )
    assert status["providers"]["fcm"]["warning"] is None
    queues = {name: (q["retrying"], q["scheduled"]) for name, q in status["backlog"].items()}
    assert (queues["web"], queues["events"]) == ((6, 0), (0, 1))
    assert summary in (await daemon.command("status")).stdout

    def visit(page, url):
        page.goto(url)
        expect(page.get_by_role("heading", level=1)).to_have_text(summary)
        expect(page.locator(".verdict")).to_contain_text("tocsin retry --medium ios --since 1d")
        resend = page.get_by_role("row", name="resend")
        expect(resend).to_contain_text(re.compile("Since 2.*down for repairs.*failing", re.S))
        page.locator(".figures div", has_text="being retried").get_by_role("link").click()
        expect(rows(page)).to_have_count(14)
        page.set_viewport_size(PHONE)
        for part in ".badge", ".cause":
            box = rows(page).first.locator(part).bounding_box()
            assert 0 <= box["x"] < box["x"] + box["width"] <= PHONE["width"]
        expect(rows(page).first).to_contain_text(
            re.compile(r"retrying\s+\w+\s+email.*again.*503", re.S)
        )

    await browse(daemon, tmp_path, visit)


async def test_a_failing_provider_is_a_metric_until_it_takes_a_send(app, sandbox, daemons):
    await person(app, "ana", sandbox)
    sandbox.web_push.inject(Answer(503))
    daemon = await daemons.start(merged(SCRAPED, {"push": {"max_attempts": 1000}}))
    await app.send("notify", {"user": "ana", "title": "Hi"})
    await app.until("select attempts > 2 from tocsin.deliveries")
    names = ("tocsin_provider_failing", "web"), ("tocsin_backlog_retrying", "web")
    names += ("tocsin_verdict", "failing"), ("tocsin_provider_warning", "web")
    _, values = await scrape(daemon)
    assert [values[name] for name in names] == [1, 1, 1, 0]

    sandbox.web_push.clear_faults()
    await app.delivered()
    _, values = await scrape(daemon)
    assert [values[name] for name in names] == [0, 0, 0, 0]
    assert (await daemon.status())["verdict"]["summary"] == "All is well."


async def test_a_refused_key_is_told_in_the_providers_words_by_every_daemon(
    app, sandbox, daemons, tmp_path
):
    await person(app, "ana")
    sandbox.resend.inject(Error("invalid_api_key"))
    sender = await daemons.start()
    await app.send("notify", {"user": "ana", "title": "Hi", "email": True})
    await app.until(HEARD_PAUSED)
    said = (await sender.command("explain", "--user", "ana")).stdout
    assert re.search("waits, because resend is paused.*API key is invalid.*api_key", said)
    other = await daemons.start(HTTP, catalog="[categories.likes]")
    await other.ask("drain")
    await app.until("select count(*) from tocsin.daemons where state = 'running'", equals=1)

    def visit(page, url):
        page.goto(url)
        verdict = page.locator(".verdict")
        expect(verdict.get_by_role("heading")).to_have_text("1 send is stuck: resend is paused.")
        for words in "API key is invalid", "Check email.resend.api_key", "tocsin resume":
            expect(verdict).to_contain_text(words)
        expect(page.locator(".numbers tr", has_text="resend").locator(".badge")).to_have_text(
            "paused"
        )
        expect(page.locator(".daemons tr:has(td)")).to_have_count(2)
        expect(page.locator(".daemons tr", has_text=f"pid {sender.process.pid}")).to_contain_text(
            "another catalog"
        )
        search(page, "ana")
        expect(page.locator("li.stuck")).to_contain_text("waits, because resend is paused")
        expect(page.locator("main")).not_to_contain_text("due at")

    await browse(other, tmp_path, visit)


@pytest.mark.parametrize("refused", ["key", "sender"])
async def test_a_probe_under_way_does_not_hide_why_a_send_waits(app, sandbox, daemons, refused):
    await person(app, "ana")
    if refused == "sender":
        await app.call("set_workspace", "acme", {"email_from": "hi@unverified.example"})
    sandbox.resend.inject(Error("invalid_api_key") if refused == "key" else Delay(0), times=1)
    probe = Hang()
    sandbox.resend.inject(probe)
    daemon = await daemons.start({"outbound": {"timeout": 600}})  # However slowly `explain` starts.
    await app.send("notify", {"user": "ana", "title": "Hi", "email": True, "workspace": "acme"})
    await probe.wait_for()
    if refused == "key":
        await app.until(HEARD_PAUSED)

    said = (await daemon.command("explain", "--user", "ana")).stdout
    assert probe.held == 1
    cause = "resend is paused" if refused == "key" else "its own sender is refused"
    assert f"waits, because {cause}" in said
    probe.release()


async def test_the_commands_that_it_shows_put_things_right(app, sandbox, daemons, tmp_path):
    await person(app, "ana")
    await person(app, "bo", sandbox)
    workspace = "o'neil & co"
    await app.call("set_workspace", workspace, {"email_from": "hi@unverified.example"})
    sandbox.web_push.inject(Answer(503), times=1)
    daemon = await daemons.start(merged(HTTP, {"push": {"max_attempts": 1}}))
    await app.send("notify", {"user": "bo", "title": "Hi", "workspace": workspace})
    await app.send("notify", {"user": "ana", "title": "Hi", "email": True, "workspace": workspace})
    await app.until("select count(*) from tocsin.refused_sends", equals=1)
    await app.until("select count(*) from tocsin.deliveries where status = 'failed'", equals=1)

    def visit(page, url):
        page.goto(url)
        verdict = page.locator(".verdict")
        expect(verdict).to_contain_text(f"The sender of the workspace {workspace} is refused")
        expect(verdict).to_contain_text("unverified.example domain is not verified")
        statement = verdict.locator(".command").first.inner_text()
        assert statement.endswith(";")  # Or psql waits for more.
        verdict.get_by_role("link", name="List them").first.click()
        expect(rows(page)).to_contain_text(["waits, because its own sender is refused"])
        page.get_by_label("Status").select_option("failed")
        page.get_by_label("Medium").select_option("push")
        page.get_by_role("button", name="Filter").click()
        expect(rows(page)).to_contain_text(["failed after 1 attempt"])
        _, *command = shlex.split(page.locator(".command").inner_text())
        trio.from_thread.run(app.execute, statement)
        trio.from_thread.run(daemon.command, *command)

    await browse(daemon, tmp_path, visit)
    await sandbox.web_push.wait_for(1)
    await app.delivered(patience=90)
    assert len(sandbox.resend.accepted) == 1


async def test_a_digest_that_nobody_releases_is_a_trouble(app, daemons):
    await person(app, "ana", media={"likes": {"email": "daily"}})
    daemon = await daemons.start()
    await app.send("notify", {"user": "ana", "title": "Hi", "category": "likes"})
    assert (await daemon.status())["verdict"]["state"] == "ok"

    async with app.transaction() as other:
        await daemon.ask("drain")
        await app.execute("update tocsin.batches set due_at = now() - interval '1 hour'")
        await other.execute("select from tocsin.batches for update")
        await daemon.ask("resume")
        verdict = (await daemon.status())["verdict"]
    assert re.fullmatch(r"Batches and digests are late, by up to 6\d min\.", verdict["summary"])
