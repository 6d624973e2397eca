"""No text crashes a parser, and eight times the text takes about eight times as long."""

import gc
import time
from contextlib import suppress
from uuid import UUID

import pytest

from actors.delivery.hooks import HookCall, HookRefused
from actors.delivery.provider import Context
from actors.media.email.providers import EmailProvider
from actors.media.links import web_link
from actors.media.push.links import navigate, whole_url
from actors.media.sms import segments
from actors.media.sms.numbers import hash_of_typed
from actors.media.telegram import updates
from actors.media.telegram.text import message_of
from actors.media.webhooks.posts import SERVICES
from actors.media.webhooks.posts.text import Post, length_of
from actors.media.whatsapp.envelope import fitted
from actors.rules.chat.highlights import Highlighter
from actors.rules.chat.markup import plain_words
from actors.rules.chat.mentions import EVERYONE, read_mentions
from actors.rules.errors import PlanError
from actors.rules.localization.locales import choose
from actors.rules.localization.zones import zone_of
from actors.rules.parsing.addresses import hash_if_usable
from actors.rules.parsing.named_addresses import NamedAddress
from actors.rules.parsing.times import as_time
from actors.rules.text.links import ANY_LINK, WEB_LINK, find_links
from actors.rules.tokens.read_tokens import delivery_of_read_token, sign_read_token
from actors.rules.tokens.unsubscribe import read_token, sign_token
from actors.transport.replies import excerpt
from storage.api.snapshots import Snapshot
from storage.records import Content
from tests.templates.support import catalog_of, letter_of

KEY, HOME = b"k" * 32, "https://app.example.org/"
MESSAGE = "> @bo: `x`\n\n- _hi @ana_, see [it](https://a.example/p_(1)?q=@cy). **@channel**\n```\n"
URL = "https://user@bücher.example:8443/a b/../c?d=%20#e"
TOKENS = sign_token(KEY, UUID(int=1), "news", UUID(int=2)), sign_read_token(KEY, 7)
MARKDOWN = catalog_of(markdown="# {{ v }}\n\n{{ v }} `{{ v }}` [a](/{{ v }})")
PLAIN = catalog_of(text="{{ v }}")
UPDATE = '{"update_id": 1, "message": {"chat": {"id": 7, "type": "private"}, "text": "/start a"}}'
DEEP = [opening * 1100 for opening in "(:[>"]  # More than Python's stack has room for.

SHORT, LONG = 500, 4000
# Work that grows with the square would take 64 times as long.
MOST_GROWTH = 24
# Seconds of processor time in which no growth can be told from noise.
NEGLIGIBLE = 0.002


def mentions(text):
    for is_markdown in False, True:
        for spot in read_mentions({"text": text}, EVERYONE, is_markdown)[1]:
            assert all(spot.readings())


def links(text):
    for starts in WEB_LINK, ANY_LINK:
        edges = [edge for span in find_links(text, starts) for edge in span]
        assert [0, *edges, len(text)] == sorted([0, *edges, len(text)])


def urls(text):
    assert navigate(HOME, text).startswith(HOME.rstrip("/"))
    for link in filter(None, [web_link(text, HOME), whole_url(HOME, text)]):
        assert link.startswith(("http://", "https://"))
        assert link.isascii()
        assert link.isprintable()


def email(catalog):
    def compose(text):
        with suppress(PlanError):  # Too long, and said so.
            assert "<script" not in letter_of(catalog, {"v": f"{text}<script"}).html

    return compose


def posts(text):
    for service in SERVICES.values():
        service.message(Post.of(Content("k", None, text, url=text, plain_body=text), HOME))


def direct_messages(text):
    post = Post.of(Content("k", None, text, url=text, plain_body=text), HOME)
    assert length_of(message_of(post)["text"]) <= 4096
    assert fitted(text).strip()


def telegram_updates(text):
    headers = {updates.SECRET_HEADER.lower(): "secret"}
    call = HookCall(headers=headers, query="", body=text.encode(errors="replace"), database=None)
    with suppress(HookRefused):
        updates.read(call, "secret")


def texts(text):
    assert segments.size_of(segments.fit(text, 3)).segments <= 3


def addresses(text):
    hash_if_usable(text)
    EmailProvider(None, Context(network=None, database=None)).hash_of(text)
    for named in filter(None, [NamedAddress.parse(text), NamedAddress.rendered(text)]):
        assert named.address.isprintable()


def tokens(text):
    assert (read_token(KEY, text) is not None) == (text.rstrip("=") == TOKENS[0])
    assert (delivery_of_read_token(KEY, text) is not None) == (text == TOKENS[1])


def times(text):
    with suppress(PlanError):
        as_time(text, "it")


# Each with text that it accepts, and how many damaged copies of that it gets.
PARSERS = {
    "mentions": (mentions, [MESSAGE], 100),
    "highlights": (lambda text: Highlighter(text).finds_any([text[:200], "a"]), [MESSAGE], 50),
    "links": (links, [MESSAGE, URL], 200),
    "urls": (urls, [URL, "/orders/7", "//[::1]:80"], 100),
    "chat Markdown": (plain_words, [MESSAGE], 50),
    "Markdown email": (email(MARKDOWN), [MESSAGE, URL], 10),
    "plain email": (email(PLAIN), [MESSAGE, URL], 10),
    "posts": (posts, [MESSAGE, URL], 30),
    "direct messages": (direct_messages, [MESSAGE, URL], 30),
    "Telegram's updates": (telegram_updates, [UPDATE], 100),
    "texts": (texts, [MESSAGE * 8 + URL], 20),
    "addresses": (addresses, ['"Zoë \\"Z\\"" <zoë+a@bücher.example>', "a (b) <c@d.local>"], 200),
    "phone numbers": (hash_of_typed, ["+44 (0)7700 900-123", "tel:0039 06 6988"], 200),
    "tokens": (tokens, TOKENS, 200),
    "stream cursors": (Snapshot.from_cursor, ["6b49d200.3e8.1.a"], 200),
    "times": (times, ["2030-01-31T08:00:00.5+01:00"], 200),
    "zones": (zone_of, ["America/Argentina/Salta", "W. Europe Standard Time"], 50),
    "locales": (lambda text: choose(["en", "zh-Hant"], text, "en"), ["zh_Hant-TW.UTF-8"], 50),
    "providers' replies": (excerpt, [f'{{"error": "{URL} {TOKENS[0]}"}}'], 100),
}


def seconds(parse, text):
    gc.disable()
    try:
        started = time.thread_time()
        parse(text)
        return time.thread_time() - started
    except Exception as error:
        error.add_note(f"The text: {text!r}")
        raise
    finally:
        gc.enable()


def grows_too_fast(parse, before, unit, after):
    """It must do so each of three times, with texts that differ so that no cache answers."""

    def cost(length):
        return seconds(parse, before + unit * (length // len(unit) + attempt) + after)

    for attempt in range(3):  # noqa: B007
        if (long := cost(LONG)) < NEGLIGIBLE or long < MOST_GROWTH * cost(SHORT):
            return False
    return True


@pytest.mark.parametrize("name", PARSERS)
def test_damaged_text_crashes_nothing(fuzz, name):
    parse, samples, rounds = PARSERS[name]
    damaged = [fuzz.damaged(*samples) for _ in fuzz.rounds(rounds)]
    for text in *samples, "", *DEEP, *damaged:
        seconds(parse, text)


@pytest.mark.parametrize("name", PARSERS)
def test_time_grows_no_faster_than_the_text(fuzz, name):
    parse, samples, rounds = PARSERS[name]
    parse(samples[0])  # Its imports.
    slow = []
    for _ in fuzz.rounds(rounds // 10):
        sample = fuzz.choice(samples)
        cut = fuzz.randint(0, len(sample))
        shape = sample[:cut], fuzz.text(3), sample[cut:]
        if grows_too_fast(parse, *shape):
            slow.append(shape)
    assert slow == []


def test_work_that_grows_with_the_square_is_noticed():
    def pairs(text):
        return sum(first == second for first in text[::4] for second in text)

    assert grows_too_fast(pairs, "", "a", "")
