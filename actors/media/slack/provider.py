"""Slack's Web API. A message's id is its channel and its timestamp, with a slash between."""

import json
import re
from collections.abc import Callable
from typing import Any, ClassVar
from urllib.parse import urlencode

import httpx
import trio
from attrs import evolve, frozen

from actors.delivery.findings import Finding
from actors.delivery.provider import RATE_LIMITED, Context, Limits
from actors.media.messengers.provider import DirectMessage, MessengerProvider, outcome_of_status
from actors.media.webhooks.posts.slack import message as blocks_of
from actors.media.webhooks.posts.text import Post
from actors.transport.replies import excerpt, json_object, retry_after
from actors.transport.requests import configured_url, parse_url, post
from storage.records import Json, Outcome, Verdict
from supervision.settings import SettingError, positive, secret

POST = "chat.postMessage"
NO_CHANNEL = "channel_not_found"
NO_MEMBER = ("users_not_found", "user_not_found", "user_disabled", NO_CHANNEL, "is_archived")
_NO_CHANGE = (
    *("message_not_found", "edit_window_closed", "cant_update_message", "cant_delete_message"),
    "compliance_exports_prevent_deletion",
)
_OUR_FAULT = (
    *("not_authed", "invalid_auth", "account_inactive", "token_revoked", "token_expired"),
    *("missing_scope", "messages_tab_disabled", "accesslimited", "not_allowed_token_type"),
)
# After one of these, the message may have been posted all the same.
_THEIR_FAULT = ("internal_error", "fatal_error", "request_timeout")
# Any other error drops that one message.
VERDICTS = {
    **dict.fromkeys((*NO_MEMBER, *_NO_CHANGE), Verdict.GONE),
    **dict.fromkeys(_OUR_FAULT, Verdict.PAUSED),
    **dict.fromkeys(
        (*_THEIR_FAULT, "service_unavailable", "message_limit_exceeded"), Verdict.RETRY
    ),
}
_WORD = re.compile(r"[\w.]{1,80}", re.ASCII)


@frozen(kw_only=True, slots=False)
class SlackAccount:
    bot_token: str | None = secret()
    # Slack takes "several hundred" messages a minute in one workspace.
    rate: float = positive(5, at_most=1000)
    base_url: str = "https://slack.com/api"


class SlackApi(MessengerProvider):
    name = "slack"
    Settings = SlackAccount
    sends_with = "bot_token"
    settings_to_check: ClassVar = {
        "missing_scope": "the app's scopes: chat:write, im:write, users:read and users:read.email",
        "messages_tab": "the Messages tab, in the app's settings under App Home",
        "http_|host_refused": "slack.base_url and [outbound]",
        "": "slack.bot_token",
    }

    def __init__(self, settings: SlackAccount, context: Context) -> None:
        super().__init__(settings, context)
        self._token = (settings.bot_token or "").strip()
        if not re.fullmatch("xox[!-~]+", self._token):
            raise SettingError("bot_token", "must be the app's Bot User OAuth Token, xoxb-…")
        self._base_url = configured_url("base_url", settings.base_url)
        self.limits = Limits(rate=settings.rate)
        self._resumes_at: dict[str, float] = {}  # By method.

    async def post(
        self, message: DirectMessage, post: Post, leaving: Callable[[], None]
    ) -> Outcome:
        """It asks Slack for a channel only if it must, since Slack allows few such calls."""
        by_email = "@" in message.address
        channel = (message.last_sent or "").partition("/")[0] if by_email else message.address
        if channel:
            outcome = await self._post(channel, post, leaving)
            if outcome.reason != NO_CHANNEL:
                return outcome
        found = await self._channel_of(message.address)
        return found if isinstance(found, Outcome) else await self._post(found, post, leaving)

    async def change(self, provider_id: str, post: Post, leaving: Callable[[], None]) -> Outcome:
        whole = blocks_of(post)
        # Unless it is told not to, this method reads the text as if a person had typed it.
        text = {"text": whole["text"], "blocks": whole["blocks"], "parse": "none"}
        return _sent(await self._call("chat.update", _place(provider_id) | text, leaving))

    async def delete(self, provider_id: str, leaving: Callable[[], None]) -> Outcome:
        return _sent(await self._call("chat.delete", _place(provider_id), leaving))

    async def check(self) -> Finding:
        answer = await self._call("auth.test", {})
        if not isinstance(answer, Outcome):
            return Finding(self.name, True, "the bot token is accepted")
        fix = "check bot_token, base_url and the network"
        return Finding(self.name, False, answer.error or "", fix)

    async def _post(self, channel: str, post: Post, leaving: Callable[[], None]) -> Outcome:
        return _sent(await self._call(POST, {"channel": channel, **blocks_of(post)}, leaving))

    async def _channel_of(self, address: str) -> str | Outcome:
        member: str | Outcome = address
        if "@" in address:
            member = _id_of("user", await self._call("users.lookupByEmail", {"email": address}))
        if isinstance(member, Outcome):
            return member
        return _id_of("channel", await self._call("conversations.open", {"users": member}))

    async def _call(
        self, method: str, arguments: Json, leaving: Callable[[], None] | None = None
    ) -> Json | Outcome:
        """Slack's answer, if that is `ok`. Only a call that is given `leaving` shows anything."""
        if (wait := self._resumes_at.get(method, 0) - trio.current_time()) > 0:
            return Outcome(Verdict.DEFERRED, "paced", retry_after=wait)
        request = self._request(method, arguments, as_json=leaving is not None)
        response = await self.context.network.call(request, leaving or (lambda: None))
        if isinstance(response, Outcome):
            return response
        body = json_object(response)
        if body.get("ok") is True:
            return body
        error = body.get("error")
        if response.status_code == 429 or error in ("ratelimited", "rate_limited"):
            return self._limited(method, retry_after(response) or 1)
        if not (isinstance(error, str) and _WORD.fullmatch(error)):
            return outcome_of_status(response, self.secrets)
        verdict, is_unsure = VERDICTS.get(error, Verdict.DROP), error in _THEIR_FAULT
        # Slack's `internal_error` must not pass for a fault in Tocsin, which has that reason.
        reason, reply = ("slack_failed", error) if is_unsure else (excerpt(error), None)
        return Outcome(verdict, reason, reply, may_have_arrived=is_unsure)

    def _limited(self, method: str, seconds: float) -> Outcome:
        """Slack limits each method apart, so look-ups and changes must not hold up new messages."""
        self._resumes_at[method] = trio.current_time() + seconds
        reason = RATE_LIMITED if method == POST else "paced"
        return Outcome(Verdict.DEFERRED, reason, retry_after=seconds)

    def _request(self, method: str, arguments: Json, *, as_json: bool) -> httpx.Request:
        """The methods that only read take a form, and no JSON."""
        body, media_type = urlencode(arguments), "application/x-www-form-urlencoded"
        if as_json:
            body, media_type = json.dumps(arguments), "application/json; charset=utf-8"
        headers = {"authorization": f"Bearer {self._token}", "content-type": media_type}
        url = parse_url(f"{self._base_url}/{method}")
        return post(url, httpx.Headers(headers), body.encode(), once=True)


def _place(provider_id: str) -> dict[str, Any]:
    channel, _, timestamp = provider_id.partition("/")
    return {"channel": channel, "ts": timestamp}


def _sent(answer: Json | Outcome) -> Outcome:
    if isinstance(answer, Outcome):
        return answer
    parts = [str(answer.get(key) or "") for key in ("channel", "ts")]
    is_named = all(map(_WORD.fullmatch, parts))
    return Outcome(Verdict.SENT, provider_id="/".join(parts) if is_named else None)


def _id_of(what: str, answer: Json | Outcome) -> str | Outcome:
    if isinstance(answer, Outcome):
        return evolve(answer, may_have_arrived=False)  # A look-up sends no message.
    match answer.get(what):
        case {"deleted": True}:
            return Outcome(Verdict.GONE, "user_disabled")
        case {"id": str(id_)} if _WORD.fullmatch(id_):
            return id_
    return Outcome(Verdict.RETRY, "slack_failed", f"its answer names no {what}")
