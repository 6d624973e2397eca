"""Slack's incoming webhooks."""

import html
import math
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import attrs

from commands.sandbox.faults import Answer
from commands.sandbox.messaging.rooms import RoomService, units
from commands.sandbox.records import Request
from commands.sandbox.serving.encoding import parse_json
from commands.sandbox.serving.standin import RefusedError, StandIn

_KEYS = {"text", "blocks", "mrkdwn", "unfurl_links", "unfurl_media", "link_names", "thread_ts"}
CONTROL = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")


class SlackService(RoomService):
    name = "slack"
    rate = (1, 1.0)
    errors: ClassVar[Mapping[str, Answer]] = {
        word: Answer(status, word)
        for status, words in {
            400: "invalid_payload invalid_blocks no_text",
            403: "action_prohibited posting_to_general_channel_denied invalid_token",
            404: "channel_not_found no_service no_team no_active_hooks",
            410: "channel_is_archived team_disabled",
            429: "rate_limited",
            500: "rollup_error",
        }.items()
        for word in words.split()
    }

    def new_target(self) -> str:
        team, hook = secrets.token_hex(4).upper(), secrets.token_hex(5).upper()
        return f"/services/T{team}/B{hook}/{secrets.token_hex(12)}"

    def handle(self, request: Request) -> Answer:
        room, message = self.rooms.get(request.path), parse_json(request.body)
        if room is None:
            raise self.error("invalid_token")
        if not room.active:
            raise self.error("no_service")
        left, wait = self.allowance(room)
        if left <= 0:
            headers = {"retry-after": str(math.ceil(wait))}
            answer = attrs.evolve(self.errors["rate_limited"], headers=headers)
            raise RefusedError(answer, "rate_limited")
        is_json = request.method == "POST" and request.media_type == "application/json"
        if not is_json or not isinstance(message, dict) or message.keys() - _KEYS:
            raise self.error("invalid_payload")
        text, blocks = message.get("text", ""), message.get("blocks", [])
        if not (text or blocks):
            raise self.error("no_text")
        if not isinstance(text, str) or not isinstance(blocks, list) or len(blocks) > 50:
            raise self.error("invalid_payload")

        objects = [each for block in blocks for each in texts_of(block, self)]
        marked = [text, *(each["text"] for _, each in objects if each["type"] == "mrkdwn")]
        controls = [found for each in marked for found in CONTROL.findall(each)]
        shown = {kind: each["text"] for kind, each in objects}
        self.post(
            room,
            request,
            json=message,
            title=shown.get("header", html.unescape(text)),
            body=shown.get("section", ""),
            link=next((html.unescape(to) for to, _ in controls if "://" in to), None),
            hazards=hazards_in(marked),
        )
        return Answer(200, "ok")


def texts_of(block: Any, service: StandIn[Any]) -> Iterator[tuple[str, Any]]:
    match block:
        case {"type": "header", "text": {"type": "plain_text"} as text}:
            texts, limit = [text], 150
        case {"type": "section", "text": text}:
            texts, limit = [text], 3000
        case {"type": "context", "elements": [*texts]} if 1 <= len(texts) <= 10:
            limit = 3000
        case _:
            raise service.error("invalid_blocks", "an unknown or incomplete block")
    for text in texts:
        match text:
            case {"type": "plain_text" | "mrkdwn" as kind, "text": str(words)}:
                option = "emoji" if kind == "plain_text" else "verbatim"
                if 1 <= units(words) <= limit and text.keys() <= {"type", "text", option}:
                    yield block["type"], text
                    continue
        raise service.error("invalid_blocks", f"the text of a {block['type']}")


def hazards_in(marked: Iterable[str]) -> list[str]:
    """What would ping someone or hide where a link leads, in texts whose marks Slack reads."""
    return [
        f"<{to}|{label}>"
        for each in marked
        for to, label in CONTROL.findall(each)
        if to.startswith(("!", "@")) or (label and to.split("/")[2:3] != [label])
    ]
