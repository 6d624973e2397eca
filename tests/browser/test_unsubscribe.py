"""The unsubscribe page, under a real pointer."""

import pytest
from playwright.sync_api import expect

from actors.rules.parsing.addresses import address_hash
from actors.rules.tokens.unsubscribe import sign_token
from storage.spellings import short_hash


def link(stack, user, category, *workspace):
    key = stack.run(stack.app.value, "select signing_key from tocsin.installation")
    token = sign_token(key, address_hash(f"{user.id}@example.org"), category, *workspace)
    return f"{stack.url}/unsubscribe/{token}"


def has_left(stack, user):
    query = "select count(*) > 0 from tocsin.unsubscribes where address_hash = $1"
    return stack.run(stack.app.value, query, address_hash(f"{user.id}@example.org"))


def test_a_second_tap_does_not_undo_the_first(stack, page, ana):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(link(stack, ana, "messages") + "/")
    box = page.get_by_role("button", name="Unsubscribe").bounding_box()
    spot = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))

    with page.expect_navigation():
        page.mouse.click(*spot)
    # Holds the new page a second into its life, however slow this machine is.
    page.evaluate("document.getAnimations().forEach((a) => { a.pause(); a.currentTime = 1000 })")
    page.mouse.click(*spot)
    page.evaluate("document.getAnimations().forEach((a) => a.play())")

    expect(page.get_by_role("button", name="Undo")).to_be_visible()
    assert (len(posts), has_left(stack, ana)) == (1, True)

    page.mouse.click(*spot)
    expect(page.get_by_role("heading")).to_have_text("You are subscribed again")
    assert not has_left(stack, ana)


def test_a_shared_sender_offers_to_stop_everywhere(stack, page, ana):
    stack.call("set_workspace", "shared", {"name": "Acme", "color": "#c2410c"})
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(link(stack, ana, "messages", short_hash("shared")))

    page.get_by_role("button", name="Unsubscribe").click()
    expect(page.get_by_role("main")).to_contain_text("no longer get “Messages” emails from Acme.")
    assert not has_left(stack, ana)

    page.get_by_role("button", name="Stop them in every workspace").click()
    expect(page.get_by_role("main")).to_contain_text("in any workspace.")
    assert has_left(stack, ana)

    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("heading")).to_have_text("You are subscribed again")
    page.goto(page.url.partition("?")[0])
    expect(page.get_by_role("heading")).to_have_text("Unsubscribe?")


def test_the_brand_stays_text_and_fits_a_phone(stack, page, ana):
    name = "<script>alert(1)</script>" + "W" * 170
    logo = "https://logo.example.org/it's(1).svg"
    svg = '<svg xmlns="http://www.w3.org/2000/svg" width="2000" height="100"/>'
    referrers = []

    def serve_logo(route):
        referrers.append(route.request.headers.get("referer"))
        route.fulfill(body=svg, content_type="image/svg+xml")

    page.route("https://logo.example.org/**", serve_logo)
    stack.call("set_workspace", "loud", {"name": name, "color": "#ff0", "logo_url": logo})
    page.set_viewport_size({"width": 320, "height": 600})
    page.goto(link(stack, ana, "news", short_hash("loud"), True))

    expect(page.locator("header")).to_have_text(name)
    expect(page.locator("header img")).to_have_js_property("naturalWidth", 2000)
    expect(page.get_by_role("button")).to_have_css("background-color", "rgb(255, 255, 0)")
    expect(page.get_by_role("button")).to_have_css("color", "rgb(0, 0, 0)")
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert not any(referrers)


@pytest.mark.parametrize(
    "preference",
    [
        {"email": False},
        {"categories": {"general": False}},
        {"media": {"general": {"email": False}}},
    ],
)
def test_undo_says_if_a_preference_still_stops_the_mail(stack, page, ana, preference):
    stack.call("set_user", ana.id, {"email": f"{ana.id}@example.org"})
    ana.notify("Hello", email=True)
    stack.call("set_preferences", ana.id, preference)
    page.goto(link(stack, ana, "general"))
    for name in ("Unsubscribe", "Undo"):
        page.get_by_role("button", name=name).click()
    expect(page.get_by_role("heading")).to_have_text("These emails are still turned off")


def test_back_shows_how_things_stand_and_changes_nothing(stack, page, ana):
    page.goto(link(stack, ana, "messages"))
    for name in ("Unsubscribe", "Undo"):
        page.get_by_role("button", name=name).click()
    expect(page.get_by_role("heading")).to_have_text("You are subscribed again")
    page.go_back()
    expect(page.get_by_role("heading")).to_have_text("Unsubscribe?")
    assert not has_left(stack, ana)
