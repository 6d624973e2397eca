import pytest

from actors.rules.text.links import WEB_LINK, find_links, joined

URL = "https://a.example/p"


def links(text):
    return [text[start:end] for start, end in find_links(text, WEB_LINK)]


@pytest.mark.parametrize(
    "around",
    [
        *[
            "请看 {}。谢谢",
            "请看{}，谢谢",
            "（{}）です",
            "「{}」",
            "{}を見て",
            "{}에서",
            "{}، شكرا",
            "{}।",
        ],
        *["**{}**", "**{}**s", "*see {}*.", "_{}_", "~~see {}~~", "`{}`", "{}🎉", "{}—now", "{}…"],
        *["[the plan]({}),and", "(see {}).", "<{}>", "„{}“", "‘{}’", "'{}'", "{}?"],
    ],
)
def test_a_link_takes_in_nothing_that_follows_it(around):
    assert links(around.format(URL)) == [URL]


@pytest.mark.parametrize(
    "path",
    [
        *["/A_(b)", "/Café_1914–18", "?a[0]=1&b=*,c", "?token=abc_", "/~a~", "/Москва"],
        *["/wiki/中文", "?q=銀座4丁目5番", "/wiki/제2차_세계_대전"],
    ],
)
def test_a_link_keeps_what_is_its_own(path):
    assert links(f"In snake_case (see {URL}{path}).") == [URL + path]


def test_links_that_touch_are_told_apart():
    assert links(f"[{URL}]({URL})、{URL} https://.") == [URL] * 3


# With an app_url whose path is /app, each url and the path that it leads to.
UNDER_APP = {
    "/orders/7?a=/app#b": "/app/orders/7?a=/app#b",
    "orders/7": "/app/orders/7",
    " /orders/7 ": "/app/orders/7",
    "/": "/app/",
    "/app": "/app",
    "/app?tab=1": "/app?tab=1",
    "/app/orders/7": "/app/orders/7",
    "/apple/7": "/app/apple/7",
    "/a:b": "/app/a:b",
}


@pytest.mark.parametrize("app_url", ["https://a.example/app", "https://a.example/app/"])
@pytest.mark.parametrize(("url", "path"), UNDER_APP.items())
def test_a_path_goes_under_that_of_the_application_once(app_url, url, path):
    assert joined(app_url, url) == f"https://a.example{path}"


@pytest.mark.parametrize(
    ("app_url", "url", "link"),
    [
        ("https://a.example", "/orders/7", "https://a.example/orders/7"),
        ("https://a.example/eu/app", "/eu/7", "https://a.example/eu/app/eu/7"),
        ("https://a.example/caf%C3%A9", "/café/7", "https://a.example/café/7"),
        ("https://a.example/app", "//b.example/7", "https://b.example/7"),
        ("https://a.example/app", "https://a.example/7", "https://a.example/7"),
        (None, "/orders/7", "/orders/7"),
    ],
)
def test_only_a_path_that_lacks_the_whole_of_the_applications_is_moved(app_url, url, link):
    assert joined(app_url, url) == link
