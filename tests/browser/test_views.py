"""Views, tabs, the archive and snoozes, and the elements for a full page, in Chromium."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.browser.site import element
from tests.browser.stack import eventually

ALL_LOADED = "() => [...document.querySelectorAll('nav > *')].every((e) => e.client.inbox.loaded)"


def shows(page, *titles):
    expect(page.locator(".rows .title")).to_have_text(list(titles))


def choose(page, title, choice):
    row = page.get_by_role("listitem").filter(has_text=title)
    row.get_by_role("button", name="More options").click()
    page.get_by_role("menuitem", name=choice).click()


def switch_to(page, name):
    page.get_by_role("radio", name=name, exact=True).click()


def test_a_row_goes_to_the_archive_and_back_in_every_tab(page, visit, ana):
    ana.fill_inbox(3)
    other = visit(ana, tab=page.context.new_page())
    switch_to(other, "Archived")
    expect(other.get_by_text("Nothing archived")).to_be_visible()
    visit(ana)

    choose(page, "N1", "Archive")
    shows(page, "N2", "N0")
    shows(other, "N1")
    for tab in (page, other):
        expect(tab.locator(".badge")).to_have_text("2")

    choose(other, "N1", "Move back to inbox")
    shows(other)
    shows(page, "N2", "N1", "N0")
    expect(page.locator(".unread .title")).to_have_text(["N2", "N0"])


def test_the_unread_view_follows_marks_from_here_and_elsewhere(stack, page, visit, ana):
    ana.fill_inbox(3)
    stack.call("mark_read", ana.id)
    visit(ana)
    choose(page, "N0", "Mark as unread")
    eventually(ana.unread, ["N0"])

    switch_to(page, "Unread")
    shows(page, "N0")
    stack.call("mark_unread", ana.id, [ana.rows("inbox")[2]["id"]])
    shows(page, "N2", "N0")
    expect(page.locator(".badge")).to_have_text("2")

    page.get_by_role("button", name="Mark all read").click()
    expect(page.get_by_text("You’re all caught up")).to_be_visible()


def test_a_snoozed_row_waits_in_its_view_and_comes_back_unread_on_top(stack, page, visit, ana):
    ana.fill_inbox(2)
    visit(ana)
    before = datetime.now(UTC)
    choose(page, "N0", "For an hour")
    shows(page, "N1")
    expect(page.locator(".badge")).to_have_text("1")
    until = eventually(lambda: ana.rows("inbox")[0]["snoozed_until"])
    assert before <= until - timedelta(hours=1) <= datetime.now(UTC)

    switch_to(page, "Snoozed")
    expect(page.locator("time")).to_contain_text(["Snoozed until"])
    stack.call("snooze", ana.id, [ana.rows("inbox")[0]["id"]], before)
    expect(page.get_by_text("Nothing snoozed")).to_be_visible()
    switch_to(page, "Inbox")
    expect(page.locator(".unread .title")).to_have_text(["N0", "N1"])


def test_tabs_are_the_pages_choice_and_reach_past_the_first_page(page, visit, ana):
    ana.notify("Old like", category="likes")
    ana.fill_inbox(25)
    visit(ana, tabs="security, likes")
    expect(page.locator(".tabs label")).to_have_text(["All", "Security <b>alerts</b>", "Likes"])

    switch_to(page, "Likes")
    shows(page, "Old like")
    ana.notify("Something else")
    ana.notify("New like", category="likes")
    shows(page, "New like", "Old like")

    page.get_by_role("button", name="Mark as read").first.click()
    switch_to(page, "Unread")
    shows(page, "Old like")


def test_a_mouse_can_reach_more_tabs_than_fit_a_line(page, visit, ana):
    visit(ana, tabs="messages mentions reactions general billing_alerts security likes")
    expect(page.get_by_role("radio", name="Likes")).to_be_in_viewport(ratio=1)


def test_mark_all_read_in_a_tab_leaves_the_other_categories(page, visit, ana):
    ana.notify("Invoice")
    ana.fill_inbox(205, category="likes")
    visit(ana, tabs="likes")
    switch_to(page, "Likes")
    page.get_by_role("button", name="Mark all read").click()
    eventually(ana.unread, ["Invoice"])
    expect(page.locator(".badge")).to_have_text("1")


def test_mark_all_read_is_not_offered_over_rows_that_it_would_not_mark(page, visit, ana):
    ana.fill_inbox(1)
    visit(ana)
    for view, count in ("Snoozed", 0), ("Unread", 1), ("Archived", 0), ("Inbox", 1):
        switch_to(page, view)
        expect(page.get_by_role("button", name="Mark all read")).to_have_count(count)


def test_an_archiving_that_fails_puts_the_row_back(stack, page, visit, ana):
    ana.fill_inbox(2)
    visit(ana)
    stack.run(stack.network.cut)
    choose(page, "N1", "Archive")
    expect(page.get_by_role("alert")).to_contain_text("That didn’t work")
    shows(page, "N1", "N0")
    expect(page.locator(".badge")).to_have_text("2")


def test_the_inbox_and_the_preferences_can_be_parts_of_a_page(page, site, ana):
    attributes = {"token": ana.token(), "service_worker": "none"}
    site.body = "".join(element(name, **attributes) for name in ("inbox", "preferences"))
    page.goto(site.url)
    ana.fill_inbox(2)
    inbox = page.get_by_role("region", name="Notifications")
    shows(inbox, "N1", "N0")
    choose(page, "N1", "Archive")
    eventually(ana.unread, ["N0"])

    page.get_by_role("region", name="Preferences").get_by_role("switch", name="Email").click()
    eventually(lambda: ana.preference("email"), False)


def test_an_arrival_is_announced_once_by_an_element_that_shows(page, site, ana):
    attributes = {"token": ana.token(), "service_worker": "none"}
    site.body = "".join(element(name, **attributes) for name in ("bell", "bell", "inbox"))
    page.clock.install()
    page.goto(site.url)
    page.locator("tocsin-bell").first.evaluate("(bell) => { bell.style.display = 'none' }")
    expect(page.get_by_text("You’re all caught up").last).to_be_visible()
    eventually(lambda: page.evaluate(ALL_LOADED))
    page.clock.pause_at(datetime.now(UTC) + timedelta(seconds=30))

    ana.notify("Build failed")

    expect(page.locator(".badge")).to_have_text(["1", "1"])
    shows(page.locator("tocsin-inbox"), "Build failed")
    expect(page.locator("[aria-live] p")).to_have_text(["New notification: Build failed"])
    expect(page.locator("tocsin-bell").first.locator("[aria-live]")).to_be_empty()


@pytest.mark.parametrize(("choice", "view"), [("Archive", "Archived"), ("For an hour", "Snoozed")])
def test_rows_off_the_list_follow_edits_and_retractions(stack, page, visit, ana, ben, choice, view):
    message = {"channel": stack.channel("room", ana, ben), "message_id": f"{ana.id}-1"}
    stack.send("channel_message", message | {"sender": ben.id, "text": f"@{ana.id} at noon"})
    ana.notify("Mistake", dedup_key=f"{ana.id}-2")
    visit(ana)
    for words in ("Mistake", "at noon"):
        choose(page, words, choice)
    eventually(ana.unread, [])
    switch_to(page, view)
    expect(page.get_by_role("listitem")).to_have_count(2)

    stack.send("message_edited", message | {"text": f"@{ana.id} at one"})
    expect(page.locator(".rows")).to_contain_text("at one")
    stack.call("retract", f"{ana.id}-2")
    expect(page.get_by_role("listitem")).to_have_count(1)

    switch_to(page, "Inbox")
    expect(page.get_by_text("You’re all caught up")).to_be_visible()


def test_a_narrow_full_page_clips_no_french_label(page, phone, site, ana):
    ana.notify("Facture")
    site.lang = "fr"
    site.body = element("inbox", token=ana.token(), service_worker="none")
    page.set_viewport_size({"width": 320, "height": 568})
    page.goto(site.url)
    expect(page.locator(".read-all")).to_be_visible()
    for part in "header", ".views":
        assert page.locator(part).evaluate("(part) => part.scrollWidth - part.clientWidth") == 0


def test_mark_all_read_is_offered_only_under_a_tab_with_something_unread(page, visit, ana):
    ana.notify("Invoice")
    visit(ana, tabs="likes")
    button = page.get_by_role("button", name="Mark all read")
    expect(button).to_be_visible()
    switch_to(page, "Likes")
    expect(page.get_by_text("You’re all caught up")).to_be_visible()
    expect(button).to_be_hidden()
    ana.notify("A like", category="likes")
    expect(button).to_be_visible()
