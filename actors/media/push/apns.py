"""iOS, through the Apple Push Notification service with token authentication."""

import re
import time
from urllib.parse import quote

import httpx
import jwt
from attrs import frozen

from actors.delivery.findings import Finding
from actors.media.push.keys import load_p256_key, tidy
from actors.media.push.payloads import Packer, app_data, present, tag, with_display
from actors.media.push.provider import BreakerByKey, Clock
from actors.media.push.settings import PushSettings
from actors.rules.displays import Display
from actors.transport.client import Transport
from actors.transport.replies import excerpt, json_object, provider_id, retry_after
from actors.transport.requests import configured_url, parse_url, post
from actors.transport.settings import OutboundSettings
from storage.records import Delivery, Device, Json, Outcome, Priority, Verdict
from supervision.settings import SettingError

PRODUCTION_URL = "https://api.push.apple.com"
SANDBOX_URL = "https://api.sandbox.push.apple.com"
LARGEST_PAYLOAD = 4096
# Apple refuses a token older than an hour, and new ones less than 20 minutes apart.
RENEW_AFTER = 50 * 60
LEAST_RENEWAL_GAP = 20 * 60
# A new connection allows one stream at first. Unchecked, libcurl would dial once for each push.
CONNECTIONS = 8
# Apple asks for 15 minutes after a 5xx. It shrinks with a `retry_base` below the default.
OUTAGE_WAIT = 15 * 60
OUTAGE_WAIT_IN_BASES = 90

# Our settings are at fault, and these are the ones to look at.
SETTINGS_BY_REASON = {
    "BadTopic": "push.apns.topic",
    "MissingTopic": "push.apns.topic",
    "TopicDisallowed": "push.apns.topic, and the topics that the key is limited to",
    "InvalidProviderToken": "push.apns.auth_key, key_id and team_id",
    "MissingProviderToken": "push.apns.base_url",
    "BadCertificate": "push.apns.base_url",
    "BadCertificateEnvironment": "push.apns.base_url",
    "BadEnvironmentKeyIdInToken": "that the key is allowed in this environment",
    "BadEnvironmentKeyInToken": "that the key is allowed in this environment",
    "ExpiredProviderToken": "the clock",
}
BY_REASON = {
    **dict.fromkeys(SETTINGS_BY_REASON, Verdict.PAUSED),
    "BadDeviceToken": Verdict.GONE,
    "DeviceTokenNotForTopic": Verdict.GONE,
    "ExpiredToken": Verdict.GONE,
    "Unregistered": Verdict.GONE,
    "BadCollapseId": Verdict.DROP,
    "BadExpirationDate": Verdict.DROP,
    "BadMessageId": Verdict.DROP,
    "BadPath": Verdict.DROP,
    "BadPriority": Verdict.DROP,
    "DuplicateHeaders": Verdict.DROP,
    "Forbidden": Verdict.DROP,
    "InvalidPushType": Verdict.DROP,
    "MethodNotAllowed": Verdict.DROP,
    "MissingDeviceToken": Verdict.DROP,
    "PayloadEmpty": Verdict.DROP,
    "PayloadTooLarge": Verdict.DROP,
    "IdleTimeout": Verdict.RETRY,
    "InternalServerError": Verdict.RETRY,
    "ServiceUnavailable": Verdict.RETRY,
    "Shutdown": Verdict.RETRY,
    "TooManyProviderTokenUpdates": Verdict.RETRY,
    "TooManyRequests": Verdict.RETRY,
    "UnrelatedKeyIdInToken": Verdict.RETRY,
}
BY_STATUS = {400: Verdict.DROP, 410: Verdict.GONE, 413: Verdict.DROP}


@frozen(repr=False)
class _Token:
    authorization: str
    signed_at: float
    replaces_expired: bool


class Apns:
    def __init__(
        self, push: PushSettings, outbound: OutboundSettings, clock: Clock = time.time
    ) -> None:
        settings = push.apns
        self._outage_wait = min(OUTAGE_WAIT, OUTAGE_WAIT_IN_BASES * push.retry_base, push.retry_cap)
        self.transport = Transport(outbound, guarded=False, connections_per_host=CONNECTIONS)
        self.health = BreakerByKey("apns", clock)
        try:
            self._key = load_p256_key(settings.auth_key or "")
        except ValueError as error:
            problem = f"{error}; give the text of the .p8 file, or its path as auth_key_file"
            raise SettingError("apns.auth_key", problem) from None
        self._key_id = _required("key_id", settings.key_id, "the key's ID").upper()
        self._team_id = _required("team_id", settings.team_id, "the developer team's ID").upper()
        self._topic = _required("topic", settings.topic, "the app's bundle ID")
        self._production = _devices_url("base_url", settings.base_url or PRODUCTION_URL)
        self._sandbox = _devices_url(
            "sandbox_base_url", settings.sandbox_base_url or settings.base_url or SANDBOX_URL
        )
        self._clock = clock
        self._packer = Packer(lambda data: (entry for entry in data.items() if entry[0] != "aps"))
        self._token = self._sign()

    def allowance(self, concurrency_key: str) -> int | None:
        return self.health.keys.allowance(concurrency_key)  # A key may be for one environment.

    async def prepare(self) -> None:
        if not 0 <= self._clock() - self._token.signed_at < RENEW_AFTER:
            self._token = self._sign()

    def request(self, delivery: Delivery[Device], ttl: int) -> httpx.Request:
        device = delivery.target
        headers = httpx.Headers(
            {
                "authorization": self._token.authorization,
                "content-type": "application/json",
                "apns-topic": self._topic,
                "apns-push-type": "alert",
                "apns-priority": "5" if delivery.priority is Priority.BULK else "10",
                "apns-expiration": str(int(self._clock()) + ttl),
                "apns-collapse-id": tag(delivery),
            }
        )
        return post(
            self._sandbox if device.environment == "sandbox" else self._production,
            headers,
            with_display(delivery, self._pack),
            target=quote(device.address, safe="").encode(),
            http2_only=True,
            token=self._token,
        )

    def outcome(
        self, delivery: Delivery[Device], request: httpx.Request, response: httpx.Response
    ) -> Outcome:
        apns_id = provider_id(response.headers.get("apns-id", ""))
        if response.is_success:
            return Outcome(Verdict.SENT, provider_id=apns_id)

        device, status, body = delivery.target, response.status_code, json_object(response)
        reason = body.get("reason")
        if isinstance(reason, str) and reason in BY_REASON:
            verdict = BY_REASON[reason]
        else:
            verdict, reason = BY_STATUS.get(status, Verdict.RETRY), f"http_{status}"

        if reason == "ExpiredProviderToken" and self._renew(request.extensions["token"]):
            verdict = Verdict.DEFERRED
        elif verdict is Verdict.PAUSED:
            reason = f"APNs answered {reason}; check {SETTINGS_BY_REASON[reason]}"
        elif verdict is Verdict.GONE and _registered_since(device, body.get("timestamp")):
            verdict, reason = Verdict.DROP, f"{reason}, but the device has registered again since"
        reply = excerpt(response.content, hide=[device.address]) or None
        wait = retry_after(response) or (self._outage_wait if response.is_server_error else 0)
        return Outcome(verdict, reason, reply, wait, apns_id)

    def observe(self, concurrency_key: str, outcome: Outcome) -> None:
        self.health.observe_key(concurrency_key, outcome)
        if outcome.reason == "Forbidden":
            self.health.advise(
                "Apple forbids some pushes; check the app and the key in the Apple Developer "
                "account, then run `tocsin retry --reason Forbidden`"
            )

    async def check(self) -> Finding:
        for key, value in (("key_id", self._key_id), ("team_id", self._team_id)):
            if not re.fullmatch("[A-Z0-9]{10}", value):
                message = f"push.apns.{key} is not ten letters and digits"
                return Finding("apns", False, message, "copy it from the Apple Developer account")
        return Finding(
            "apns", True, "the key signs tokens; Apple judges them only with a real push"
        )

    def _pack(self, delivery: Delivery[Device], display: Display) -> bytes:
        own = app_data(delivery, display)
        options = _options(display, delivery.badge, has_image="image" in own)

        def render(title: str, body: str, data: Json) -> Json:
            return {"aps": {"alert": {"title": title, "body": body}, **options}, **data}

        return self._packer.pack(delivery, own, render, LARGEST_PAYLOAD)

    def _renew(self, expired: _Token) -> bool:
        """Replaces a token that Apple calls expired, unless it has just been replaced in vain."""
        if expired.replaces_expired and self._clock() - expired.signed_at < LEAST_RENEWAL_GAP:
            return False
        if expired is self._token:
            self._token = self._sign(replaces_expired=True)
        return True

    def _sign(self, *, replaces_expired: bool = False) -> _Token:
        now = self._clock()
        claims = {"iss": self._team_id, "iat": int(now)}
        token = jwt.encode(claims, self._key, algorithm="ES256", headers={"kid": self._key_id})
        return _Token(f"bearer {token}", now, replaces_expired)


def _options(display: Display, badge: int | None, *, has_image: bool) -> Json:
    sound, level = display.apns_sound or "default", display.apns_interruption_level
    options = {
        "sound": {"critical": 1, "name": sound, "volume": 1} if level == "critical" else sound,
        "badge": badge,
        "category": display.apns_category,
        "thread-id": display.apns_thread_id,
        "interruption-level": level,
        "mutable-content": 1 if has_image else None,  # The app's extension fetches the image.
    }
    return present(**options)


def _registered_since(device: Device, milliseconds: object) -> bool:
    return (
        isinstance(milliseconds, int | float)
        and milliseconds < device.registered_at.timestamp() * 1000
    )


def _required(key: str, value: str | None, meaning: str) -> str:
    value = tidy(value or "")
    if not re.fullmatch(r"[\w.-]+", value, re.ASCII):
        raise SettingError(
            f"apns.{key}", f"must be {meaning}, since auth_key or $APNS_AUTH_KEY is set"
        )
    return value


def _devices_url(key: str, base_url: str) -> httpx.URL:
    return parse_url(configured_url(f"apns.{key}", base_url) + "/3/device/")
