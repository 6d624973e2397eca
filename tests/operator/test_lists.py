"""The console's lists and its page of kinds, where every count leads to what it counts."""

import re

import pytest
from playwright.sync_api import expect

from storage.reports import lists
from storage.reports.lists import Filter
from tests.operator.browsing import HTTP, MARKUP, PHONE, browse, rows, search
from tests.support.batches import person

CATALOG = """
[[kinds.news.email]]
group = "everyone"
subject = "News"
text = "Much has happened."

[kinds.liked]
category = "likes"
[[kinds.liked.in_app]]
user = "user"
title = "A like"

[[kinds.unused.in_app]]
user = "user"
title = "Never"
"""
CROWD = """select count(tocsin.set_user(u, jsonb_build_object('email', u || '@example.org')))
    from generate_series(100, 299) n, concat('u', n) u"""


async def test_every_count_of_a_kind_lists_as_many(app, sandbox, daemons, tmp_path):
    for name in "ana", "bo", "cy":
        await person(app, name, sandbox, categories={"likes": name != "cy"})
    sandbox.resend.invalid_recipients = {"bo@example.org"}
    daemon = await daemons.start(HTTP, catalog=CATALOG)
    for user in "ana", "ana", "bo", "cy", "ghost":
        await app.send("liked", {"user": user})
    await app.send("liked", {})
    await app.send("news", {})
    await app.delivered()
    await app.call("mark_read", "ana")
    await app.execute(
        """insert into tocsin.unsubscribes select tocsin.address_hash('cy@example.org'), c.category
        from tocsin.contents c join tocsin.events e on e.id = c.event_id where kind = 'news'"""
    )

    def visit(page, url):
        page.goto(url)
        page.get_by_role("link", name="Kinds").click()
        table = page.locator(".kinds tr:has(td)")
        assert [" ".join(each.split()) for each in table.all_inner_texts()] == [
            "liked likes 6 3 2 67% 3 1 event 0 1 turned it off 1 category_off 1 unknown_user",
            "news general 1 0 0 2 1 send 1 0",
        ]
        expect(page.get_by_role("link", name="unused")).to_be_visible()
        counts = [(a.inner_text(), a.get_attribute("href")) for a in table.locator("a").all()]
        page.set_viewport_size(PHONE)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        for words, link in counts:
            page.goto(url + link)
            expect(rows(page)).to_have_count(int(words.split()[0]))

    await browse(daemon, tmp_path, visit)


async def test_a_few_failures_among_many_can_be_found(app, sandbox, daemons, tmp_path):
    await app.execute(CROWD)
    sandbox.resend.invalid_recipients = {"u250@example.org", "u299@example.org"}
    daemon = await daemons.start(HTTP, catalog=CATALOG)
    await app.send(MARKUP, {"workspace": "acme"})
    news = (await app.send("news", {}))["id"]
    for _ in range(12):
        await app.call("enqueue", "liked", {"user": "u100"})
    await app.delivered()

    def visit(page, url):
        page.goto(url)
        page.locator(".figures div", has_text="Events failed").get_by_role("link").click()
        expect(rows(page)).to_contain_text([MARKUP])
        page.get_by_label("Workspace").fill("other")
        page.keyboard.press("Enter")
        expect(page.get_by_text("Nothing matches.")).to_be_visible()
        page.get_by_label("Since").fill("yesterday")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("'yesterday' is not a time")

        search(page, event=news)
        expect(rows(page).first).to_contain_text(re.compile("partly failed.*198 sent; 2 fa", re.S))
        outcomes = page.locator("section", has_text="Outcomes")
        outcomes.get_by_role("link", name="2", exact=True).click()
        assert sorted(rows(page).locator(".cause a").all_inner_texts()) == ["u250", "u299"]

        page.go_back()
        outcomes.get_by_role("link", name="198").click()
        seen = rows(page).locator(".cause a").all_inner_texts()
        for _ in range(3):
            with page.expect_navigation():
                page.get_by_role("link", name="Older").click()
            seen += rows(page).locator(".cause a").all_inner_texts()
        expect(page.get_by_role("link", name="Older")).to_have_count(0)
        assert len(seen) == len(set(seen)) == 198

    await browse(daemon, tmp_path, visit)


@pytest.mark.parametrize("patience", [0, 60])
async def test_a_search_that_runs_out_of_time_goes_on_where_it_stopped(
    app, database, monkeypatch, patience
):
    monkeypatch.setattr(lists, "PATIENCE", patience)
    monkeypatch.setattr(lists, "FIRST_STRETCH", 10)
    await app.execute(
        """select tocsin.enqueue(case when n % 23 = 0 then 'rare' else 'usual' end, '{}')
        from generate_series(1, 100) n"""
    )
    found, pages, place = [], 0, None
    while place or not pages:
        listing = await lists.read(database, "events", Filter(kind="rare"), place, 3)
        found += [each["id"] for each in listing.rows]
        pages, place = pages + 1, listing.next
    assert (found, pages) == ([92, 69, 46, 23], 2 if patience else 10)
