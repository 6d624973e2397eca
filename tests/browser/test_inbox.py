"""The bell's list, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.browser.stack import eventually


def titles(page):
    return page.locator(".rows .title")


def test_an_empty_inbox_fills_live_and_follows_reads_and_retractions(stack, page, visit, ana):
    visit(ana)
    expect(page.get_by_text("You’re all caught up")).to_be_visible()
    expect(page.locator(".badge")).to_be_hidden()

    ana.notify("First")
    ana.notify("Second", dedup_key=ana.id)
    expect(titles(page)).to_have_text(["Second", "First"])
    expect(page.get_by_role("button", name="Notifications, 2 unread")).to_have_text("2")
    expect(page.locator("[aria-live] p").last).to_have_text("New notification: Second")

    stack.call("mark_read", ana.id, [ana.rows("inbox")[0]["id"]])
    expect(page.locator(".unread .title")).to_have_text(["Second"])
    expect(page.locator(".badge")).to_have_text("1")

    stack.call("retract", ana.id)
    expect(titles(page)).to_have_text(["First"])
    expect(page.locator(".badge")).to_be_hidden()


def test_an_edited_message_changes_in_place(stack, page, visit, ana, ben):
    message = {"channel": stack.channel("design", ana, ben), "message_id": ana.id, "sender": ben.id}
    visit(ana)
    stack.send("channel_message", message | {"text": "Lunch at noon"})
    expect(page.locator(".body")).to_contain_text(["Lunch at noon"])

    stack.send("message_edited", {"message_id": ana.id, "text": "Lunch at one"})
    expect(page.locator(".body")).to_contain_text(["Lunch at one"])
    expect(titles(page)).to_have_count(1)


def test_marking_one_and_then_all_as_read(page, visit, ana):
    for title in ("One", "Two", "Three"):
        ana.notify(title)
    visit(ana)

    page.get_by_role("listitem").filter(has_text="Two").get_by_label("Mark as read").click()
    eventually(ana.unread, ["One", "Three"])
    expect(page.locator(".badge")).to_have_text("2")

    page.get_by_role("button", name="Mark all read").click()
    eventually(ana.unread, [])
    expect(page.locator(".unread")).to_have_count(0)


def test_a_mark_that_fails_is_undone_and_reported_until_recovery(stack, page, visit, ana):
    ana.notify("One")
    visit(ana)
    stack.run(stack.network.cut)

    page.get_by_role("button", name="Mark all read").click()

    expect(page.get_by_role("alert")).to_contain_text("That didn’t work")
    expect(page.locator(".unread .title")).to_have_text(["One"])
    expect(page.locator(".badge")).to_have_text("1")

    expect(page.get_by_text("Reconnecting…")).to_be_visible()
    stack.run(stack.network.mend)
    expect(page.get_by_text("That didn’t work")).to_be_hidden()


def test_overlapping_marks_that_fail_leave_the_right_count(page, visit, ana):
    ana.fill_inbox(3)
    visit(ana)
    held = []
    page.route("**/inbox/read", lambda route: held.append(route))
    for title in ("N0", "N1"):
        page.get_by_role("listitem").filter(has_text=title).get_by_label("Mark as read").click()
    page.get_by_role("button", name="Mark all read").click()
    expect(page.locator(".badge")).to_be_hidden()

    for _ in range(3):
        eventually(lambda: page.title() and held).pop(0).abort()

    expect(page.locator(".unread")).to_have_count(3)
    expect(page.locator(".badge")).to_have_text("3")


def test_arrivals_with_one_title_are_each_announced(page, visit, ana):
    visit(ana)
    page.locator("[aria-live]").evaluate("""(region) => {
        window.said = [];
        new MutationObserver((changes) => {
            said.push(...changes.flatMap((change) => [...change.addedNodes]));
        }).observe(region, {childList: true});
    }""")
    for _ in range(3):
        ana.notify("Build failed")
    said = "() => said.map((node) => node.textContent)"
    eventually(lambda: page.evaluate(said), ["New notification: Build failed"] * 3)


def test_paging_reaches_every_notification_once_while_new_ones_arrive(page, visit, ana):
    ana.fill_inbox(40)
    visit(ana)
    expect(titles(page)).to_have_count(20)
    ana.notify("N40")
    expect(titles(page)).to_have_count(21)

    page.get_by_role("button", name="Show older").click()

    expect(titles(page)).to_have_text(ana.unread()[::-1])
    expect(page.get_by_role("button", name="Show older")).to_be_hidden()
    expect(page.get_by_role("listitem").nth(21)).to_be_focused()


@pytest.mark.parametrize("means", ["mouse", "keyboard"])
def test_a_double_press_on_show_older_opens_no_row(page, visit, ana, means):
    ana.fill_inbox(25)
    visit(ana)
    page.evaluate("() => { window.opened = 0; addEventListener('tocsin-open', () => opened++) }")
    older = page.get_by_role("button", name="Show older")
    if means == "mouse":
        older.click()
    else:
        older.press("Enter")
    expect(titles(page)).to_have_count(25)

    if means == "mouse":
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
    else:
        page.keyboard.press("Enter")
    assert page.evaluate("() => opened") == 0


def test_it_speaks_the_language_of_the_page(page, site, visit, ana):
    ana.notify("Bonjour")
    site.lang = "fr-CA"
    visit(ana)
    expect(page.get_by_role("button", name="Notifications, 1 non lue")).to_be_visible()
    expect(page.locator("time")).to_have_text("à l’instant")
    expect(page.get_by_role("button", name="Tout marquer comme lu")).to_be_visible()
    page.get_by_role("button", name="Préférences").click()
    expect(page.get_by_role("switch", name="Heures calmes")).to_be_visible()


def test_french_has_every_string(stack, page, visit, ana):
    visit(ana)
    english, french = page.evaluate(
        """async (url) => {
            const {stringsFor} = await import(url);
            return ["en", "fr"].map((tag) => Object.keys(stringsFor(tag)));
        }""",
        f"{stack.url}/client/strings.js",
    )
    assert french == english


def test_markup_stays_text_and_only_web_links_are_links(page, site, visit, ana):
    markup = '<img src=x onerror="document.title=1"><b>bold</b> &amp;'
    for url in ("javascript:alert(1)", " JaVaScript:alert(1)", "data:text/html,x", "http://["):
        ana.notify(markup, body=markup, url=url)
    ana.notify("Elsewhere", url="https://example.org/a")
    visit(ana)

    expect(titles(page)).to_have_text(["Elsewhere", *[markup] * 4])
    expect(page.locator(".body")).to_have_text(["", *[markup] * 4])
    expect(page.locator(".panel :is(img, b)")).to_have_count(0)
    expect(page.locator("a[href]")).to_have_attribute("href", "https://example.org/a")


def test_a_row_that_an_earlier_release_left_blank_shows_a_placeholder(stack, page, visit, ana):
    ana.notify("Code 481516")
    stack.run(stack.app.execute, "update tocsin.contents set title = '' where title ~ '481516'")
    eventually(ana.unread, [""])
    visit(ana)
    expect(titles(page)).to_have_text(["Content no longer available"])


@pytest.mark.parametrize("width", [320, 500])
def test_the_panel_and_long_words_fit_a_narrow_screen(page, visit, ana, width):
    ana.notify("W" * 150, body="w" * 500)
    page.set_viewport_size({"width": width, "height": 600})
    visit(ana)
    box = page.get_by_role("dialog").bounding_box()
    assert 0 <= box["x"] < box["x"] + box["width"] <= width
    assert page.locator(".rows").evaluate("(list) => list.scrollWidth") <= box["width"]
    assert page.get_by_role("button", name="Close").is_visible() == (width == 320)


def test_colours_follow_the_system_the_theme_and_the_properties(page, visit, ana):
    visit(ana)
    panel, element = page.get_by_role("dialog"), page.locator("tocsin-bell")
    expect(panel).to_have_css("background-color", "rgb(255, 255, 255)")
    page.emulate_media(color_scheme="dark")
    expect(panel).to_have_css("background-color", "rgb(27, 29, 36)")
    element.evaluate("(bell) => bell.setAttribute('theme', 'light')")
    expect(panel).to_have_css("background-color", "rgb(255, 255, 255)")
    element.evaluate("(bell) => bell.style.setProperty('--tocsin-background', 'rgb(1, 2, 3)')")
    expect(panel).to_have_css("background-color", "rgb(1, 2, 3)")
