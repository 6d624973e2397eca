"""Whatever users write, each service takes it, and shows it as text."""

import json
import re

import httpx
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from actors.media.messengers.dispatcher import post_of
from actors.media.telegram.text import message_of
from actors.media.webhooks.posts.slack import message as blocks_of
from actors.media.whatsapp.envelope import fitted
from actors.rules.displays import Action, Display
from actors.rules.errors import CatalogError
from commands.sandbox import Request
from commands.sandbox.messaging.slack_api import SlackApiService
from commands.sandbox.messaging.telegram import TelegramService
from storage.records import Content
from tests.support.catalog import parse_catalog

SID = "HX" + "0" * 32
PIECES = ["@everyone", "<!channel>", "<@U1>", "<https://evil.example|bank>", "[a](https://b.c)"]
PIECES += ["😀", "é", " ", "     ", "\n", "\t", "&", "*", "/", "x" * 1500, "@ana " * 60]
WORDS = st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=8).map("".join)
LONG_LINK = "/" + "p" * 1900


def request(target, body, **headers):
    headers = httpx.Headers({"content-type": "application/json"} | headers)
    return Request(target=target, headers=headers, body=json.dumps(body).encode())


@given(WORDS, WORDS, WORDS, st.sampled_from(["/a?b=1&c=<2>", LONG_LINK, "myapp://open"]))
@example("😀" * 2000, "@ana 😀" * 9000, "😀" * 2000, LONG_LINK)
def test_slack_and_telegram_take_it_and_it_mentions_nobody(title, body, label, url):
    extras = Display(actions=(Action(label or "Open", url),) * 3).as_json()
    content = Content("notify", "general", title, body, url, extras=extras)
    post = post_of(content, "https://app.example.org")
    slack, telegram = SlackApiService(), TelegramService()

    to = {"channel": slack.team.member().address}
    token = f"Bearer {slack.team.token}"
    slack.handle(request("/api/chat.postMessage", {**to, **blocks_of(post)}, authorization=token))
    to = {"chat_id": int(telegram.chat().address)}
    telegram.handle(request(f"/bot{telegram.token}/sendMessage", {**to, **message_of(post)}))

    for [message] in slack.accepted, telegram.accepted:
        assert message.hazards == []
        assert ("https://app.example.org/" in message.text) is url.startswith("/")


def test_telegram_marks_a_name_after_a_slash_and_leaves_links_whole():
    body = "Ask @ana/@ben, or see https://blog.example/@cy"
    content = Content("notify", "general", "Hi", body, "/people?name=@dee")

    message = message_of(post_of(content, "https://app.example.org"))

    marked = [message["text"][each["offset"] :][: each["length"]] for each in message["entities"]]
    assert marked == ["Hi", "@ana", "@ben"]


def test_the_stand_ins_see_a_mention_and_a_disguised_link():
    slack, telegram = SlackApiService(), TelegramService()
    text = {"channel": slack.team.member().address, "text": "<!here> <https://a.example|b>"}
    slack.handle(request("/api/chat.postMessage", text, authorization=f"Bearer {slack.team.token}"))
    entities = [{"type": "text_link", "offset": 0, "length": 2, "url": "https://a.example"}]
    text = {"chat_id": telegram.chat().address, "text": "Hi @ana", "entities": entities}
    telegram.handle(request(f"/bot{telegram.token}/sendMessage", text))

    assert slack.accepted[0].hazards == ["<!here|>", "<https://a.example|b>"]
    assert telegram.accepted[0].hazards == ["text_link", "@ana"]


@given(WORDS)
def test_any_value_is_made_fit_for_a_whatsapp_template(value):
    fit = fitted(value)

    assert fit.strip()
    assert len(fit) <= 1000
    assert not re.search(r"[\n\r\t]|  ", fit)
    assert fitted(fit) == fit


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ('user = "u"', "template: is required"),
        ('user = "u", template = "Hello"', "Content SID"),
        (f'user = "u", template = {{ en = "{SID}", fr = "{{{{ sid }}}}" }}', "fr: must be an"),
        (f'phone = "p", template = "{SID}"', "use 'user'"),
        (f'user = "u", template = "{SID}", text = "Hi"', "use 'variables'"),
        (f'user = "u", template = "{SID}", variables = ["a"]', "variables: must be"),
        (f'user = "u", template = "{SID}", variables = {{ "a b" = "c" }}', "variable's name"),
    ],
)
def test_a_mistake_in_a_whatsapp_envelope_is_named(keys, problem):
    with pytest.raises(CatalogError, match=problem):
        parse_catalog(f"kinds.a.whatsapp = [{{ {keys} }}]", "en")
