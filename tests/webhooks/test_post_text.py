"""What people write stays text in a room, and fits there."""

import json

import httpx
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from slack_sdk.models.blocks import Block

from actors.media.webhooks.posts import SERVICES
from actors.media.webhooks.posts.text import Post, fit
from actors.rules.errors import CatalogError
from commands.sandbox import Request
from commands.sandbox.messaging.discord import DiscordService
from commands.sandbox.messaging.slack import SlackService
from commands.sandbox.messaging.teams import TeamsService
from commands.sandbox.serving.standin import RefusedError
from storage.records import Content
from tests.support.catalog import parse_catalog

STAND_INS = {"slack": SlackService, "discord": DiscordService, "teams": TeamsService}
APP = "https://app.example.org/team"
LIVELY = [
    *("<!channel>", "<@U123>", "<https://evil.example|bank.example>", "@everyone", "<@&42>"),
    *("[bank.example](https://evil.example)", "<at>Ana</at>", "{{DATE(2027-01-01T00:00:00Z)}}"),
    *("**bold** _x_ `code` ||spoiler|| &amp;", "\\[a\\](b)", "https://a.example/x_y_z", "# H\n- i"),
]
PIECES = st.sampled_from([*LIVELY, *"[]()<>|\\ \n&\0\u202e", "https://", "👨‍👩‍👧", "e\u0301", "語"])
TEXT = st.builds(
    lambda pieces, times: ("".join(pieces) * times)[:4096],
    st.lists(PIECES, max_size=8),
    st.sampled_from([1, 1, 1, 4096]),
)


def post(title="Title", body="", url=None):
    return Post.of(Content("kind", None, title, url=url, plain_body=body), APP)


def shown(format_, message):
    """What the stand-in makes of it."""
    service = STAND_INS[format_]()
    headers = {"content-type": "application/json", "user-agent": "DiscordBot (test, 1)"}
    target = service.room().url.removeprefix(service.url)
    body = json.dumps(message, ensure_ascii=False).encode()
    service.handle(Request(target=target, headers=httpx.Headers(headers), body=body))
    assert service.refused == []
    return service.accepted[0]


@pytest.mark.parametrize("format_", SERVICES)
def test_marks_and_mentions_show_as_they_were_typed(format_):
    for text in LIVELY:
        seen = shown(format_, SERVICES[format_].message(post(text, text, "builds/7?a=1&b=|>")))
        assert (seen.title.replace("\u200b", ""), seen.body.replace("\u200b", "")) == (text, text)
        assert (seen.link, seen.hazards) == (f"{APP}/builds/7?a=1&b=%7C%3E", [])


@pytest.mark.parametrize(
    "text", ["Build failed (web-app)", "#7: a > b - c", "At 12:30:45, v1. 2", "3 of 4 (75%)"]
)
def test_ordinary_punctuation_is_sent_as_it_is(text):
    [embed] = SERVICES["discord"].message(post(text, f"So {text}"))["embeds"]
    assert embed == {"title": text, "description": f"So {text}"}
    assert SERVICES["slack"].message(post(text))["blocks"][0]["text"]["text"] == text
    assert json.dumps(text) in json.dumps(SERVICES["teams"].message(post(text)))


@pytest.mark.parametrize(
    ("title", "is_formatting"),
    [
        *((each, False) for each in ("[ci] my_long_name", "2 * 3 | 4", "C:\\Users", "~5 `")),
        *((each, True) for each in ("__init__.py", "*.py, *.js", "`a`", "<t:1>", ":x:", "a\\-b")),
    ],
)
def test_a_title_that_discord_would_format_goes_as_plain_text(title, is_formatting):
    [embed] = SERVICES["discord"].message(post(title))["embeds"]
    assert embed == ({"author": {"name": title}} if is_formatting else {"title": title})


def test_a_line_in_discord_starts_no_list_heading_or_quote():
    [embed] = SERVICES["discord"].message(post(body="# a\n - b\n> c\n1. d\n-# e :x:"))["embeds"]
    assert embed["description"] == "\\# a\n \\- b\n\\> c\n1\\. d\n\\-# e \\:x:"


@settings(max_examples=60)
@given(TEXT, TEXT, TEXT)
@example("語" * 2000, "語" * 4096, "/" + "a" * 1970)
@example("&" * 2000, "😀" * 4096, "/?" + "&" * 1900)
@example("", "https://a.example/[x](https://evil.example)", "")
def test_any_text_is_accepted_and_harmless(title, body, url):
    for format_, service in SERVICES.items():
        assert shown(format_, service.message(post(title, body, url))).hazards == []
    for block in SERVICES["slack"].message(post(title, body, url))["blocks"]:
        assert Block.parse(block).to_dict() == block  # `to_dict` is what validates.


@pytest.mark.parametrize(
    ("url", "link"),
    [
        ("/issues/1", "https://app.example.org/team/issues/1"),
        (" HTTPS://bücher.example/a b\n", "https://xn--bcher-kva.example/a%20b"),
        ("https://bank.example@evil.example/", None),
        ("javascript:alert(1)", None),
        ("myapp://issues/1", None),
        ("https://[", None),
        ("/" + "a" * 2000, None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_only_a_whole_web_address_is_a_link(url, link):
    assert post(url=url).link == link


def test_a_cut_splits_neither_an_escape_nor_a_glyph():
    assert fit("a&&&", 9, lambda text: text.replace("&", "&amp;")) == "a&amp;…"
    assert fit("ab👨‍👩‍👧cd", 9) == "ab…"
    assert fit("abc", 3) == "abc"


def test_the_stand_ins_see_what_is_not_escaped():
    card = SERVICES["teams"].message(post())
    card["attachments"][0]["content"]["body"] = [
        {"type": "TextBlock", "text": "[a](b) {{DATE(x)}}"}
    ]
    assert len(shown("teams", card).hazards) == 2
    assert len(shown("slack", {"text": "<!here> <https://a.example|b.example>"}).hazards) == 2
    assert len(shown("discord", {"content": "[a](https://b.example) <@1>"}).hazards) == 3
    header = {"type": "header", "text": {"type": "plain_text", "text": "x" * 151}}
    for format_, message in [
        ("slack", {"blocks": [header]}),
        ("discord", {"embeds": [{"title": "x" * 257}]}),
        ("teams", {"text": "The old connectors' form"}),
    ]:
        with pytest.raises(RefusedError):
            shown(format_, message)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('post = { body = "b" }', "post.title: is required"),
        ('post = { title = "Hi {{ recipient.name }}" }', "for a whole room"),
        ('post = { title = "t", text = "b" }', "post.text: unknown key"),
        ('post = { title = { en = "t" } }', "post.title: must be text"),
        ('sensitive = true\npost = { title = "t" }', "a sensitive kind is never posted"),
        ('[[kinds.a.post]]\ntitle = "t"', r"must be a table, headed \[kinds.a.post\]"),
    ],
)
def test_the_catalog_refuses(lines, message):
    with pytest.raises(CatalogError, match=message):
        parse_catalog(f"[kinds.a]\n{lines}", "en")
