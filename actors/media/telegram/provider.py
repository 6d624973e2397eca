"""Telegram's Bot API. A message's id is its chat and its number there, with a slash between.

The bot's token is part of every URL, so no URL may reach a log or an error.
"""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any, ClassVar
from uuid import UUID

import httpx
from attrs import frozen

from actors.delivery.findings import Finding
from actors.delivery.hooks import HookCall
from actors.delivery.provider import RATE_LIMITED, Context, Limits
from actors.delivery.tracking import TrackingEvent
from actors.media.contacts import LinkUnavailable, contact_hash
from actors.media.messengers.provider import DirectMessage, MessengerProvider, outcome_of_status
from actors.media.telegram import updates
from actors.media.telegram.text import message_of
from actors.media.telegram.updates import BLOCKED
from actors.media.webhooks.posts.text import Post
from actors.transport.replies import LONGEST_WAIT, excerpt, json_object
from actors.transport.requests import configured_url, parse_url, post
from storage.directory import contacts
from storage.records import Json, Outcome, Verdict
from supervision.settings import SettingError, positive, secret

MIGRATED = "migrated"
# By words in a refusal's description, since its code says too little.
NO_CHAT = {
    "blocked by the user": BLOCKED,
    "user is deactivated": "user_deactivated",
    "bot was kicked": "kicked",
    "can't initiate": "not_started",
    "chat not found": "chat_not_found",
}
_NO_CHANGE = re.compile("message to (edit|delete) not found|message can't be (edited|deleted)")
_JSON = httpx.Headers({"content-type": "application/json"})


@frozen(kw_only=True, slots=False)
class TelegramAccount:
    bot_token: str | None = secret()
    webhook_secret: str | None = secret()
    # Telegram takes about 30 messages a second from one bot.
    rate: float = positive(25, at_most=1000)
    base_url: str = "https://api.telegram.org"


class BotApi(MessengerProvider):
    name = "telegram"
    Settings = TelegramAccount
    sends_with = "bot_token"
    verifies_with = "webhook_secret"
    account_name = None  # A chat is connected to the operator's bot, so no workspace has its own.
    hook = updates.HOOK
    settings_to_check: ClassVar = {
        "http_|host_refused": "telegram.base_url and [outbound]",
        "": "telegram.bot_token",
    }

    def __init__(self, settings: TelegramAccount, context: Context) -> None:
        super().__init__(settings, context)
        token = (settings.bot_token or "").strip()
        self._secret = (settings.webhook_secret or "").strip()
        if not re.fullmatch("[0-9]+:[A-Za-z0-9_-]+", token):
            raise SettingError("bot_token", "must be the token from @BotFather, such as 123:AAH…")
        if settings.webhook_secret and not re.fullmatch("[A-Za-z0-9_-]{1,256}", self._secret):
            raise SettingError("webhook_secret", "must be 1 to 256 letters, digits, _ and -")
        self._url = f"{configured_url('base_url', settings.base_url)}/bot{token}"
        # A proxy's error page may quote the URL with its colon encoded.
        self._hidden = token.partition(":")[2], *self.secrets
        self._username: str | None = None
        self.limits = Limits(rate=settings.rate)

    async def post(
        self, message: DirectMessage, post: Post, leaving: Callable[[], None]
    ) -> Outcome:
        outcome = await self._post(message.address, post, leaving)
        if outcome.reason == MIGRATED and outcome.reply:
            await contacts.move(self.context.database, self.name, message.address, outcome.reply)
            return await self._post(outcome.reply, post, leaving)
        return outcome

    async def change(self, provider_id: str, post: Post, leaving: Callable[[], None]) -> Outcome:
        arguments = {**_place(provider_id), **message_of(post)}
        answer = await self._call("editMessageText", arguments, leaving)
        return answer if isinstance(answer, Outcome) else Outcome(Verdict.SENT)

    async def delete(self, provider_id: str, leaving: Callable[[], None]) -> Outcome:
        answer = await self._call("deleteMessage", _place(provider_id), leaving)
        return answer if isinstance(answer, Outcome) else Outcome(Verdict.SENT)

    async def link(self, token: str) -> str:
        if self._username is None and not (finding := await self.check()).ok:
            raise LinkUnavailable(f"Telegram did not name the bot ({finding.message})")
        return f"https://t.me/{self._username}?start={token}"

    async def check(self) -> Finding:
        match await self._call("getMe", {}, lambda: None):
            case {"result": {"username": str(name)}} if re.fullmatch(r"\w{1,64}", name, re.ASCII):
                self._username = name
                return Finding(self.name, True, f"the bot token is accepted, for @{name}")
            case Outcome() as outcome:
                detail = outcome.error or ""
            case _:
                detail = "the answer was not Telegram's"
        fix = "check telegram.bot_token, telegram.base_url and the network"
        return Finding(self.name, False, detail, fix)

    async def read_webhook(self, call: HookCall) -> Sequence[TrackingEvent]:
        return updates.read(call, self._secret)

    def hash_of(self, address: str) -> UUID:
        return contact_hash(self.name, address)

    async def _post(self, chat: str, post: Post, leaving: Callable[[], None]) -> Outcome:
        match await self._call("sendMessage", {"chat_id": int(chat), **message_of(post)}, leaving):
            case Outcome() as outcome:
                return outcome
            case {"result": {"message_id": int(number)}}:
                return Outcome(Verdict.SENT, provider_id=f"{chat}/{number}")
        return Outcome(Verdict.SENT)

    async def _call(
        self, method: str, arguments: Json, leaving: Callable[[], None]
    ) -> Json | Outcome:
        url, body = parse_url(f"{self._url}/{method}"), json.dumps(arguments).encode()
        response = await self.context.network.call(post(url, _JSON, body, once=True), leaving)
        if isinstance(response, Outcome):
            return response
        answer = json_object(response)
        if answer.get("ok") is True:
            return answer
        if answer.get("ok") is not False or response.is_server_error:
            return outcome_of_status(response, self._hidden)
        words = excerpt(str(answer.get("description", "")), self._hidden)
        return _refusal(response.status_code, words, answer.get("parameters"))


def _refusal(status: int, words: str, parameters: object) -> Outcome:
    match parameters:
        case {"retry_after": int(seconds)}:
            return Outcome(Verdict.DEFERRED, RATE_LIMITED, retry_after=min(seconds, LONGEST_WAIT))
        case {"migrate_to_chat_id": int(chat)}:
            return Outcome(Verdict.GONE, MIGRATED, str(chat))
    if status == 429:
        return Outcome(Verdict.DEFERRED, RATE_LIMITED, retry_after=1)
    if status in (401, 404):
        return Outcome(Verdict.PAUSED, "bad_credentials", words)
    if "message is not modified" in words:
        return Outcome(Verdict.SENT)
    if _NO_CHANGE.search(words):
        return Outcome(Verdict.GONE, "message_not_found")
    reason = next((reason for each, reason in NO_CHAT.items() if each in words), None)
    return Outcome(Verdict.GONE, reason) if reason else Outcome(Verdict.DROP, "refused", words)


def _place(provider_id: str) -> dict[str, Any]:
    chat, _, number = provider_id.partition("/")
    return {"chat_id": int(chat), "message_id": int(number)}
