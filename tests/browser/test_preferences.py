"""The bell's preferences, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.stack import eventually


def test_switches_are_saved_and_shown_again(page, preferences, ana):
    preferences()
    for name in ("Email", "Reactions", "Billing alerts"):
        page.get_by_role("switch", name=name).click()
    eventually(lambda: ana.preference("categories"), {"reactions": False, "billing_alerts": False})
    assert ana.preference("email") is False

    preferences()
    expect(page.get_by_role("switch", name="Billing alerts")).not_to_be_checked()
    expect(page.get_by_role("switch", name="Messages")).to_be_checked()


def test_quiet_hours_take_the_browsers_time_zone(stack, page, preferences, ana):
    preferences()
    page.get_by_role("switch", name="Quiet hours").click()
    expect(page.get_by_text("Time zone: Europe/Paris")).to_be_visible()
    page.get_by_label("From").fill("21:30")
    page.get_by_label("Until").fill("06:15")
    page.get_by_role("radio", name="Skip entirely").click()
    hours = {"start": "21:30", "end": "06:15", "mode": "suppress"}
    eventually(lambda: ana.preference("quiet_hours"), hours)

    stack.call("set_user", ana.id, {"timezone": "America/New_York"})
    preferences()
    expect(page.get_by_text("Time zone: America/New York")).to_be_visible()
    page.get_by_role("button", name="Use Europe/Paris").click()
    expect(page.get_by_text("Time zone: Europe/Paris")).to_be_visible()

    page.get_by_role("switch", name="Quiet hours").click()
    eventually(lambda: ana.preference("quiet_hours"), None)


def test_highlight_words_are_added_in_quick_succession_and_removed(page, preferences, ana):
    preferences()
    field = page.get_by_role("textbox", name="Add a word or phrase")
    for word in ("Deploy", " release train ", "<b>", "   ", "deploy"):
        field.fill(word)
        field.press("Enter")
    expect(page.locator(".chips li")).to_have_text(["release train", "<b>", "deploy"])

    page.get_by_role("button", name="Remove <b>").click()
    eventually(lambda: ana.preference("highlight_words"), ["release train", "deploy"])


def test_a_change_that_fails_is_undone_and_loses_no_typing(stack, page, preferences):
    preferences()
    stack.run(stack.network.cut)
    page.get_by_role("switch", name="Email").click()
    page.get_by_role("textbox").fill("deploy")
    page.get_by_role("button", name="Add").click()

    expect(page.get_by_role("alert")).to_contain_text("That didn’t work")
    expect(page.get_by_role("switch", name="Email")).to_be_checked()
    expect(page.get_by_role("textbox")).to_have_value("deploy")


def test_an_application_can_rename_and_hide_categories(page, visit, ana):
    visit(ana)
    page.locator("tocsin-bell").evaluate(
        "(bell) => { bell.strings = {categories: {billing_alerts: 'Invoices', reactions: null}} }"
    )
    page.locator(".bell").click()
    page.get_by_role("button", name="Preferences").click()
    expect(page.get_by_role("switch", name="Invoices")).to_be_visible()
    expect(page.get_by_role("switch", name="Reactions")).to_have_count(0)


def test_a_declared_category_has_its_label_and_a_locked_one_stays_on(page, preferences):
    preferences()
    switch = page.get_by_role("switch", name="Security <b>alerts</b>")
    expect(switch).to_be_checked()
    expect(switch).to_be_disabled()


def test_a_missing_worker_is_reported_on_enabling(page, site, preferences, ana):
    page.context.grant_permissions(["notifications"])
    preferences(service_worker="/missing.js")
    page.get_by_role("switch", name="Push notifications").click()
    expect(page.get_by_role("alert")).to_contain_text("aren’t set up on this site")
    expect(page.get_by_role("switch", name="Push notifications")).not_to_be_checked()
    assert ana.endpoints() == []


def test_the_grid_saves_cells_and_digests(page, preferences, ana):
    preferences()
    expect(page.get_by_role("group", name="Likes")).to_contain_text("When someone likes your post")
    expect(page.get_by_label("Sent at")).to_be_hidden()
    page.get_by_label("Likes: Push").click()
    page.get_by_label("Likes: Email").select_option("Weekly")
    page.get_by_label("Sent at").fill("07:30")
    page.get_by_label("Weekly on").select_option("Friday")

    eventually(lambda: ana.preference("digest"), {"at": "07:30", "day": "friday"})
    assert ana.preference("media") == {"likes": {"push": False, "email": "weekly"}}
    preferences()
    expect(page.get_by_label("Likes: Email")).to_have_value("weekly")
    expect(page.get_by_label("Likes: Push")).not_to_be_checked()
    expect(page.get_by_text("Time zone: Europe/Paris")).to_be_visible()


def test_sms_is_offered_only_where_it_can_be_sent(stack, page, preferences, ana):
    switch = page.get_by_role("switch", name="Text messages")
    preferences()
    expect(switch).to_have_count(0)

    stack.call("set_user", ana.id, {"phone": "+14155550123"})
    preferences()
    expect(switch).to_be_checked()
    expect(page.get_by_label("Reactions: SMS")).to_have_count(0)
    page.get_by_label("General: SMS").click()
    eventually(lambda: ana.preference("media"), {"general": {"sms": False}})

    preferences(media="email")
    expect(page.locator(".grid :is(.push, .sms)")).to_have_count(0)


def test_a_category_that_only_a_notify_names_has_a_switch(page, preferences, ana):
    ana.notify("Shipped", category="order_updates")
    preferences()
    page.get_by_role("switch", name="Order updates").click()
    eventually(lambda: ana.preference("categories"), {"order_updates": False})


@pytest.mark.parametrize("attributes", [{}, {"workspace": "acme"}])
def test_a_pause_is_ended_and_begun(stack, page, preferences, ana, attributes):
    stack.call("set_preferences", ana.id, {"paused_until": "2099-01-01T00:00:00Z"})
    preferences(**attributes)
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_role("button", name="For an hour")).to_be_focused()

    preferences(**attributes)
    page.get_by_role("button", name="Until tomorrow").click()
    expect(page.get_by_text(re.compile(r"Paused until \w+,? 9:00"))).to_be_visible()


def test_quiet_days_need_no_hours(page, preferences, ana):
    preferences()
    for day in ("Saturday", "Sunday"):
        page.get_by_role("checkbox", name=day).click()
    eventually(lambda: (ana.preference("quiet_hours") or {}).get("days"), ["saturday", "sunday"])
    expect(page.get_by_role("switch", name="Quiet hours")).not_to_be_checked()

    for day in ("Saturday", "Sunday"):
        page.get_by_role("checkbox", name=day).click()
    eventually(lambda: ana.preference("quiet_hours"), None)


def test_a_workspace_changes_the_quiet_hours_that_it_inherits(stack, page, preferences, ana):
    stack.call("set_preferences", ana.id, {"quiet_hours": {"start": "22:00", "end": "07:00"}})
    switch = page.get_by_role("switch", name="Quiet hours")

    def starts():
        return {(row["quiet_hours"] or {}).get("start") for row in ana.rows("preferences")}

    preferences(workspace="acme")
    page.get_by_label("From").fill("20:00")
    eventually(starts, {"22:00", "20:00"})

    preferences(workspace="acme")
    expect(page.get_by_label("From")).to_have_value("20:00")
    switch.click()
    eventually(starts, {"22:00", "00:00"})

    preferences(workspace="acme")
    expect(switch).not_to_be_checked()
    preferences()
    expect(switch).to_be_checked()
    expect(page.get_by_label("From")).to_have_value("22:00")


@pytest.mark.parametrize("zone", [None, "Atlantis"])
def test_quiet_hours_that_cannot_work_say_why(stack, page, preferences, ana, zone):
    stack.call("set_user", ana.id, {"timezone": zone})
    stack.call("set_preferences", ana.id, {"quiet_hours": {"start": "22:00", "end": "07:00"}})
    preferences()
    expect(page.get_by_text("Without a time zone, nothing is quiet")).to_be_visible()
    expect(page.get_by_role("radio", name="Deliver afterwards")).to_be_checked()
    page.get_by_label("Until").fill("22:00")
    expect(page.get_by_text("Not saved: choose two different times")).to_be_visible()

    page.get_by_role("button", name="Use Europe/Paris").click()
    expect(page.get_by_text("Time zone: Europe/Paris")).to_be_visible()
    assert ana.preference("quiet_hours")["end"] == "07:00"


def test_turning_quiet_hours_on_leaves_the_users_zone(stack, page, preferences, ana):
    stack.call("set_user", ana.id, {"timezone": "Asia/Tokyo"})
    preferences()
    page.get_by_role("switch", name="Quiet hours").click()
    expect(page.get_by_text("Time zone: Asia/Tokyo")).to_be_visible()


def test_words_added_in_two_tabs_are_both_kept(page, preferences, ana):
    tabs = {"deploy": preferences(), "outage": preferences(tab=page.context.new_page())}
    expect(page.get_by_text("Threads don’t.")).to_be_visible()
    for word, tab in tabs.items():
        tab.get_by_role("textbox").fill(word)
        tab.get_by_role("textbox").press("Enter")
    eventually(lambda: sorted(ana.preference("highlight_words") or []), ["deploy", "outage"])


def test_a_save_that_fails_after_the_panel_has_closed_is_reported(page, preferences):
    preferences()
    held = []
    page.route("**/preferences", lambda route: held.append(route))
    page.get_by_role("switch", name="Email").click()
    page.keyboard.press("Escape")
    eventually(lambda: page.title() and held)[0].abort()

    notice = page.get_by_role("alert").filter(has_text="Your change wasn’t saved")
    expect(notice).to_be_visible()
    page.get_by_role("button", name="Close").click()
    expect(notice).to_be_hidden()


def test_a_dismissed_prompt_is_not_called_blocked(page, preferences):
    page.context.grant_permissions(["notifications"])
    page.add_init_script("Notification.requestPermission = async () => 'default'")
    preferences(service_worker="/sw.js")
    switch = page.get_by_role("switch", name="Push notifications")
    switch.click()
    expect(page.get_by_text("Choose “Allow” when your browser asks")).to_be_visible()
    expect(page.get_by_text("Blocked")).to_have_count(0)
    expect(switch).to_be_enabled()
