"""The page that `tocsin demo` serves, in Chromium. The tests share one demo."""

import json
import re
import secrets
from functools import partial
from urllib.parse import urlsplit

import pytest
import trio
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.demo.running import running_demo


@pytest.fixture(scope="module")
def demo_port():
    with running_demo("--port=0") as demo:
        yield urlsplit(demo.address()).port


@pytest.fixture(autouse=True)
def _open_demo(demo_port, stack, page, monkeypatch):
    to_demo = partial(trio.open_tcp_stream, "127.0.0.1", demo_port)
    monkeypatch.setattr(stack.network, "connect", to_demo)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(stack.url)
    expect(page.locator("#status")).to_have_text("Live")
    yield
    assert [url for url in requests if not url.startswith(f"{stack.url}/")] == []


def write(page, name, text):
    page.get_by_role("radio", name=name).check()
    submit(page, text)


def box(page):
    return page.get_by_label("Message", exact=True)


def submit(page, text):
    box(page).fill(text)
    page.get_by_role("button", name="Send").click()


def act(page, user, action, **body):
    assert page.evaluate(
        "([url, body]) => fetch(url, {method: 'POST', body}).then((response) => response.ok)",
        [f"/demo/{user}/{action}", json.dumps(body)],
    )


def as_user(page, user, method, path, body):
    """Does what their bell would."""
    script = """async ([user, method, path, body]) => {
        const token = await (await fetch(`/demo/${user}/token`)).text();
        const headers = {authorization: `Bearer ${token}`, "content-type": "application/json"};
        return (await fetch(`/v1/me/${path}`, {method, headers, body})).status;
    }"""
    assert page.evaluate(script, [user, method, path, json.dumps(body)]) in (200, 204)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def message(page, text):
    return page.locator("#messages > li").filter(has_text=text)


def texts_after_all_acts(page):
    """Anything that a click set off has been done by the time that a later message shows."""
    act(page, "ada", "post", text=(last := secrets.token_hex()))
    expect(message(page, last)).to_be_visible()
    return page.locator("#messages p").all_text_contents()[:-1]


def centre(element):
    place = element.bounding_box()
    return place["x"] + place["width"] / 2, place["y"] + place["height"] / 2


def slow_double_click(page, element, between):
    """The page has changed under the pointer by the second click."""
    page.mouse.move(*centre(element))
    for count in 1, 2:
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        between()


def use_tool(page, text, tool):
    shown_tool(page, text, tool).click()


def shown_tool(page, text, tool):
    message(page, text).hover()
    return message(page, text).locator(".tools").get_by_role("button", name=tool)


def entry(page, text):
    """By its own words, since a digest that arrives later quotes them too."""
    return page.locator(".entry").filter(has=page.locator("header, .quote", has_text=text)).first


def line(entry, kind):
    return entry.locator(f"[data-kind={kind}] .line")


def lines_of(entry, name):
    return entry.locator(".line").filter(has=entry.page.locator(".who", has_text=name))


def open_bell(page, user):
    page.locator(f"#{user} .bell").click()
    panel = page.locator(f"#{user} .panel")
    expect(panel.locator(".rows .title").first).to_be_visible()
    return panel


def test_it_starts_with_sample_traffic_in_the_chat_the_bells_and_the_feed(page):
    expect(page.locator("#messages > li").first).to_contain_text("Release 2.4 is ready")
    expect(page.locator("#cleo p").first).to_contain_text("highlights “deploy”")
    expect(open_bell(page, "ben")).to_contain_text("Cleo mentioned you in #launch")
    page.keyboard.press("Escape")

    first = page.locator(".entry", has_text="Release 2.4").last
    expect(line(first, "ios")).to_contain_text("Ada in #launch")
    expect(line(first, "held")).to_contain_text("Dara")
    expect(line(first, "skipped")).to_contain_text(["self", "mentions_only"])
    line(first, "ios").click()
    expect(first.locator("[data-kind=ios] pre")).to_contain_text('"aps"')


def test_a_message_is_edited_and_retracted_in_the_bells_too(page):
    write(page, "Cleo", "Lunch at noon")
    expect(line(entry(page, "Lunch at noon"), "web")).to_contain_text("Cleo in #launch")

    use_tool(page, "Lunch at noon", "Edit")
    submit(page, "Lunch at one, @ben")
    expect(line(entry(page, "Cleo edits"), "android")).to_contain_text("Cleo mentioned you")
    expect(lines_of(entry(page, "Cleo edits"), "Ada")).to_contain_text("is not newly mentioned")
    inbox = open_bell(page, "ada")
    expect(inbox).to_contain_text("Lunch at one, @ben")
    page.keyboard.press("Escape")

    use_tool(page, "Lunch at one", "Retract")
    expect(page.locator("#messages")).not_to_contain_text("Lunch")
    retraction = entry(page, "Cleo retracts")
    expect(retraction).to_contain_text("Lunch at one")
    for name in ("Ada", "Ben"):
        expect(lines_of(retraction, name)).to_contain_text("it has left their bell")
    expect(open_bell(page, "ada")).not_to_contain_text("Lunch")


def test_replies_and_reactions_reach_the_author(page):
    box(page).press_sequentially("Who has the key?")
    page.keyboard.press("Enter")
    page.get_by_role("radio", name="Dara").check()
    use_tool(page, "Who has the key?", "Reply")
    submit(page, "I do, after the deploy")  # Cleo's word, which the tips say threads ignore.
    expect(page.locator("#messages > .reply").last).to_contain_text("I do")
    expect(line(entry(page, "Dara replies"), "web")).to_contain_text("Dara replied to a thread")
    expect(line(entry(page, "Dara replies"), "skipped").locator(".what")).to_contain_text(
        ["is not in this thread", "is not in this thread", "their own act"]
    )

    use_tool(page, "Who has the key?", "👀")
    expect(line(entry(page, "Dara reacts"), "web")).to_contain_text("Dara reacted with 👀")
    page.get_by_role("button", name="👀 1").click()
    expect(entry(page, "Dara takes back")).to_be_visible()
    expect(open_bell(page, "ada")).not_to_contain_text("👀")


def test_the_domain_event_arrives_by_each_medium_and_a_reply_comes_back(page):
    page.get_by_role("radio", name="Ben").check()
    page.get_by_role("button", name="Fire invoice.paid").click()
    paid = entry(page, "Ben’s invoice")
    expect(line(paid, "android")).to_contain_text("has been paid")
    expect(line(paid, "email")).to_contain_text("Northwind paid invoice")
    expect(line(paid, "webhook")).to_contain_text("invoice.paid")
    page.get_by_role("button", name="Answer its email").click()
    answered = entry(page, "Ben answers by email")
    expect(answered.locator(".quote")).to_have_text("Thanks! Could you send me the receipt?")
    expect(line(answered, "webhook")).to_contain_text("tocsin.replied")
    expect(open_bell(page, "ben")).to_contain_text("has been paid")


def test_a_burst_of_orders_is_one_row_one_push_and_one_email(page):
    page.get_by_role("radio", name="Cleo").check()
    page.get_by_role("button", name="Five orders").click()
    orders = entry(page, "order from Cleo")
    expect(line(orders, "email")).to_contain_text("5 orders to ship")
    expect(line(orders, "ios")).to_contain_text("5 new orders")
    expect(line(orders, "slack")).to_contain_text("5 new orders")
    expect(orders.locator(".line")).to_have_count(3)
    expect(open_bell(page, "cleo").locator(".title", has_text="order")).to_have_text("5 new orders")
    page.keyboard.press("Escape")


def test_what_quiet_hours_hold_is_followed_until_it_is_sent_or_dropped(page):
    dara = page.locator("#dara")
    act(page, "dara", "invoice")
    act(page, "ada", "post", text="Never mind")
    paid = lines_of(entry(page, "Dara’s invoice"), "Dara")
    expect(paid).to_have_text([re.compile("Held.*push waits"), re.compile("Held.*email waits")])
    regretted = lines_of(entry(page, "Never mind"), "Dara")
    expect(regretted).to_contain_text("Held")
    use_tool(page, "Never mind", "Retract")
    expect(regretted).to_have_text(re.compile("Dropped.*no push: it was retracted"))

    end = dara.get_by_role("button", name="End quiet hours")
    start = dara.get_by_role("button", name="Start quiet hours")
    slow_double_click(page, end, between=expect(start).to_be_visible)
    summary = line(entry(page, "Held pushes leave"), "web")
    expect(summary).to_contain_text("notifications during your quiet hours")
    expect(paid).to_have_text([re.compile("Email.*Northwind"), re.compile("Sent.*in the summary")])
    expect(page.locator("[data-kind=held]", has_text="Dara")).to_have_count(0)

    start.click()
    expect(dara).to_contain_text("quiet 22:00–07:00")
    write(page, "Ada", "Good night, @dara")
    night = lines_of(entry(page, "Good night"), "Dara")
    expect(night).to_contain_text(["push waits for quiet hours", "email goes if this stays unread"])
    act(page, "dara", "invoice")
    expect(paid).to_contain_text(["push waits", "email waits"])
    as_user(page, "dara", "POST", "inbox/read", {})
    as_user(page, "dara", "PATCH", "preferences", {"quiet_hours": None, "email": False})
    expect(paid.last).to_have_text(re.compile("Dropped.*no email: they have turned email off"))
    expect(night.first).to_have_text(re.compile("Dropped.*no push: they had read it"))


def test_whatever_a_bell_can_choose_is_described_and_followed(page):
    later = {"paused_until": "2999-01-01T00:00:00Z", "media": {"billing": {"email": "weekly"}}}
    as_user(page, "ada", "PATCH", "preferences", later | {"quiet_hours": {"days": ["sunday"]}})
    expect(page.locator("#ada p").first).to_have_text(
        "Browser, WhatsApp · billing email weekly · quiet on Sun · paused"
    )
    as_user(page, "ada", "PATCH", "preferences", {"quiet_hours": None})
    page.get_by_role("button", name="Fire invoice.paid").click()
    paid = lines_of(entry(page, "Ada’s invoice"), "Ada")
    expect(paid).to_contain_text(["push waits for their pause", "email waits for their digest"])

    undone = {"paused_until": None, "media": {"billing": {"email": None}}}
    as_user(page, "ada", "PATCH", "preferences", undone)
    expect(paid.first).to_have_text(re.compile("Web Push.*has been paid"))
    expect(paid.filter(has_text="push waits")).to_have_count(0)


def test_what_is_marked_as_a_mention_is_what_the_daemon_takes_for_one(page):
    for text, marked in [
        ("1 `@ben` x.example/@ben @ben-hur @ben/kit @benny me@ben", []),
        ("2 `@ben`, so _thanks ＠BEN_", ["＠BEN"]),
        ("3 hello @everyone", ["@everyone"]),
    ]:
        write(page, "Ada", text)
        expect(message(page, text).locator("p")).to_have_text(text)
        expect(message(page, text).locator("mark")).to_have_text(marked)
        heard = "mentioned you" if marked else "wants mentions only"
        expect(lines_of(entry(page, text), "Ben").first).to_contain_text(heard)


def test_nothing_that_was_typed_is_lost(page):
    act(page, "ben", "post", text="Tpyo")
    use_tool(page, "Tpyo", "Reply")
    box(page).fill("Half a thought")
    use_tool(page, "Tpyo", "Edit")
    expect(box(page)).to_have_value("Tpyo")
    box(page).fill("Typo")
    page.get_by_role("radio", name="Cleo").check()
    expect(box(page)).to_have_value("Half a thought")
    use_tool(page, "Tpyo", "Edit")
    expect(box(page)).to_have_value("Typo")
    given_back = partial(expect(box(page)).to_have_value, "Half a thought")
    slow_double_click(page, page.get_by_role("button", name="Send"), between=given_back)
    expect(message(page, "Typo")).to_contain_text("edited")
    expect(page.locator("#mode")).to_contain_text("Replying to Ben")

    box(page).press("Escape")
    box(page).clear()
    page.keyboard.insert_text("🎉" * 2003)
    page.keyboard.press("Enter")
    expect(page.locator("#excess")).to_have_text("A message holds 2,000 characters: cut 3.")
    press(page, *["Backspace"] * 3, "Enter")
    expect(page.locator("#messages p").last).to_have_text("🎉" * 2000)
    message(page, "🎉🎉").focus()  # So tall that scrolling to its tools may end a hover.
    use_tool(page, "🎉🎉", "Retract")


def test_a_double_click_acts_once(page):
    for text in "Keep one", "Keep two", "Take this", "Keep three":
        act(page, "ada", "post", text=text)
    expect(message(page, "Keep three")).to_be_visible()
    counted = expect(message(page, "Keep two").locator(".tally")).to_be_visible
    slow_double_click(page, shown_tool(page, "Keep two", "👍"), between=counted)

    use_tool(page, "Take this", "Retract")
    expect(message(page, "Take this")).to_have_count(0)
    shown_tool(page, "Keep three", "Retract").hover()  # As if it had come under the pointer.
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    assert texts_after_all_acts(page)[-3:] == ["Keep one", "Keep two", "Keep three"]
    expect(message(page, "Keep two").locator(".tally")).to_have_text("👍 1")


def test_on_a_phone_a_tap_shows_the_tools_and_uses_none(page, phone):
    tops = [page.locator(each).bounding_box()["y"] for each in (".tips", ".chat", ".feed")]
    assert tops == sorted(tops)

    texts = [f"Tap {number}" for number in range(4)]
    for text in texts:
        act(page, "ada", "post", text=text)
    for text, from_right in zip(texts, (30, 90, 140, 200), strict=True):
        width = message(page, text).bounding_box()["width"]
        message(page, text).tap(position={"x": width - from_right, "y": 12})
        expect(message(page, text).get_by_role("button", name="Retract")).to_be_visible()
    expect(page.locator("#mode")).to_be_hidden()
    assert texts_after_all_acts(page)[-4:] == texts
    expect(message(page, "Tap ").locator(".tally")).to_have_count(0)

    message(page, "Tap 3").get_by_role("button", name="Retract").tap()
    expect(message(page, "Tap ")).to_have_count(3)


def test_a_narrow_phone_has_room_for_every_tool_and_for_a_long_messages_sends(page, phone):
    page.set_viewport_size({"width": 320, "height": 568})
    act(page, "ada", "post", text="Narrow " * 280)
    assert entry(page, "Narrow").locator(".quote").bounding_box()["height"] < 50
    parent = int(message(page, "Narrow").get_attribute("id").removeprefix("message-"))
    act(page, "ben", "reply", message=parent, text="Indented")
    message(page, "Indented").tap()
    retract = message(page, "Indented").get_by_role("button", name="Retract")
    box, chat = retract.bounding_box(), page.locator("#messages").bounding_box()
    assert box["x"] + box["width"] <= chat["x"] + chat["width"]


def test_the_keyboard_reaches_everything_in_a_few_presses(page):
    for text in "Key one", "Key two", "Key three":
        act(page, "ada", "post", text=text)
    expect(message(page, "Key three")).to_be_visible()
    press(page, "Tab", "Enter")
    expect(box(page)).to_be_focused()

    page.get_by_role("link", name="Skip to the message box").focus()
    press(page, *["Tab"] * (2 * 4 + 1))  # Each person has a button and a bell.
    expect(message(page, "Key three")).to_be_focused()
    press(page, "ArrowUp", "Tab", "Enter")
    expect(message(page, "Key two").locator(".tally")).to_have_text("👍 1")
    expect(message(page, "Key two")).to_be_focused()
    press(page, *["Tab"] * 7, "Enter")
    expect(message(page, "Key two")).to_have_count(0)
    expect(message(page, "Key three")).to_be_focused()
    press(page, "ArrowUp", *["Tab"] * 8)
    expect(box(page)).to_be_focused()

    for theme in "light", "dark":
        page.emulate_media(color_scheme=theme)
        results = Axe().run(page)
        assert results.violations_count == 0, results.generate_report()


def test_the_header_and_the_notice_agree_on_whether_it_has_stopped(page):
    status, notice = page.locator("#status"), page.locator("#problem")
    page.route("**/demo/ada/post", lambda route: route.abort(), times=1)
    submit(page, "Anyone there?")
    expect(notice).to_have_text("That didn’t work: the demo gave no answer.")
    expect(box(page)).to_have_value("Anyone there?")

    page.route("**/demo/**", lambda route: route.abort())
    expect(status).to_have_text("Stopped")
    expect(notice).to_contain_text("The demo has stopped")
    page.unroute("**/demo/**")
    expect(status).to_have_text("Live")
    expect(notice).to_be_empty()


def test_markup_stays_text_and_a_long_word_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    text = "<img src=x onerror=alert(1)><b>bold</b>" + "w" * 300
    write(page, "Ben", text)
    expect(page.locator("#messages p").last).to_have_text(text)
    sent = entry(page, "<img src=x")
    line(sent, "web").first.click()
    expect(sent.locator("pre").first).to_contain_text(text)
    expect(page.locator("main img")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
