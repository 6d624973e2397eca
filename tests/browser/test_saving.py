"""Preferences on a slow link, and in several places at once, in Chromium."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.browser.site import element
from tests.browser.stack import eventually
from tests.support.database import administer

WORKING_DAYS = ["monday", "tuesday", "wednesday", "thursday", "friday"]


@pytest.fixture
def full_page(page, site, ana):
    """Loads a page with those elements for Ana, and returns its <tocsin-preferences>."""

    def load(*others):
        attributes = {"token": ana.token(), "service_worker": "none"}
        site.body = "".join(element(name, **attributes) for name in ("preferences", *others))
        page.goto(site.url)
        expect(page.get_by_role("switch", name="Email")).to_be_visible()
        return page.locator("tocsin-preferences")

    return load


def days_of(user):
    return sorted((user.preference("quiet_hours") or {}).get("days", []))


def test_every_change_is_saved_although_the_user_leaves(stack, page, site, full_page, ana):
    full_page()
    stack.network.latency = 1
    for day in WORKING_DAYS:
        page.get_by_role("checkbox", name=day).click()
    page.get_by_role("textbox").fill("deploy")
    page.get_by_role("textbox").press("Enter")

    page.evaluate("() => { location = '/blank' }")

    eventually(lambda: days_of(ana), sorted(WORKING_DAYS))
    eventually(lambda: ana.preference("highlight_words"), ["deploy"])


def test_two_elements_show_and_keep_each_others_changes(stack, page, full_page, ana):
    whole = full_page("bell")
    page.locator(".bell").click()
    bell = page.locator("tocsin-bell")
    bell.get_by_role("button", name="Preferences").click()
    bell.get_by_role("checkbox", name="Sunday").click()
    expect(whole.get_by_role("checkbox", name="Sunday")).to_be_checked()

    # Neither element hears of this one.
    stack.call("set_preferences", ana.id, {"quiet_hours": {"days": {"add": ["monday"]}}})
    whole.get_by_role("checkbox", name="Saturday").dispatch_event("click")

    eventually(lambda: days_of(ana), ["monday", "saturday", "sunday"])
    for day in ("Monday", "Saturday", "Sunday"):
        expect(bell.get_by_role("checkbox", name=day)).to_be_checked()


def test_a_full_page_says_what_happened_wherever_it_is_scrolled_to(stack, page, phone, full_page):
    page.clock.install()
    full_page()
    page.clock.pause_at(datetime.now(UTC) + timedelta(seconds=60))
    page.get_by_role("textbox").fill("deploy")
    page.get_by_role("textbox").press("Enter")
    expect(page.get_by_role("heading", name="Preferences")).not_to_be_in_viewport()
    expect(page.get_by_text("Saved", exact=True)).to_be_in_viewport(ratio=1)

    stack.run(stack.network.cut)
    page.get_by_role("textbox").fill("outage")
    page.get_by_role("textbox").press("Enter")
    expect(page.get_by_text("That didn’t work")).to_be_in_viewport(ratio=1)


def test_a_pause_that_has_ended_is_no_longer_shown(page, full_page):
    page.clock.install()
    full_page()
    page.get_by_role("button", name="For an hour").click()
    expect(page.get_by_text("Paused until")).to_be_visible()
    page.clock.fast_forward("01:00:01")
    expect(page.get_by_role("button", name="For an hour")).to_be_visible()
    expect(page.get_by_text("Paused until")).to_have_count(0)


def test_an_application_with_no_chat_is_offered_none(stack, page, full_page, cluster):
    stack.run(administer, cluster, "create database without_chat template migrated")
    stack.restart_daemon({"database_url": cluster.url_for("without_chat")})
    try:
        full_page()
        expect(page.get_by_role("switch", name="General")).to_be_visible()
        for words in ("Messages", "Mentions", "Reactions", "Highlight words"):
            expect(page.get_by_text(words)).to_have_count(0)
    finally:
        stack.restart_daemon(None)


def test_a_narrow_grid_names_each_cell_where_it_stands(page, phone, full_page):
    page.set_viewport_size({"width": 320, "height": 568})
    full_page()
    cells = page.get_by_role("group", name="Likes").locator(".cells label")
    names = "(cells) => cells.map((cell) => getComputedStyle(cell, '::before').content)"
    assert cells.evaluate_all(names) == ['"Push"', '"Email"']
