"""Telegram's Bot API, and the updates that it posts to a bot's webhook."""

import itertools
import json
import re
import secrets
from collections.abc import Mapping
from typing import Any, ClassVar
from urllib.parse import parse_qs, urlsplit

import attrs

from commands.sandbox.faults import Answer
from commands.sandbox.messaging.chats import Chat, ChatService
from commands.sandbox.messaging.rooms import units
from commands.sandbox.records import Request
from commands.sandbox.serving.encoding import parse_json
from commands.sandbox.serving.network import Callback
from commands.sandbox.serving.standin import RefusedError

LONGEST_TEXT = 4096
MOST_ENTITIES = 100  # Telegram ignores the rest.
_TEXT = {"chat_id", "text", "entities", "parse_mode", "link_preview_options"}
_METHODS = {
    "getMe": set(),
    "sendMessage": _TEXT,
    "editMessageText": {*_TEXT, "message_id"},
    "deleteMessage": {"chat_id", "message_id"},
}
_MENTION = re.compile(r"(?<!\w)@[A-Za-z]\w{2,}")
_URL = re.compile(r'https?://[^\s<>"«»]+')


def _refusal(code: int, description: str, **parameters: int) -> Answer:
    body = {"ok": False, "error_code": code, "description": description}
    return Answer(code, body | {"parameters": parameters} if parameters else body)


def _too_many(seconds: int) -> Answer:
    return _refusal(429, f"Too Many Requests: retry after {seconds}", retry_after=seconds)


@attrs.define(eq=False)
class TelegramChat(Chat):
    type: str = "private"
    has_blocked: bool = False
    migrated_to: "TelegramChat | None" = None  # A group that has become a supergroup.


class TelegramService(ChatService):
    name = "telegram"
    errors: ClassVar[Mapping[str, Answer]] = {
        "unauthorized": _refusal(401, "Unauthorized"),
        "not_found": _refusal(404, "Not Found"),
        "blocked": _refusal(403, "Forbidden: bot was blocked by the user"),
        "deactivated": _refusal(403, "Forbidden: user is deactivated"),
        "too_many_requests": _too_many(1),
        "bad_gateway": _refusal(502, "Bad Gateway"),
        **{
            name: _refusal(400, f"Bad Request: {words}")
            for name, words in {
                "bad_request": "unknown or malformed parameters",
                "chat_not_found": "chat not found",
                "empty": "message text is empty",
                "too_long": "message is too long",
                "bad_entities": "can't parse entities",
                "not_modified": "message is not modified: specified new message content and "
                "reply markup are exactly the same as a current content of the message",
                "nothing_to_edit": "message to edit not found",
                "nothing_to_delete": "message to delete not found",
                "cannot_edit": "message can't be edited",
                "cannot_delete": "message can't be deleted for everyone",
            }.items()
        },
    }

    def __init__(self) -> None:
        super().__init__()
        self.token = f"110201543:{secrets.token_urlsafe(26)}"
        self.webhook_secret = secrets.token_urlsafe(24)
        self.username = "tocsin_sandbox_bot"
        self.chats: dict[str, TelegramChat] = {}
        self._serials = itertools.count(1)

    @property
    def settings(self) -> dict[str, Any]:
        secret = self.webhook_secret
        return {"bot_token": self.token, "webhook_secret": secret, "base_url": self.url}

    def chat(self, type_: str = "private") -> TelegramChat:
        """Ids take up to 52 bits, and a group's is negative."""
        id_ = ("" if type_ == "private" else "-") + str(2**51 + secrets.randbelow(2**40))
        self.chats[id_] = TelegramChat(id_, type=type_)
        return self.chats[id_]

    def press_start(self, url: str, chat: TelegramChat, link: str) -> Callback:
        """What the hook at `url` is told when someone opens a link to the bot."""
        parts = urlsplit(link)
        [value] = parse_qs(parts.query)["start"]
        is_ours = link.startswith(f"https://t.me/{self.username}?")
        if not is_ours or not re.fullmatch("[A-Za-z0-9_-]{1,64}", value):
            raise ValueError(f"Telegram would not open {link}")
        return self.update(url, "message", chat, text=f"/start {value}")

    def block(self, url: str, chat: TelegramChat, *, is_blocked: bool = True) -> Callback:
        chat.has_blocked = is_blocked
        member = {"status": "kicked" if is_blocked else "member"}
        return self.update(url, "my_chat_member", chat, new_chat_member=member)

    def update(self, url: str, sort: str, chat: TelegramChat, **fields: Any) -> Callback:
        fields["chat"] = {"id": int(chat.address), "type": chat.type}
        body = json.dumps({"update_id": next(self._serials), sort: fields}).encode()
        secret = {"x-telegram-bot-api-secret-token": self.webhook_secret}
        return Callback(url, body, {"content-type": "application/json", **secret})

    def addresses(self, request: Request) -> tuple[str, ...]:
        body = parse_json(request.body)
        return (str(body["chat_id"]),) if isinstance(body, dict) and "chat_id" in body else ()

    def handle(self, request: Request) -> Answer:
        bot, _, method = request.path.removeprefix("/").partition("/")
        if bot != f"bot{self.token}":
            raise self.error("unauthorized" if re.fullmatch(r"bot\d+:\S+", bot) else "not_found")
        if method not in _METHODS:
            raise self.error("not_found")
        body = parse_json(request.body) if request.media_type == "application/json" else None
        if not isinstance(body, dict) or body.keys() - _METHODS[method]:
            raise self.error("bad_request")
        if method == "getMe":
            return Answer(200, {"ok": True, "result": {"is_bot": True, "username": self.username}})
        return Answer(200, {"ok": True, "result": self._message(method, body, request)})

    def _message(self, method: str, body: dict[str, Any], request: Request) -> object:
        chat = self._chat(body)
        if method == "sendMessage":
            id_ = str(next(self._serials))
            self.show(chat, request, "sent", id_, json=body, **self._shown(body))
            return {"message_id": int(id_), "chat": {"id": int(chat.address)}}
        id_, verb = str(body.get("message_id")), "delete" if method == "deleteMessage" else "edit"
        if id_ not in chat.messages:
            raise self.error(f"nothing_to_{verb}")
        if chat.is_frozen:
            raise self.error(f"cannot_{verb}")
        if verb == "delete":
            self.show(chat, request, "deleted", id_, json=body)
            return True
        if (shown := self._shown(body))["text"] == chat.messages[id_]:
            raise self.error("not_modified")
        self.show(chat, request, "changed", id_, json=body, **shown)
        return {"message_id": int(id_), "chat": {"id": int(chat.address)}}

    def _chat(self, body: Mapping[str, Any]) -> TelegramChat:
        if (chat := self.chats.get(str(body.get("chat_id")))) is None:
            raise self.error("chat_not_found")
        if chat.migrated_to:
            words = "Bad Request: group chat was upgraded to a supergroup chat"
            answer = _refusal(400, words, migrate_to_chat_id=int(chat.migrated_to.address))
            raise RefusedError(answer, "migrated")
        if chat.has_blocked:
            raise self.error("blocked")
        if wait := self.wait_before(chat):
            raise RefusedError(_too_many(wait), "too_many_requests")
        return chat

    def _shown(self, body: Mapping[str, Any]) -> dict[str, Any]:
        text, entities = body.get("text"), body.get("entities", [])
        if not isinstance(text, str) or not text.strip():
            raise self.error("empty")
        if units(text) > LONGEST_TEXT:
            raise self.error("too_long")
        literal, hazards = [], [body["parse_mode"]] if "parse_mode" in body else []
        for entity in entities[:MOST_ENTITIES]:
            match entity:
                case {"type": str(type_), "offset": int(start), "length": int(length)} if (
                    0 <= start < start + length <= units(text)
                ):
                    if type_ in ("code", "pre"):
                        literal.append(range(start, start + length))
                    elif type_ in ("text_link", "text_mention"):
                        hazards.append(type_)
                case _:
                    raise self.error("bad_entities")
        urls = [range(*found.span()) for found in _URL.finditer(text)]
        for found in _MENTION.finditer(text):
            is_in_url = any(found.start() in each for each in urls)
            if not (is_in_url or any(units(text[: found.start()]) in each for each in literal)):
                hazards.append(found[0])
        return {"text": text, "hazards": hazards}
