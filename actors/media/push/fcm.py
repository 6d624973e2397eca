"""Android, through Firebase Cloud Messaging's HTTP v1 API."""

import time
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any
from urllib.parse import quote

import httpx

from actors.delivery.breaker import Breaker
from actors.delivery.findings import Finding
from actors.media.push.google import ServiceAccount
from actors.media.push.payloads import Packer, app_data, present, tag, to_json, with_display
from actors.media.push.provider import Clock
from actors.media.push.settings import PushSettings
from actors.rules.displays import Display
from actors.transport.client import Transport
from actors.transport.oauth import AccessToken, AccessTokens
from actors.transport.replies import excerpt, json_object, provider_id, retry_after
from actors.transport.requests import configured_url, parse_url, post
from actors.transport.settings import OutboundSettings
from storage.records import Delivery, Device, Json, Outcome, Priority, Verdict

LARGEST_MESSAGE = 4096
RESERVED_KEYS = frozenset({"from", "message_type", "collapse_key", "notification"})
RESERVED_PREFIXES = ("google", "gcm")
FCM_ERROR = "type.googleapis.com/google.firebase.fcm.v1.FcmError"

# The project's credentials for iOS or the web are refused. Android's pushes pass: no pause.
THIRD_PARTY_REFUSALS = ("THIRD_PARTY_AUTH_ERROR", "APNS_AUTH_ERROR")  # And its former name.
BY_ERROR_CODE = {
    "UNREGISTERED": Verdict.GONE,
    "SENDER_ID_MISMATCH": Verdict.GONE,
    "INVALID_ARGUMENT": Verdict.DROP,
    **dict.fromkeys(THIRD_PARTY_REFUSALS, Verdict.DROP),
    "QUOTA_EXCEEDED": Verdict.RETRY,
    "UNAVAILABLE": Verdict.RETRY,
    "INTERNAL": Verdict.RETRY,
}
# Without an error code. A bare 404 is a wrong project or URL, not a dead token.
BY_STATUS = {400: Verdict.DROP, 413: Verdict.DROP}
# Google asks for 10 s before any retry and 60 s after a 429, which the default `retry_base` gives.
QUOTA_WAIT_IN_BASES = 6


class Fcm:
    def __init__(
        self,
        account: ServiceAccount,
        settings: PushSettings,
        outbound: OutboundSettings,
        clock: Clock = time.time,
    ) -> None:
        self.transport = Transport(outbound, guarded=False, bursts=True)
        self.health = Breaker("fcm", clock=clock)
        self._account = account
        self._settings = settings
        self._tokens = AccessTokens(account, self.transport, clock)
        self._packer = Packer(as_strings)
        base_url = configured_url("fcm.base_url", settings.fcm.base_url)
        project = quote(account.project_id, safe=":")
        self._url = parse_url(f"{base_url}/v1/projects/{project}/messages:send")

    def allowance(self, concurrency_key: str) -> int | None:
        return self.health.allowance()

    async def prepare(self) -> Outcome | None:
        return await self._tokens.renew_if_due()

    def request(self, delivery: Delivery[Device], ttl: int) -> httpx.Request:
        body = with_display(delivery, partial(self._pack, ttl))
        token = self._tokens.current
        assert token is not None, "prepare() comes first"
        return post(self._url, _headers(token), body, token=token)

    def outcome(
        self, delivery: Delivery[Device], request: httpx.Request, response: httpx.Response
    ) -> Outcome:
        token: AccessToken = request.extensions["token"]
        status, body = response.status_code, json_object(response)
        if response.is_success:
            self._tokens.accepted(token)
            name = body.get("name")
            message_id = name.rpartition("/")[2] if isinstance(name, str) else ""
            return Outcome(Verdict.SENT, provider_id=provider_id(message_id))

        code, message = _error(body)
        reply = excerpt(message or response.content, hide=[delivery.target.address]) or None
        if code is None and status == 401:
            self._tokens.refused(token)
            if token.on_trial:
                reason = "FCM refuses new access tokens (http_401); check push.fcm.service_account"
                return Outcome(Verdict.PAUSED, reason, reply)
            return Outcome(Verdict.DEFERRED, "token_refused", reply)
        if code is None and status == 403:
            reason = (
                "FCM denies permission (http_403); enable the Firebase Cloud Messaging API and "
                "give the service account its Admin role"
            )
            return Outcome(Verdict.PAUSED, reason, reply)

        verdict = BY_ERROR_CODE[code] if code else BY_STATUS.get(status, Verdict.RETRY)
        wait = self._least_wait(response) if verdict is Verdict.RETRY else 0
        return Outcome(verdict, code or f"http_{status}", reply, wait)

    def observe(self, concurrency_key: str, outcome: Outcome) -> None:
        self.health.observe(outcome)
        if outcome.reason in THIRD_PARTY_REFUSALS:
            self.health.advise(
                "Apple or a push service refuses the Firebase project's credentials; correct them "
                f"under Cloud Messaging, then run `tocsin retry --reason {outcome.reason}`"
            )

    async def check(self) -> Finding:
        async with self.transport.connect():
            failure = await self._tokens.renew_if_due()
        if failure is None:
            return Finding("fcm", True, f"Google issued an access token to {self._account.email}")
        fix = f"make sure this host can reach {self._account.token_uri}"
        if failure.verdict is Verdict.PAUSED:
            fix = "correct the clock, or generate a new private key"
        return Finding("fcm", False, failure.error or "", fix)

    def _pack(self, ttl: int, delivery: Delivery[Device], display: Display) -> bytes:
        address, own = delivery.target.address, app_data(delivery, display)
        priority = "normal" if delivery.priority is Priority.BULK else "high"
        android = {"priority": priority, "ttl": f"{ttl}s"}
        options = present(
            tag=tag(delivery), channel_id=display.android_channel_id, sound=display.android_sound
        )
        if data_only := self._settings.fcm.data_only:
            # The text's keys are here so that the producer's data cannot take them.
            own |= present(**options, badge=delivery.badge, title="", body="")
        else:
            options |= present(image=own.pop("image", None))

        def render(title: str, body: str, data: Json) -> Json:
            text = {"title": title, "body": body}
            if data_only:
                return {"message": {"token": address, "data": {**data, **text}, "android": android}}
            shown = {"notification": text, "android": {**android, "notification": options}}
            return {"message": {"token": address, "data": data, **shown}}

        # FCM counts keys and values under names of its own. All our JSON is a safe stand-in.
        limit = LARGEST_MESSAGE + len(address)
        return self._packer.pack(delivery, dict(as_strings(own)), render, limit)

    def _least_wait(self, response: httpx.Response) -> float:
        bases = QUOTA_WAIT_IN_BASES if response.status_code == 429 else 1
        usual = min(bases * self._settings.retry_base, self._settings.retry_cap)
        return retry_after(response) or usual


@lru_cache(maxsize=1)
def _headers(token: AccessToken) -> httpx.Headers:
    return httpx.Headers(
        {
            "Authorization": f"Bearer {token.value}",
            "Content-Type": "application/json",
            "X-Goog-Api-Format-Version": "2",  # Asks for errors with an `errorCode`.
        }
    )


def as_strings(data: Json) -> Iterator[tuple[str, str]]:
    """The entries that FCM allows, with anything but a string as JSON."""
    for key, value in data.items():
        name = key.lower()
        if name and name not in RESERVED_KEYS and not name.startswith(RESERVED_PREFIXES):
            yield key, value if isinstance(value, str) else to_json(value)


def _error(body: dict[str, Any]) -> tuple[str | None, str | None]:
    """The error code, if it is one that we know, and the message."""
    error = body.get("error")
    if not isinstance(error, dict):
        return None, None
    message = error["message"] if isinstance(error.get("message"), str) else None
    details = error.get("details")
    for detail in details if isinstance(details, list) else ():
        match detail:
            case {"@type": kind, "errorCode": str(code)} if kind == FCM_ERROR:
                return code if code in BY_ERROR_CODE else None, message
    return None, message
