"""What a row shows, and where a click on it leads, in Chromium."""

from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.browser.stack import eventually
from tests.rules.test_links import UNDER_APP

LONG = "The export of your March orders has finished, with 14 warnings about addresses. " * 3
IS_CUT = "(part) => part.scrollHeight > part.clientHeight + 4"


def test_a_row_has_its_senders_face_an_image_and_actions(stack, page, site, visit, ana, ben):
    stack.call("set_user", ben.id, {"avatar_url": f"{site.url}/picture.svg"})
    actions = [{"label": "<b>Accept</b>", "url": "/accept"}, {"label": "Decline", "url": "decline"}]
    visit(ana, path="/teams/7")
    ana.notify("Join us", sender=ben.id, url="/invite", image="/picture.svg", actions=actions)

    for picture in (".avatar", ".image"):
        expect(page.locator(picture)).to_have_js_property("complete", True)
        expect(page.locator(picture)).to_have_js_property("naturalWidth", 300)
    expect(page.locator(".rows .actions a")).to_have_text(["<b>Accept</b>", "Decline"])
    page.get_by_role("link", name="Decline").click()
    expect(page).to_have_url(f"{site.url}/decline")
    eventually(ana.unread, [])


def test_links_go_under_the_path_of_the_app_url(stack, page, site, visit, ana):
    stack.call("set_workspace", "pathed", {"app_url": f"{site.url}/app"})
    for url in UNDER_APP:
        ana.notify("Listed", url=url, workspace="pathed")
    visit(ana)
    ana.notify("Streamed", workspace="pathed", actions=[{"label": "Pay", "url": "/pay"}])
    ana.notify("Elsewhere", url="/orders/7")

    paths = ["/orders/7", "/app/pay", *reversed(UNDER_APP.values())]
    hrefs = "(links) => links.map((link) => link.href)"
    links = page.locator(".rows a[href]")
    eventually(lambda: links.evaluate_all(hrefs), [site.url + path for path in paths])


def test_a_long_action_is_folded_like_a_long_body(page, visit, ana):
    ana.notify("Review", actions=[{"label": LONG, "url": "/review"}])
    visit(ana)
    assert page.locator(".actions a").bounding_box()["height"] < 60
    page.get_by_role("button", name="Show more").click()
    assert not page.locator(".actions a > *").evaluate(IS_CUT)


def test_pictures_that_cannot_be_loaded_give_way_to_initials(stack, page, site, visit, ana, ben):
    stack.call("set_user", ben.id, {"name": "émile de Vries", "avatar_url": f"{site.url}/blank"})
    ana.notify("Hello", sender=ben.id, image="/blank")
    visit(ana)
    expect(page.locator(".rows .mark")).to_have_text("ÉD")
    expect(page.locator(".rows img")).to_have_count(0)


def test_a_counted_row_replaces_itself_and_is_unread_once(stack, page, visit, ana, ben):
    visit(ana)
    like = {"user_id": ana.id, "liker": ben.id, "name": "Ben"}
    stack.send("post.liked", like)
    ana.notify("Between")
    stack.send("post.liked", like)
    stack.send("post.liked", like)

    expect(page.locator(".count")).to_have_text(["3"])
    expect(page.locator(".title")).to_have_text(["Ben and others liked your post", "Between"])
    expect(page.get_by_role("button", name="Unread, 3 in one, Ben and others")).to_be_visible()
    expect(page.locator(".badge")).to_have_text("2")


def test_following_a_notification_marks_it_read(page, site, visit, ana):
    ana.notify("Invoice", url="/invoices/7?tab=due")
    visit(ana)
    page.get_by_role("link", name="Invoice").click()
    expect(page).to_have_url(f"{site.url}/invoices/7?tab=due")
    eventually(ana.unread, [])


def test_an_application_can_route_a_click_itself(page, site, visit, ana):
    ana.notify("Invoice", url="/invoices/7")
    visit(ana)
    page.evaluate("""() => addEventListener("tocsin-open", (event) => {
        event.preventDefault();
        document.title = event.detail.url;
    })""")
    page.get_by_role("link", name="Invoice").click()
    expect(page).to_have_title("/invoices/7")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert page.url == f"{site.url}/"


def test_an_application_can_handle_an_action_itself(page, site, visit, ana):
    ana.notify("Join us", actions=[{"label": "Accept", "url": "/accept"}])
    visit(ana)
    page.evaluate("""() => addEventListener("tocsin-action", (event) => {
        event.preventDefault();
        document.title = `${event.detail.item.title} ${event.detail.action.url}`;
    })""")
    page.get_by_role("link", name="Accept").click()
    expect(page).to_have_title("Join us /accept")
    eventually(ana.unread, [])
    assert page.url == f"{site.url}/"


@pytest.mark.parametrize(("url", "press"), [(None, "Export"), ("/exports", "Show more")])
def test_a_long_body_can_be_read_in_full(page, visit, ana, url, press):
    ana.notify("Short", body="It fits.")
    ana.notify("Export", body=LONG, url=url)
    visit(ana)
    body = page.locator(".body").first
    expect(page.get_by_role("button", name="Show more")).to_have_count(1)
    assert body.evaluate(IS_CUT)

    page.get_by_role("button", name=press).click()

    expect(page.get_by_role("button", name="Show less")).to_be_visible()
    expect(body).to_have_text(LONG)
    assert not body.evaluate(IS_CUT)


def test_a_relative_url_resolves_against_the_site_as_its_push_does(page, site, visit, ana):
    ana.notify("Order 8", url="orders/8")
    visit(ana, path="/orders/7")
    expect(page.get_by_role("link")).to_have_attribute("href", f"{site.url}/orders/8")


def test_on_a_phone_a_link_to_the_same_page_closes_the_panel(phone, page, site, visit, ana):
    ana.notify("A comment", url="/orders/7#comment-3")
    visit(ana, path="/orders/7")
    page.get_by_role("link", name="A comment").tap()
    expect(page).to_have_url(f"{site.url}/orders/7#comment-3")
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_a_click_while_the_token_is_being_renewed_still_reads_the_row(page, site, visit, ana):
    ana.notify("Invoice", url="/invoices/7")
    visit(ana, token_url="/token")
    page.route("**/token", lambda route: None, times=1)
    with page.expect_request("**/token"):
        page.locator("tocsin-bell").evaluate("(bell) => { bell.client.renewToken().catch(String) }")

    page.get_by_role("link", name="Invoice").click()

    expect(page).to_have_url(f"{site.url}/invoices/7")
    eventually(lambda: page.title() and ana.unread(), [])


def test_days_are_counted_by_the_calendar(page, visit, ana):
    # In Paris, it is nine on Saturday morning.
    page.clock.set_fixed_time(datetime(2024, 3, 9, 8, tzinfo=UTC))
    for moment in ("03-01T12:00", "03-07T21:00", "03-08T00:30", "03-08T23:00"):
        ana.notify(moment, created_at=f"2024-{moment}+01:00")
    visit(ana)
    ages = ["10 hours ago", "yesterday", "2 days ago", "Mar 1, 2024"]
    expect(page.locator("time")).to_have_text(ages)


def test_a_click_on_the_time_opens_the_row(page, site, visit, ana):
    ana.notify("Order 8", url="/blank")
    visit(ana)
    page.locator("time").click()
    expect(page).to_have_url(f"{site.url}/blank")


def test_unfolding_a_row_keeps_the_focus_on_the_screen(page, visit, ana):
    ana.notify("Export", body="A line.\n" * 200)
    visit(ana)
    for name in ("Show more", "Show less"):
        page.get_by_role("button", name=name).press("Enter")
        expect(page.locator(".rows :focus")).to_be_in_viewport()
