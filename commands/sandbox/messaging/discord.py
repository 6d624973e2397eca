"""Discord's webhooks."""

import math
import re
import secrets
from collections.abc import Mapping
from typing import Any, ClassVar
from urllib.parse import parse_qs

from commands.sandbox.faults import Answer
from commands.sandbox.messaging.rooms import Room, RoomService, units
from commands.sandbox.records import Request
from commands.sandbox.serving.encoding import parse_json
from commands.sandbox.serving.standin import RefusedError

_LIMITS = {"title": 256, "description": 4096, "url": 2048}
# What Markdown reads, from left to right.
_TOKEN = re.compile(
    r"\\(?P<escaped>[^\w\s]|_) | <(?P<link>https?://[^\s<>]+)>"
    r"| (?P<hazard> \[[^\]]*\]\([^)]*\) | <[@#][^>]*> )",
    re.VERBOSE | re.IGNORECASE,
)


class DiscordService(RoomService):
    name = "discord"
    rate = (5, 2.0)
    errors: ClassVar[Mapping[str, Answer]] = {
        **{
            str(code): Answer(status, {"code": code, "message": message})
            for code, (status, message) in {
                10003: (404, "Unknown Channel"),
                10015: (404, "Unknown Webhook"),
                40005: (413, "Request entity too large"),
                40333: (403, "internal network error"),
                50006: (400, "Cannot send an empty message"),
                50027: (401, "Invalid Webhook Token"),
                50035: (400, "Invalid Form Body"),
                50109: (400, "The request body contains invalid JSON."),
                160005: (403, "Thread is locked"),
                200000: (400, "Message was blocked by automatic moderation"),
                220001: (400, "Webhooks posted to forum channels must have a thread"),
                220002: (400, "Webhooks cannot have both a thread_name and thread_id"),
                220003: (400, "Webhooks can only create threads in forum channels"),
                240000: (400, "Message blocked by harmful links filter"),
            }.items()
        },
        "rate_limited": Answer(429, {"retry_after": 0.5, "global": False}),
        "global_rate_limit": Answer(429, {"retry_after": 0.5, "global": True}),
        "server_error": Answer(500, {"code": 0, "message": "500: Internal Server Error"}),
    }

    def new_target(self) -> str:
        return f"/api/webhooks/{10**17 + secrets.randbelow(10**18)}/{secrets.token_urlsafe(51)}"

    def handle(self, request: Request) -> Answer:
        if not re.match(r"DiscordBot \([^,]+, [^)]+\)", request.headers.get("user-agent", "")):
            raise self.error("40333", "the User-Agent")
        room, message = self.rooms.get(request.path), parse_json(request.body)
        if room is None or not room.active:
            raise self.error("10015")
        left, wait = self.allowance(room)
        if left <= 0:
            headers = self._limit_headers(room) | {"retry-after": str(math.ceil(wait))}
            why = {"message": "You are being rate limited.", "retry_after": wait, "global": False}
            raise RefusedError(Answer(429, why, headers), "rate_limited")
        if request.media_type != "application/json" or not isinstance(message, dict):
            raise self.error("50109")
        content, embeds = message.get("content", ""), message.get("embeds", [])
        if not (content or embeds):
            raise self.error("50006")
        if units(content) > 2000 or len(embeds) > 10 or sum(map(self._size, embeds)) > 6000:
            raise self.error("50035", "too long")

        embed: Any = embeds[0] if embeds else {}
        title, body = embed.get("title") or "", embed.get("description") or content
        hazards = [each["hazard"] for each in _TOKEN.finditer(f"{title}\n{body}") if each["hazard"]]
        if message.get("allowed_mentions") != {"parse": []}:
            hazards.append("mentions are allowed")
        # A title shows its backslashes. An author's name is not read as Markdown at all.
        author = embed.get("author", {})
        link = embed.get("url") or author.get("url")
        shown = {"title": title or author.get("name", ""), "body": _shown(body), "link": link}
        self.post(room, request, json=message, hazards=hazards, **shown)
        if parse_qs(request.target.partition("?")[2]).get("wait") != ["true"]:
            return Answer(204, headers=self._limit_headers(room))
        return Answer(200, {"id": str(10**18 + self.accepted_count)}, self._limit_headers(room))

    def _size(self, embed: Any) -> int:
        for key, limit in _LIMITS.items():
            if key in embed and not 1 <= units(embed[key].strip()) <= limit:
                raise self.error("50035", f"an embed's {key}")
        if not re.fullmatch(r"https?://\S+", embed.get("url", "https://none")):
            raise self.error("50035", "an embed's url")
        if (footer := units(embed.get("footer", {}).get("text", ""))) > 2048:
            raise self.error("50035", "an embed's footer")
        author = units(embed.get("author", {}).get("name", "").strip())
        if "author" in embed and not 1 <= author <= 256:
            raise self.error("50035", "an embed's author")
        return footer + author + units(embed.get("title", "") + embed.get("description", ""))

    def _limit_headers(self, room: Room) -> dict[str, str]:
        left, wait = self.allowance(room)
        return {
            "x-ratelimit-limit": str(self.rate[0]),
            "x-ratelimit-remaining": str(max(left, 0)),
            "x-ratelimit-reset-after": str(math.ceil(wait * 1000) / 1000),
        }


def _shown(markdown: str) -> str:
    return _TOKEN.sub(lambda token: token["escaped"] or token["link"] or token[0], markdown)
