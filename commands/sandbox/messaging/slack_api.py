"""Slack's Web API, as far as a bot's direct messages go. Failures come as HTTP 200."""

import html
import itertools
import secrets
import time
from collections.abc import Mapping
from typing import Any, ClassVar
from urllib.parse import parse_qsl

import attrs

from commands.sandbox.faults import Answer
from commands.sandbox.messaging.chats import Action, Chat, ChatService
from commands.sandbox.messaging.slack import CONTROL, hazards_in, texts_of
from commands.sandbox.records import Request
from commands.sandbox.serving.encoding import parse_json
from commands.sandbox.serving.standin import RefusedError

_TEXT = {"channel", "text", "blocks", "parse", "link_names"}
# Each method's scope, and its arguments.
_METHODS = {
    "auth.test": (None, set()),
    "users.lookupByEmail": ("users:read.email", {"email"}),
    "conversations.open": ("im:write", {"users"}),
    "chat.postMessage": ("chat:write", {*_TEXT, "mrkdwn", "unfurl_links", "unfurl_media"}),
    "chat.update": ("chat:write", {*_TEXT, "ts"}),
    "chat.delete": ("chat:write", {"channel", "ts"}),
}
_ERRORS = """
    not_authed invalid_auth token_revoked account_inactive missing_scope messages_tab_disabled
    unknown_method invalid_arguments users_not_found user_not_found user_disabled
    user_not_visible channel_not_found message_not_found edit_window_closed cant_delete_message
    no_text msg_too_long invalid_blocks internal_error service_unavailable
"""


def _new_id(letter: str) -> str:
    return letter + secrets.token_hex(5).upper()


@attrs.define(eq=False)
class Member(Chat):
    """`address` is their member id."""

    email: str | None = None
    is_disabled: bool = False
    channel: str = attrs.field(factory=lambda: _new_id("D"))


@attrs.define(eq=False)
class Team:
    """One Slack workspace, in which the app is installed."""

    token: str = attrs.field(factory=lambda: f"xoxb-1-2-{secrets.token_hex(12)}")
    scopes: set[str] = attrs.field(factory=lambda: {"chat:write", "im:write", "users:read.email"})
    is_revoked: bool = False
    members: list[Member] = attrs.field(factory=list)

    def member(self, email: str | None = None) -> Member:
        self.members.append(Member(_new_id("U"), email=email))
        return self.members[-1]


class SlackApiService(ChatService):
    name = "slack_api"
    errors: ClassVar[Mapping[str, Answer]] = {
        **{word: Answer(200, {"ok": False, "error": word}) for word in _ERRORS.split()},
        "ratelimited": Answer(429, {"ok": False, "error": "ratelimited"}, {"retry-after": "1"}),
    }

    def __init__(self) -> None:
        super().__init__()
        self.teams: list[Team] = []
        self.team = self.install()  # The operator's.
        self.takes_member_ids = True  # In place of a channel, when a message is posted.
        self._serials = itertools.count(1)

    def install(self) -> Team:
        self.teams.append(Team())
        return self.teams[-1]

    def settings(self, team: Team | None = None) -> dict[str, Any]:
        """For `[slack]`, or for `set_account`."""
        return {"bot_token": (team or self.team).token, "base_url": f"{self.url}/api"}

    def addresses(self, request: Request) -> tuple[str, ...]:
        named = [each for each in _arguments(request).values() if isinstance(each, str)]
        return tuple(
            each.address
            for team in self.teams
            for each in team.members
            if any(name in named for name in (each.address, each.channel, each.email))
        )

    def handle(self, request: Request) -> Answer:
        method, arguments = request.path.removeprefix("/api/"), _arguments(request)
        if method not in _METHODS:
            raise self.error("unknown_method")
        team, (scope, known) = self._team(request), _METHODS[method]
        if scope and scope not in team.scopes:
            raise self.error("missing_scope")
        # A method that only reads takes no JSON.
        is_misread = method == "users.lookupByEmail" and request.media_type == "application/json"
        if is_misread or arguments.keys() - known:
            raise self.error("invalid_arguments")
        match method:
            case "auth.test":
                result: Mapping[str, Any] = {"team": "Sandbox"}
            case "users.lookupByEmail":
                member = self._find(team, "email", arguments.get("email"), "users_not_found")
                result = {"user": {"id": member.address, "deleted": member.is_disabled}}
            case "conversations.open":
                member = self._find(team, "address", arguments.get("users"), "user_not_found")
                if member.is_disabled:
                    raise self.error("user_disabled")
                result = {"channel": {"id": member.channel}}
            case _:
                result = self._chat(team, method, arguments, request)
        return Answer(200, {"ok": True, **result})

    def _team(self, request: Request) -> Team:
        if not (authorization := request.headers.get("authorization")):
            raise self.error("not_authed")
        for team in self.teams:
            if authorization == f"Bearer {team.token}":
                if team.is_revoked:
                    raise self.error("token_revoked")
                return team
        raise self.error("invalid_auth")

    def _find(self, team: Team, key: str, value: object, error: str) -> Member:
        wanted = value.lower() if key == "email" and isinstance(value, str) else value
        for member in team.members:
            if wanted and getattr(member, key) == wanted:
                return member
        raise self.error(error)

    def _chat(
        self, team: Team, method: str, arguments: Mapping[str, Any], request: Request
    ) -> Mapping[str, str]:
        channel = arguments.get("channel")
        is_by_id = (
            method == "chat.postMessage" and self.takes_member_ids and str(channel)[:1] == "U"
        )
        member = self._find(
            team, "address" if is_by_id else "channel", channel, "channel_not_found"
        )
        if wait := self.wait_before(member):
            answer = attrs.evolve(self.errors["ratelimited"], headers={"retry-after": str(wait)})
            raise RefusedError(answer, "ratelimited")
        action: Action = "deleted" if method == "chat.delete" else "changed"
        if method == "chat.postMessage":
            if member.is_disabled:
                raise self.error("user_disabled")
            action, ts = "sent", f"{int(time.time())}.{next(self._serials):06}"
        elif (ts := str(arguments.get("ts"))) not in member.messages:
            raise self.error("message_not_found")
        elif member.is_frozen:
            raise self.error("cant_delete_message" if action == "deleted" else "edit_window_closed")
        shown = {} if action == "deleted" else self._shown(arguments)
        self.show(member, request, action, ts, json=arguments, **shown)
        return {"channel": member.channel, "ts": ts}

    def _shown(self, message: Mapping[str, Any]) -> dict[str, Any]:
        text, blocks = message.get("text", ""), message.get("blocks", [])
        if not (text or blocks):
            raise self.error("no_text")
        if not isinstance(text, str) or not isinstance(blocks, list) or len(blocks) > 50:
            raise self.error("invalid_arguments")
        if len(text) > 4000:
            raise self.error("msg_too_long")
        objects = [each for block in blocks for _, each in texts_of(block, self)]
        marked = [text, *(each["text"] for each in objects if each["type"] == "mrkdwn")]
        lines = [
            html.unescape(CONTROL.sub(r"\1", each["text"]))
            if each["type"] == "mrkdwn"
            else each["text"]
            for each in objects
        ]
        hazards = hazards_in(marked)
        if message.get("link_names") or message.get("parse") == "full":
            hazards += [word for word in text.split() if word.startswith("@")]
        return {"text": "\n".join(lines) or html.unescape(text), "hazards": hazards}


def _arguments(request: Request) -> dict[str, Any]:
    if request.media_type == "application/json":
        given = parse_json(request.body)
        return given if isinstance(given, dict) else {"not a JSON object": None}
    form = request.body.decode(errors="replace") or request.target.partition("?")[2]
    return dict(parse_qsl(form))
