"""The console and `explain` on bounces, digests and unsubscribes, and their advice, taken."""

import re
import shlex
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.operator.browsing import KEY, PHONE, browse, rows, search
from tests.operator.test_explain import explained
from tests.support.batches import HTTP, person, ripen
from tests.support.daemon import merged

CONSOLE = merged(HTTP, {"http": {"operator_key": KEY}})
CATALOG = """
[categories.social]
default = { email = "daily" }

[[kinds.news.email]]
address = "to"
subject = "News"
text = "Much has happened."

[[kinds.invoice.in_app]]
user = "user"
title = "An invoice"
[[kinds.invoice.email]]
user = "user"
subject = "An invoice"
text = "Please pay."
""" + "".join(
    f"""
[kinds.{kind}]
category = "social"
[[kinds.{kind}.in_app]]
user = "user"
title = "A {kind}"
"""
    for kind in ("like", "follow")
)
UNSUBSCRIBE = "insert into tocsin.unsubscribes values (tocsin.address_hash($1), $2)"


async def bounce(app, sandbox, daemon, address):
    [email] = [each for each in sandbox.resend.accepted if each.address == address]
    await sandbox.resend.report("bounced", email, address).post(f"{daemon.url}/v1/hooks/resend")
    await app.until("select count(*) from tocsin.feedback where address = $1", address, equals=1)


async def test_bounces_can_be_found_and_their_advice_works(app, sandbox, daemons, tmp_path):
    await person(app, "ana")
    daemon = await daemons.start(CONSOLE, catalog=CATALOG)
    await app.send("news", {"to": [f"guest{number}@example.org" for number in range(3)]})
    await app.send("invoice", {"user": "ana"})
    await app.delivered()
    for name in "guest1", "ana":
        await bounce(app, sandbox, daemon, f"{name}@example.org")
    skipped = (await app.send("invoice", {"user": "ana"}))["id"]

    [trouble] = (await daemon.status())["verdict"]["troubles"]
    assert (trouble["summary"], trouble["remedy"]) == ("2 sends failed in the last hour.", None)
    advice = []

    def visit(page, url):
        page.goto(f"{url}?view=events&kind=news")
        expect(rows(page)).to_contain_text([re.compile("2 sent; 1 failed")])
        page.goto(f"{url}?view=deliveries&status=failed")
        expect(rows(page)).to_contain_text(["ana@example.org", "guest1@example.org"])
        expect(page.get_by_text("tocsin retry")).to_have_count(0)
        page.get_by_role("link", name="Feedback").click()
        expect(rows(page).locator(".badge")).to_have_text(["bounced", "bounced"])
        page.set_viewport_size(PHONE)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        page.get_by_role("link", name="guest1@example.org").click()
        expect(page.locator("li.failed")).to_contain_text("guest1@example.org")

        search(page, event=skipped)
        [line] = page.locator("article li:has(.command)").all()
        expect(line).to_contain_text("skipped")
        advice.append(line.locator(".command").inner_text())

    await browse(daemon, tmp_path, visit)

    await app.execute(advice[0])
    [trouble] = (await daemon.status())["verdict"]["troubles"]
    await daemon.command(*shlex.split(trouble["remedy"])[1:])
    await app.delivered()
    assert [each.address for each in sandbox.resend.accepted].count("ana@example.org") == 2


async def test_the_page_of_kinds_counts_what_people_did(app, sandbox, daemons, tmp_path):
    for name in "ana", "bo":
        await person(app, name)
    daemon = await daemons.start(CONSOLE, catalog=CATALOG)
    old = await app.send("news", {"to": "guest@example.org"})
    for kind in "like", "like", "follow":
        await app.send(kind, {"user": "ana"})
    await ripen(app)
    for _ in range(3):
        await app.send("invoice", {"user": "bo"})
    await app.delivered()
    await app.execute(
        """update tocsin.events set created_at = now() - interval '3 days',
            finished_at = now() - interval '3 days' where id = $1""",
        old["id"],
    )
    read, archived, snoozed = await app.column("select id from tocsin.inbox where user_id = 'bo'")
    await app.call("mark_read", "bo", [read])
    await app.call("archive", "bo", [read, archived])
    await app.call("snooze", "bo", [snoozed], datetime.now(UTC) + timedelta(days=1))
    await app.call("set_preferences", "bo", {"media": {"social": {"push": False}}}, "acme")
    await app.execute(UNSUBSCRIBE, "ana@example.org", "digest")
    await app.execute(UNSUBSCRIBE, "guest@example.org", "general")

    def visit(page, url):
        def cells(label):
            table = page.locator(".kinds tr:has(td)").all()
            return {
                row.locator("b").inner_text(): " ".join(
                    row.locator(f"[data-label={label}]").inner_text().split()
                )
                for row in table
            }

        page.goto(f"{url}?view=kinds")
        assert cells("Read")["invoice"] == "1 33%"
        assert cells("Sent") == {"like": "1", "follow": "1", "invoice": "3", "news": "0"}
        social = dict.fromkeys(["like", "follow"], "1 1 turned it off")
        assert cells("Unsubscribed") == social | {"invoice": "0", "news": "1"}
        links = [(a.inner_text(), a.get_attribute("href")) for a in page.locator(".kinds a").all()]
        for words, link in links:
            page.goto(url + link)
            expect(rows(page)).to_have_count(int(words.split()[0]))

        page.goto(f"{url}?view=kinds")
        with page.expect_navigation():
            page.get_by_role("link", name="Last 7 days").click()
        assert cells("Sent")["news"] == "1"

    await browse(daemon, tmp_path, visit)


async def test_no_digest_is_promised_to_an_address_that_has_left_digests(app, sandbox, daemons):
    await person(app, "ana")
    daemon = await daemons.start(catalog=CATALOG)
    await app.send("like", {"user": "ana"})
    await app.execute(UNSUBSCRIBE, "ana@example.org", "digest")

    [who] = (await explained(daemon.config, "--user", "ana"))["recipients"]

    about_email = [each for each in who["stopped"] + who["held"] if each["medium"] == "email"]
    assert [each["explanation"] for each in about_email] == [
        "will not go in a digest, because their address has unsubscribed from digests"
    ]


async def test_a_person_is_found_as_support_would_paste_them(app, sandbox, daemons):
    await app.call("set_user", "mia", {"email": "mia@old.example.org", "phone": "+14155550131"})
    daemon = await daemons.start(catalog=CATALOG)
    await app.send("invoice", {"user": "mia"})
    await app.delivered()
    await app.call("set_user", "mia", {"email": "mia@example.org"})

    for typed in "(415) 555-0131", "Mia <mia@example.org>", "mia@old.example.org":
        assert (await explained(daemon.config, "--user", typed))["user"]["id"] == "mia"
    [note] = (await explained(daemon.config, "--user", "Zed <zed@example.org>"))["user"]["notes"]
    assert note["explanation"].startswith("nothing matches")


async def test_an_undeclared_kind_is_mended_by_what_its_error_says(app, daemons):
    daemon = await daemons.start(catalog=CATALOG)
    failed = await app.send("zzz", {"user": "ana"})
    [command] = re.findall("`tocsin (.*?)`", failed["error"])

    daemon.config.with_name("catalog.toml").write_text(CATALOG.replace("kinds.like", "kinds.zzz"))
    await daemon.command(command)
    await daemon.command("retry", "--event", str(failed["id"]))

    await app.until("select status from tocsin.event_status", equals="done")


async def test_a_spent_quota_needs_no_restart(app, sandbox, daemons):
    sandbox.resend.quota = 0
    daemon = await daemons.start(catalog=CATALOG)
    await app.send("news", {"to": "guest@example.org"})
    await daemon.wait_for_log("provider paused")

    [trouble] = (await daemon.status())["verdict"]["troubles"]

    assert trouble["detail"].endswith("the quota of your Resend plan. What waits then goes out.")
