"""An outage shows at once, outlives a restart, and is laid at the right account's door."""

import pytest
from playwright.sync_api import expect

from commands.sandbox import Answer
from tests.operator.browsing import HTTP, MARKUP, PHONE, browse, rows
from tests.operator.test_troubles import FAILED_ONCE, RETRY_MUCH_LATER
from tests.support.batches import person
from tests.support.daemon import merged

PATIENT = merged(HTTP, dict.fromkeys(("push", "email", "sms"), RETRY_MUCH_LATER))
CATALOG = """
[kinds.news]
email = [{ address = "to", subject = "News", text = "Some." }]
[kinds.code]
sms = [{ phone = "to", text = "1234" }]
"""
GUESTS = [f"guest{number}@example.org" for number in range(20)]
# So that no retry comes during a test, however short the wait that it drew.
PUT_OFF = "update tocsin.deliveries set due_at = now() + '1 hour' where status = 'pending'"


async def summary(daemon):
    return (await daemon.status())["verdict"]["summary"]


async def test_an_outage_shows_at_once_and_after_a_restart(app, sandbox, daemons):
    await person(app, "ana", sandbox)
    first = await daemons.start(PATIENT, catalog=CATALOG)
    await app.send("news", {"to": "early@example.org"})
    await app.delivered()
    for stand_in in sandbox.resend, sandbox.web_push, sandbox.twilio:
        stand_in.inject(Answer(503, {"message": "down for repairs"}))

    await app.send("news", {"to": GUESTS})
    await app.until(FAILED_ONCE, equals=20)
    assert await summary(first) == "20 sends are stuck: resend is failing."

    await app.send("code", {"to": ["+14155550131", "+14155550132"]})
    for _ in range(2):
        await app.send("notify", {"user": "ana", "title": "Hi"})
    await app.until(FAILED_ONCE, equals=24)
    await first.stop()
    await app.execute(PUT_OFF)
    second = await daemons.start(PATIENT, catalog=CATALOG)
    said = (await second.command("status")).stdout
    assert "24 sends are stuck: web, resend and twilio are failing." in said
    assert "down for repairs" in (await second.status())["providers"]["resend"]["last_reply"]

    # One success ends it, although the others still wait, and no daemon need remember that.
    sandbox.resend.clear_faults()
    await app.send("news", {"to": "late@example.org"})
    await app.until("select count(*) from tocsin.deliveries where status = 'sent'", equals=2)
    await second.stop()
    await app.execute("delete from tocsin.daemons")
    third = await daemons.start(PATIENT, catalog=CATALOG)
    assert await summary(third) == "4 sends are stuck: web and twilio are failing."


@pytest.mark.parametrize("operators_is_down", [False, True])
async def test_a_tenants_outage_is_its_own(app, sandbox, daemons, tmp_path, operators_is_down):
    await app.call("set_account", MARKUP, "resend", sandbox.resend.settings)
    await app.execute(
        """select tocsin.set_account('idle' || n, 'smtp', '{"url": "smtp://a:secret@a.example"}')
        from generate_series(1, 1000) n"""
    )
    sandbox.resend.inject(Answer(503, {"message": "down for repairs"}))
    daemon = await daemons.start(PATIENT, catalog=CATALOG)
    await app.send("news", {"to": GUESTS[:3], "workspace": MARKUP})
    await app.until(FAILED_ONCE, equals=3)
    await app.until(
        "select state from tocsin.accounts where workspace = $1", MARKUP, equals="failing"
    )
    held = f"The resend account of the workspace {MARKUP} is failing, and holds 3 email sends."

    if operators_is_down:
        await app.send("news", {"to": GUESTS[3:]})
        await app.until(FAILED_ONCE, equals=20)
        verdict = (await daemon.status())["verdict"]
        assert verdict["summary"] == "17 sends are stuck: resend is failing."
        assert verdict["troubles"][1]["summary"] == held
        return

    await app.execute("update tocsin.deliveries set created_at = now() - interval '5 minutes'")
    status = await daemon.status()
    [trouble] = status["verdict"]["troubles"]
    assert (trouble["level"], trouble["summary"]) == ("warning", held)
    assert status["providers"]["resend"]["failing_since"] is None

    def visit(page, url):
        page.set_viewport_size(PHONE)
        page.goto(url)
        expect(page.locator(".accounts tr:has(td)")).to_have_count(5)
        expect(page.locator(".accounts tr:has(td)").first).to_contain_text("down for repairs")
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        page.get_by_role("link", name="List them").click()
        expect(rows(page)).to_have_count(3)
        page.go_back()
        page.get_by_role("link", name="All accounts").click()
        expect(rows(page)).to_have_count(50)
        expect(rows(page).first).to_contain_text(MARKUP)
        for secret in "secret", sandbox.resend.settings["api_key"]:
            assert secret not in page.content()
        page.get_by_role("link", name="More").click()
        expect(rows(page).locator(".badge")).to_have_text(["unchecked"] * 50)
        page.get_by_label("Workspace").fill("idle7")
        page.get_by_role("button", name="Filter").click()
        expect(rows(page)).to_contain_text(["idle7"])

    await browse(daemon, tmp_path, visit)
