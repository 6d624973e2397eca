"""The page that `tocsin preview --serve` serves, in Chromium. The tests share one server."""

import json
from functools import partial

import pytest
import trio
from playwright.sync_api import expect

from tests.preview import shop
from tests.support.broken_daemon import BROKEN
from tests.support.daemon import ROOT


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    directory = shop.make(tmp_path_factory.mktemp("shop"))
    with shop.serving(directory) as port:
        yield directory, port


@pytest.fixture
def save(served, stack, page, monkeypatch):
    """Opens the page. Gives the way to save another catalog."""
    directory, port = served
    shop.make(directory)
    monkeypatch.setattr(stack.network, "connect", partial(trio.open_tcp_stream, "127.0.0.1", port))
    page.goto(stack.url)
    expect(page.locator("#status")).to_have_text("Live")
    return (directory / "catalog.toml").write_text


def choose(page, *names):
    for name in names:
        page.get_by_role("radio", name=name, exact=True).check()


def test_it_follows_the_files_and_keeps_the_selection(page, save):
    subject, email = page.locator(".letter h4"), page.frame_locator("iframe").locator("body")
    expect(subject).to_have_text("Order 1042 is on its way")
    expect(email).to_contain_text("Northwind")
    choose(page, "fr", "Phone")
    expect(subject).to_have_text("La commande 1042 est en route")

    save(shop.CATALOG.replace("est en route", "est {{ en route"))
    expect(page.locator("#broken")).to_contain_text("email[2].subject.fr")
    expect(subject).to_have_text("La commande 1042 est en route")

    save(shop.CATALOG.replace("Follow it", "{{ carrier }} has it"))
    expect(page.locator("#broken")).to_be_hidden()
    expect(page.locator("#failure")).to_contain_text("carrier")
    expect(page.get_by_role("link", name="order.shipped")).to_contain_text("sample fails")

    save(shop.CATALOG.replace("Follow it", "Track it"))
    expect(email).to_contain_text("Track it")
    expect(page.locator("#failure")).to_be_hidden()
    page.reload()
    expect(subject).to_have_text("La commande 1042 est en route")
    expect(page.locator("iframe")).to_have_css("width", "375px")


def test_an_email_is_shown_dark_or_light_whatever_the_machine_prefers(page, save):
    def is_dark():
        body = page.frame_locator("iframe").locator("body")
        expect(body).to_contain_text("Follow it")
        colour = body.evaluate("body => getComputedStyle(body).backgroundColor")
        return int(colour.partition("(")[2].partition(",")[0]) < 100

    for machine in "dark", "light":
        page.emulate_media(color_scheme=machine)
        for scheme in "Dark", "Light":
            choose(page, scheme)
            expect(page.locator(".paper")).to_have_attribute("data-scheme", scheme.lower())
            assert is_dark() is (scheme == "Dark")
    choose(page, "Text")
    expect(page.locator(".paper pre")).to_contain_text("Follow it at https://")


def test_it_follows_a_layout_and_takes_any_locale_and_zone(page, save, served, stack):
    email = page.frame_locator("iframe")
    shop.lay_out(served[0], "Harbour Street")
    save(shop.MARKDOWN)
    page.goto(f"{stack.url}/#kind=paid&locale=de&timezone=Asia/Tokyo")
    page.reload()
    expect(page.locator(".letter h4")).to_have_text("Paid at 23:00")
    expect(email.locator("strong")).to_have_text("1.234,50 €")

    shop.lay_out(served[0], "{{ street }}")
    expect(page.locator("#broken")).to_contain_text("layout.html")
    shop.lay_out(served[0], "Mill Lane")
    expect(email.locator(".footer")).to_contain_text("Mill Lane")
    choose(page, "en")
    expect(email.locator("strong")).to_have_text("€1,234.50")


def test_every_medium_is_drawn_and_fits_a_phone(page, save):
    svg = '<svg xmlns="http://www.w3.org/2000/svg" width="2000" height="900"/>'
    page.route(
        "https://shop.example.org/**",
        lambda route: route.fulfill(body=svg, content_type="image/svg+xml"),
    )
    page.set_viewport_size({"width": 320, "height": 640})
    save(shop.RICH)

    expect(page.locator("#kind")).to_have_text("invoice.due")
    expect(page.locator("[data-look=row] img.picture")).to_have_js_property("naturalWidth", 2000)
    for look, words in {
        "banner": "Pay",
        "letter": "invoice.txt, terms.pdf",
        "post": "Invoice 1042 is due",
        "bubble": "3 segments",
    }.items():
        expect(page.locator(f"[data-look={look}]").first).to_contain_text(words)
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_an_edited_payload_is_kept_and_stays_text(page, save):
    editor, title = page.get_by_role("textbox", name="Payload"), page.locator("[data-look=row] h4")
    page.get_by_role("searchbox").fill("LIKED")
    page.get_by_role("searchbox").press("Enter")
    expect(title).to_have_text("Ben liked it")

    editor.fill('{"author": ')
    expect(page.locator("#syntax")).to_contain_text("not valid JSON")
    editor.fill(json.dumps({"author": "ana", "by": "<b>Cy</b>"}))
    choose(page, "5")
    expect(title).to_have_text("<b>Cy</b> and 4 more liked it")
    save(shop.CATALOG.replace("liked it", "loved it"))
    expect(title).to_have_text("<b>Cy</b> and 4 more loved it")
    page.reload()
    expect(title).to_have_text("<b>Cy</b> and 4 more loved it")

    page.get_by_role("button", name="Reset").click()
    expect(title).to_have_text("Ben and 4 more loved it")
    page.go_back()
    expect(title).to_have_text("Order 1042 has shipped")


def test_an_error_of_the_server_is_shown_and_is_not_live(stack, page, monkeypatch, tmp_path):
    directory, status, fault = shop.make(tmp_path), page.locator("#status"), page.locator("#fault")
    with shop.serving(directory, BROKEN, PYTHONPATH=str(ROOT), BROKEN_BY="Follow it") as port:
        connect = partial(trio.open_tcp_stream, "127.0.0.1", port)
        monkeypatch.setattr(stack.network, "connect", connect)
        page.goto(stack.url)
        expect(fault).to_contain_text("TypeError in actors.media.")
        expect(status).to_have_text("Server error")
        expect(page.get_by_role("link", name="order.shipped")).to_contain_text("sample fails")

        (directory / "catalog.toml").write_text(shop.CATALOG.replace("Follow it", "Track it"))
        expect(status).to_have_text("Live")
        expect(fault).to_be_hidden()


def test_it_warns_of_a_swallowed_unsubscribe_link(page, save, served):
    shop.lay_out(served[0], "<!-- Northwind")
    save(shop.MARKDOWN)
    expect(page.locator(".warning")).to_contain_text("hides the unsubscribe link")
    shop.lay_out(served[0], "Northwind")
    expect(page.locator(".warning")).to_have_count(0)
