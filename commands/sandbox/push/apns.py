"""The Apple Push Notification service, with a port for each of its two environments."""

import contextlib
import re
import secrets
import time
import uuid
from collections.abc import Mapping
from typing import Any, ClassVar
from weakref import WeakKeyDictionary, WeakSet

import attrs
import jwt
import trio
from cryptography.hazmat.primitives.asymmetric import ec

from commands.sandbox.faults import Answer, Reply
from commands.sandbox.records import Arrival, Request
from commands.sandbox.serving import network
from commands.sandbox.serving.encoding import parse_json, private_pem
from commands.sandbox.serving.http2 import Http2Connection
from commands.sandbox.serving.https import HttpsStandIn
from commands.sandbox.serving.standin import RefusedError

MAX_PAYLOAD = 4096
TOKEN_LIFETIME = 3600
RENEWAL_GAP = 20 * 60

_STATUSES = {
    400: "BadCollapseId BadDeviceToken BadExpirationDate BadMessageId BadPriority BadTopic "
    "DeviceTokenNotForTopic DuplicateHeaders IdleTimeout InvalidPushType MissingDeviceToken "
    "MissingTopic PayloadEmpty TopicDisallowed",
    403: "BadCertificate BadCertificateEnvironment BadEnvironmentKeyIdInToken Forbidden "
    "ExpiredProviderToken InvalidProviderToken MissingProviderToken UnrelatedKeyIdInToken",
    404: "BadPath",
    405: "MethodNotAllowed",
    410: "ExpiredToken Unregistered",
    413: "PayloadTooLarge",
    429: "TooManyProviderTokenUpdates TooManyRequests",
    500: "InternalServerError",
    503: "ServiceUnavailable Shutdown",
}
_OPTIONAL_HEADERS = {
    "apns-priority": (r"1|5|10", "BadPriority"),
    # Ten digits or zero: a duration or milliseconds would pass at Apple, and mean something else.
    "apns-expiration": (r"0|[0-9]{10}", "BadExpirationDate"),
    "apns-id": (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "BadMessageId"),
}
_APS_TYPES = {
    "alert": (dict, str),
    "sound": (dict, str),
    **dict.fromkeys(["badge", "content-available", "mutable-content"], (int,)),
    **dict.fromkeys(["category", "thread-id", "interruption-level"], (str,)),
    **dict.fromkeys(["target-content-id", "filter-criteria"], (str,)),
    "relevance-score": (int, float),
}
_LEVELS = ("passive", "active", "time-sensitive", "critical")


def _misuse(aps: dict[str, Any]) -> str | None:
    for key, value in aps.items():
        if type(value) not in _APS_TYPES.get(key, ()):
            return f"aps.{key} is unknown, or of the wrong type"
    if aps.get("interruption-level", "active") not in _LEVELS:
        return "an unknown interruption-level"
    if aps.get("badge", 0) < 0:
        return "a badge below 0"
    if "mutable-content" in aps and "alert" not in aps:
        return "mutable-content with no alert"
    return None


@attrs.define
class _Device:
    environment: str
    topic: str
    unregistered_at: float | None = None


@attrs.frozen(kw_only=True)
class ApnsPush(Arrival):
    json: dict[str, Any]
    environment: str
    id: str


class ApnsService(HttpsStandIn[ApnsPush]):
    name = "apns"
    protocols = ("h2",)
    errors: ClassVar[Mapping[str, Answer]] = {
        name: Answer(status, {"reason": name})
        for status, names in _STATUSES.items()
        for name in names.split()
    }

    def __init__(self) -> None:
        super().__init__()
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.auth_key = private_pem(self.key)
        self.key_id = "SANDBOXKEY"
        self.team_id = "SANDBOXTM1"
        self.topic = "org.example.app"
        self.sandbox_port = 0
        self.initial_stream_limit = 1
        self.stream_limit = 1000  # From a connection's first valid token on.
        self.provider_tokens: dict[str, int] = {}  # Each that was verified, and its iat.
        self._expired: set[str] = set()
        self._devices: dict[str, _Device] = {}
        self._trusted: WeakSet[Http2Connection] = WeakSet()
        self._current: WeakKeyDictionary[Http2Connection, str] = WeakKeyDictionary()

    @property
    def sandbox_url(self) -> str:
        return f"https://{network.HOST}:{self.sandbox_port}"

    async def start(self, nursery: trio.Nursery, authority: network.Authority) -> None:
        await super().start(nursery, authority)
        self.sandbox_port = await network.listen(nursery, self._serve)

    def register(
        self, token: str | None = None, *, environment: str = "production", topic: str | None = None
    ) -> str:
        token = token or secrets.token_hex(32)
        self._devices[token.lower()] = _Device(environment, topic or self.topic)
        return token

    def unregister(self, token: str, *, at: float | None = None) -> None:
        """From now on the token gets 410, with `at` (Unix seconds) as its timestamp."""
        self._devices[token.lower()].unregistered_at = time.time() if at is None else at

    def expire_tokens(self) -> None:
        """Treats every provider token seen so far as over an hour old."""
        self._expired.update(self.provider_tokens)
        self._current.clear()

    def addresses(self, request: Request) -> tuple[str, ...]:
        return (request.target.removeprefix("/3/device/"),)

    async def respond(self, request: Request) -> Reply:
        connection = self.http2_connections[request.connection]
        if connection not in self._trusted:
            with contextlib.suppress(RefusedError):  # Refused, and recorded, in its turn.
                self._verify(request)
                self._trusted.add(connection)
                connection.set_limit(self.stream_limit)
        reply = await super().respond(request)
        if not isinstance(reply, Answer):
            return reply
        if reply.body == {"reason": "ExpiredProviderToken"}:
            self._current.pop(connection, None)  # A new token was asked for, so is not too soon.
        if reply.status == 410 and isinstance(reply.body, dict):
            reply = attrs.evolve(reply, body={"timestamp": int(time.time() * 1000), **reply.body})
        return attrs.evolve(reply, headers={"apns-id": str(uuid.uuid4()), **reply.headers})

    def handle(self, request: Request) -> Answer:
        if request.method != "POST":
            raise self.error("MethodNotAllowed")
        if not request.target.startswith("/3/device/"):
            raise self.error("BadPath")
        if len(request.headers.raw) != len(request.headers.keys()):
            raise self.error("DuplicateHeaders")
        self._check_renewal(request, self._verify(request))
        self._check_headers(request)
        if len(request.body) > MAX_PAYLOAD:
            raise self.error("PayloadTooLarge")
        payload = parse_json(request.body)
        if not isinstance(payload, dict) or not isinstance(payload.get("aps"), dict):
            raise self.error("PayloadEmpty", "no JSON object with an aps member")
        if problem := _misuse(payload["aps"]):  # Apple would accept it, and the phone ignore it.
            raise self.error("PayloadEmpty", problem)
        if request.headers["apns-push-type"] == "background" and "alert" in payload["aps"]:
            raise self.error("InvalidPushType", "an alert sent as a background push")
        push = ApnsPush(
            address=request.addresses[0],
            request=request,
            json=payload,
            environment=self._find_device(request).environment,
            id=request.headers.get("apns-id", str(uuid.uuid4())),
        )
        self.accept(push)
        return Answer(200, headers={"apns-id": push.id})

    def _verify(self, request: Request) -> str:
        scheme, _, token = str(request.headers.get("authorization", "")).partition(" ")
        if scheme.lower() != "bearer" or not token:
            raise self.error("MissingProviderToken")
        if token not in self.provider_tokens:
            try:
                decoded = jwt.decode_complete(
                    token, self.key.public_key(), ["ES256"], issuer=self.team_id, leeway=60
                )
            except jwt.InvalidTokenError as error:
                raise self.error("InvalidProviderToken", str(error)) from None
            if decoded["header"].get("kid") != self.key_id:
                raise self.error("InvalidProviderToken", "unknown kid")
            if not isinstance(decoded["payload"].get("iat"), int):
                raise self.error("InvalidProviderToken", "iat is not whole seconds")
            self.provider_tokens[token] = decoded["payload"]["iat"]
        if token in self._expired or time.time() - self.provider_tokens[token] > TOKEN_LIFETIME:
            raise self.error("ExpiredProviderToken")
        return token

    def _check_renewal(self, request: Request, token: str) -> None:
        connection = self.http2_connections[request.connection]
        current = self._current.setdefault(connection, token)
        gap = self.provider_tokens[token] - self.provider_tokens[current]
        if token != current and abs(gap) < RENEWAL_GAP:
            raise self.error("TooManyProviderTokenUpdates")
        if gap > 0:
            self._current[connection] = token

    def _check_headers(self, request: Request) -> None:
        headers = request.headers
        if not headers.get("apns-topic"):
            raise self.error("MissingTopic")
        if headers["apns-topic"] != self.topic:
            raise self.error("TopicDisallowed")
        # The other push types need a suffix on the topic, which this app does not have.
        if headers.get("apns-push-type") not in ("alert", "background"):
            raise self.error("InvalidPushType")
        for name, (pattern, reason) in _OPTIONAL_HEADERS.items():
            if name in headers and not re.fullmatch(pattern, headers[name]):
                raise self.error(reason)
        if headers["apns-push-type"] == "background" and headers.get("apns-priority") != "5":
            raise self.error("BadPriority", "a background push needs priority 5")
        if len(headers.get("apns-collapse-id", "").encode()) > 64:
            raise self.error("BadCollapseId")

    def _find_device(self, request: Request) -> _Device:
        if not request.addresses[0]:
            raise self.error("MissingDeviceToken")
        device = self._devices.get(request.addresses[0].lower())
        if device is None:
            raise self.error("BadDeviceToken")
        in_sandbox = request.headers["host"].endswith(f":{self.sandbox_port}")
        if device.environment != ("sandbox" if in_sandbox else "production"):
            raise self.error("BadDeviceToken", f"a {device.environment} token")
        if device.topic != self.topic:
            raise self.error("DeviceTokenNotForTopic")
        if device.unregistered_at is not None:
            body = {"reason": "Unregistered", "timestamp": int(device.unregistered_at * 1000)}
            raise RefusedError(Answer(410, body), "Unregistered")
        return device
