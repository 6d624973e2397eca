"""Connecting Telegram from the bell, in Chromium."""

from playwright.sync_api import expect

from tests.browser.stack import eventually


def test_telegram_is_connected_and_one_category_is_turned_off(stack, page, preferences, ana):
    telegram = stack.sandbox.telegram
    chat = telegram.chat()
    page.context.route("https://t.me/**", lambda route: route.fulfill(body="Press Start"))
    preferences()
    expect(page.locator(".grid .contact")).to_have_count(0)

    with page.context.expect_page() as opened:
        page.get_by_role("button", name="Connect Telegram").click()
    expect(opened.value.get_by_text("Press Start")).to_be_visible()
    expect(page.get_by_role("link", name="Finish in Telegram")).to_be_visible()
    start = telegram.press_start(f"{stack.daemon_url}/v1/hooks/telegram", chat, opened.value.url)
    assert stack.run(start.post) == 200
    opened.value.close()

    expect(page.get_by_role("switch", name="Telegram")).to_be_checked()
    page.get_by_label("Likes: Telegram").click()
    eventually(lambda: ana.preference("media"), {"likes": {"telegram": False}})

    ana.notify("Ben liked it", category="likes")
    ana.notify("Your export is ready")
    eventually(lambda: chat.texts, ["Your export is ready"])
    assert "telegram_off" in [each["reason"] for each in ana.rows("skips")]

    page.get_by_role("button", name="Disconnect Telegram").click()
    expect(page.get_by_role("button", name="Connect Telegram", exact=True)).to_be_visible()
    expect(page.locator(".grid .contact")).to_have_count(0)
    assert ana.rows("contacts") == []
