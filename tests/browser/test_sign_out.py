"""Signing out, and the manual's recipe while the daemon is down, in Chromium."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.browser.site import bell, element, recipe
from tests.browser.stack import eventually

ERROR_OF = "(_, call) => old[call]({email: false}).then(() => null, (error) => error.code)"


def sign_out(page):
    page.evaluate(f"async () => {{ {recipe('logout()')} }}")


def test_nothing_of_the_user_remains_in_any_tab(page, visit, preferences, ana):
    ana.notify("Private")
    listing = visit(ana, tab=page.context.new_page())
    setting = preferences(tab=page.context.new_page())
    visit(ana, service_worker="/sw.js")
    page.locator("tocsin-bell").evaluate("(bell) => { window.old = bell.client }")

    sign_out(page)

    for tab in (page, listing, setting):
        expect(tab.locator(".badge")).to_be_hidden()
        expect(tab.locator(".title, [role=switch]")).to_have_count(0)
        tab.locator(".bell").click()
        tab.get_by_role("button", name="Preferences").click()
        expect(tab.locator(".preferences")).to_contain_text("You’re signed out")
    for call in ("preferences", "setPreferences", "enable"):
        assert page.locator("tocsin-bell").evaluate(ERROR_OF, call) == "unauthorized"


def test_the_next_users_token_starts_afresh(page, site, visit, ana, ben):
    ben.notify("For Ben")
    by_url = visit(ana, tab=page.context.new_page(), token_url="/token")
    visit(ana)
    sign_out(page)
    expect(by_url.get_by_role("dialog")).to_be_hidden()

    site.supply_token = ben.token
    page.locator("tocsin-bell").evaluate("(bell, token) => { bell.token = token }", ben.token())
    by_url.evaluate("() => dispatchEvent(new Event('focus'))")

    for tab in (page, by_url):
        expect(tab.locator(".badge")).to_have_text("1")


def test_the_same_user_returns_to_a_tab_that_never_saw_the_session_end(page, visit, ana):
    ana.notify("Private")
    now = datetime.now(UTC)
    page.clock.set_fixed_time(now)
    visit(ana, token_url="/token")
    page.keyboard.press("Escape")
    sign_out(page)
    with page.expect_response("**/token"):
        page.locator(".bell").click()
    expect(page.locator(".list")).to_contain_text("You’re signed out")

    # The session may be slow to end, so a tab that is left alone never takes it for a new one.
    page.clock.set_fixed_time(now + timedelta(seconds=11))
    page.clock.fast_forward(1000)
    for seconds in 3, 10:
        with page.expect_response("**/token"):
            page.clock.fast_forward(seconds * 1000)
    expect(page.locator(".badge")).to_be_hidden()

    page.evaluate("() => dispatchEvent(new Event('focus'))")
    expect(page.locator(".title")).to_have_text(["Private"])


def test_another_users_bell_carries_on(page, site, visit, ana, ben):
    other = visit(ben, tab=page.context.new_page())
    visit(ana)
    sign_out(page)
    ben.notify("For Ben")
    expect(other.locator(".title")).to_have_text(["For Ben"])


def test_an_ended_session_is_not_blamed_on_the_connection(page, site, visit, ana):
    visit(ana, token_url="/token")
    site.supply_token = None
    page.locator("tocsin-bell").evaluate("(bell) => bell.client.renewToken().catch(String)")
    page.get_by_role("button", name="Preferences").click()
    expect(page.locator(".preferences")).to_contain_text("You’re signed out")
    expect(page.get_by_text("Check your connection")).to_have_count(0)


def test_the_manuals_recipe_survives_a_daemon_that_is_down(stack, page, site, visit, ana):
    ana.notify("Waiting")
    visit(ana, service_worker="/sw.js")
    page.locator("tocsin-bell").evaluate("(bell) => bell.client.reconcile()")
    loader = recipe("await import(").replace("https://notify.example.org", stack.url)
    site.script, site.files["/bell.js"] = "/bell.js", ("text/javascript", loader)
    site.body = bell(token_url="/token")
    stack.run(stack.network.cut)
    with page.expect_event("requestfailed"):
        page.reload()

    page.evaluate("""() => {
        new BroadcastChannel("tocsin:logout").onmessage = () => (document.title = "Signed out");
    }""")
    sign_out(page)
    eventually(page.title, "Signed out")

    stack.run(stack.network.mend)
    expect(page.locator(".badge")).to_have_text("1")


def test_the_manuals_recipe_empties_a_page_with_only_an_inbox(page, site, ana):
    ana.notify("Private")
    site.body = element("inbox", token=ana.token(), service_worker="none")
    page.goto(site.url)
    expect(page.locator(".title")).to_have_text(["Private"])
    sign_out(page)
    expect(page.locator(".list")).to_contain_text("You’re signed out")


@pytest.mark.parametrize("has_bell", [True, False])
def test_a_tab_follows_whoever_signs_in_from_another(page, site, visit, ana, ben, has_bell):
    ana.notify("Private")
    ben.fill_inbox(2)
    visit(ana, token_url="/token")
    expect(page.locator(".title")).to_have_text(["Private"])

    if has_bell:
        visit(ben, tab=page.context.new_page(), token_url="/token")
    else:
        site.supply_token = ben.token
        page.evaluate("() => dispatchEvent(new Event('focus'))")

    expect(page.locator(".badge")).to_have_text("2")
    expect(page.get_by_text("Private")).to_have_count(0)


@pytest.mark.parametrize("how", ["focus", "revoke_tokens"])
def test_rows_leave_the_screen_when_the_session_has_ended(stack, page, site, visit, ana, how):
    ana.notify("Private")
    visit(ana, token_url="/token")
    expect(page.locator(".title")).to_have_text(["Private"])

    site.supply_token = None
    if how == "focus":
        page.evaluate("() => dispatchEvent(new Event('focus'))")
    else:
        stack.call("revoke_tokens", ana.id)

    expect(page.locator(".list")).to_contain_text("Sign in again")
    expect(page.locator(".title")).to_have_count(0)
