"""Discord's webhooks."""

import re
from typing import Any
from urllib.parse import quote

import httpx
import regex

from actors.media.webhooks.posts.service import Reading, Service
from actors.media.webhooks.posts.text import Post, fit
from actors.rules.text.links import WEB_LINK, find_links
from actors.transport.replies import LONGEST_WAIT, json_object, provider_id
from storage.records import Json, Verdict
from supervision.version import VERSION

# With a host as the footer, these stay under the 6,000 that an embed may have in all.
LONGEST_TITLE = 256
LONGEST_DESCRIPTION = 4096

BAD_TOKEN = 50027
ERRORS = {
    10015: ("unknown_webhook", Verdict.GONE),
    BAD_TOKEN: ("invalid_webhook_token", Verdict.GONE),
    10003: ("unknown_channel", Verdict.DROP),
    40005: ("too_large", Verdict.DROP),
    50006: ("empty_message", Verdict.DROP),
    50035: ("invalid_form_body", Verdict.DROP),
    50109: ("invalid_json", Verdict.DROP),
    160005: ("thread_locked", Verdict.DROP),
    200000: ("blocked_by_moderation", Verdict.DROP),
    240000: ("blocked_harmful_link", Verdict.DROP),
    220001: ("forum_needs_thread", Verdict.DROP),
    220002: ("forum_has_two_threads", Verdict.DROP),
    220003: ("not_a_forum", Verdict.DROP),
}

# Notifications and some of the apps show the backslashes, so only what could be read gets one.
_MARK = regex.compile(
    r"[\\*_~`|\[\]<] | (?<![^\n])[ ]*\K[>\#-] | (?<![^\n])[ ]*\d+\K\.(?=[ ]) | :(?=[\w+-]+:(?!\d))",
    regex.VERBOSE,
)
# Emphasis, code, a spoiler, a masked link, a mention or a time, an emoji's name, an escape.
_FORMATTING = re.compile(
    r"(\*|__|~~|`|\|\|).+\1 | \b_.+_\b | \]\( | <\S+> | :[\w+-]+:(?!\d) | \\[^A-Za-z0-9\s]",
    re.VERBOSE | re.DOTALL | re.ASCII,
)


def message(post: Post) -> Json:
    """A title shows a backslash, and yet may be read as Markdown. An author's name never is.

    So a title that Discord would format goes as that name, which is the line above a title.
    """
    title, link = fit(post.title, LONGEST_TITLE), {"url": post.link} if post.link else {}
    embed: dict[str, Any] = {"title": title, **link}
    if _FORMATTING.search(title):
        embed = {"author": {"name": title, **link}}
    if post.body:
        embed["description"] = fit(post.body, LONGEST_DESCRIPTION, _literal_with_links)
    if post.link:
        embed["footer"] = {"text": post.host}
    return {"embeds": [embed], "allowed_mentions": {"parse": []}}


def read(response: httpx.Response) -> Reading:
    body, headers = json_object(response), response.headers
    is_spent = headers.get("x-ratelimit-remaining") == "0"
    rest = _seconds(headers.get("x-ratelimit-reset-after")) if is_spent else 0
    if response.is_success:
        return Reading(message_id=provider_id(str(body.get("id", ""))), rest=rest)
    # Any 401 counts, since a token that is refused again and again gets our address banned.
    code = BAD_TOKEN if response.status_code == 401 else body.get("code")
    error = ERRORS[code][0] if isinstance(code, int) and code in ERRORS else None
    return Reading(
        error,
        words=str(body.get("message", "")),
        rest=max(rest, _seconds(body.get("retry_after"))),
        is_global=body.get("global") is True,
    )


def _literal(text: str) -> str:
    return _MARK.sub(r"\\\g<0>", text)


def _literal_with_links(text: str) -> str:
    """A backslash would become part of a link. In angle brackets, a link needs none."""
    pieces, position = [], 0
    for start, end in find_links(text, WEB_LINK):
        link = re.sub(r"[\\\[\]()]", lambda mark: quote(mark[0]), text[start:end])
        pieces += [_literal(text[position:start]), f"<{link}>"]
        position = end
    return "".join(pieces) + _literal(text[position:])


def _seconds(value: Any) -> float:
    try:
        seconds = float(value)
    except (TypeError, ValueError, OverflowError):
        return 0
    return min(seconds, LONGEST_WAIT) if seconds > 0 else 0


DISCORD = Service(
    message=message,
    read=read,
    verdicts=dict(ERRORS.values()),
    # Without it, the answer is 204 even for a message that was not saved.
    query={"wait": "true"},
    # Cloudflare may block any other form.
    user_agent=f"DiscordBot (tocsin, {VERSION})",
)
