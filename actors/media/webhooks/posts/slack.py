"""Slack's incoming webhooks."""

import html
import re

import httpx

from actors.media.webhooks.posts.service import Rate, Reading, Service
from actors.media.webhooks.posts.text import Post, fit
from storage.records import Json, Verdict

LONGEST_HEADER = 150
LONGEST_SECTION = 3000
# Beside blocks, `text` is only what a notification shows.
LONGEST_NOTIFICATION = 500

GONE = (
    *("channel_not_found", "channel_is_archived", "no_service", "no_active_hooks"),
    *("invalid_token", "no_team", "team_disabled"),
)
DROPPED = ("action_prohibited", "posting_to_general_channel_denied")


def message(post: Post) -> Json:
    """People's words are `plain_text`, in which Slack reads no mention and no link's label."""
    blocks: list[Json] = [{"type": "header", "text": _plain(fit(post.title, LONGEST_HEADER))}]
    if post.body:
        blocks.append({"type": "section", "text": _plain(fit(post.body, LONGEST_SECTION))})
    # A button would show a warning, unless the app answered interactions.
    for link in post.links:
        if len(text := f"<{_escape(link.url)}|{link.host}>") <= LONGEST_SECTION:
            label = [_plain(fit(link.label, LONGEST_HEADER))] if link.label else []
            element = {"type": "mrkdwn", "text": text, "verbatim": True}
            blocks.append({"type": "context", "elements": [*label, element]})
    return {
        "text": fit(f"{post.title}\n{post.body}".strip(), LONGEST_NOTIFICATION, _escape),
        "blocks": blocks,
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }


def read(response: httpx.Response) -> Reading:
    """An error is one plain word."""
    word = re.fullmatch(rb"[a-z_]{1,60}", response.read().strip())
    return Reading(word[0].decode() if word else None)


def _plain(text: str) -> Json:
    return {"type": "plain_text", "text": text, "emoji": False}


def _escape(text: str) -> str:
    return html.escape(text, quote=False)


SLACK = Service(
    message=message,
    read=read,
    verdicts=dict.fromkeys(GONE, Verdict.GONE) | dict.fromkeys(DROPPED, Verdict.DROP),
    rate=Rate(1, per=1),
)
