"""A push service and the browsers behind it. Where real services differ, the strictest wins."""

import functools
import json
import re
import secrets
import time
from collections.abc import Mapping
from typing import Any, ClassVar

import attrs
import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from commands.sandbox.faults import Answer
from commands.sandbox.push import aes128gcm, declarative
from commands.sandbox.records import Arrival, Request
from commands.sandbox.serving import network
from commands.sandbox.serving.encoding import from_base64url, parse_json, public_point, to_base64url
from commands.sandbox.serving.https import HttpsStandIn

MAX_BODY = 4096
_STATUSES = {
    400: ["BadTtl", "BadUrgency", "BadWebPushTopic", "BadWebPushRequest"],
    401: ["BadAuthorizationHeader"],
    403: ["BadJwtToken", "BadVapidPublicKey", "VapidPkHashMismatch"],
    404: ["BadPath"],
    405: ["MethodNotAllowed"],
    410: ["Unregistered"],
    413: ["PayloadTooLarge"],
    429: ["TooManyRequests"],
    500: ["InternalServerError"],
    503: ["ServiceUnavailable", "Shutdown"],
}
_SUBJECT = re.compile(r"(?:mailto:[^\s<>@]+@|https://)((?:[\w-]+\.)+[\w-]+)(?:[:/]\S*)?")


@attrs.define(kw_only=True)
class Subscription:
    endpoint: str
    vapid_key: str
    auth: bytes = attrs.field(repr=False)
    private_key: ec.EllipticCurvePrivateKey | None = attrs.field(repr=False)
    active: bool = True

    def to_json(self) -> dict[str, Any]:
        """As from the browser's `PushSubscription.toJSON()`."""
        if self.private_key is None:
            raise ValueError("only the browser knows this subscription's keys")
        p256dh = to_base64url(public_point(self.private_key))
        keys = {"p256dh": p256dh, "auth": to_base64url(self.auth)}
        return {"endpoint": self.endpoint, "expirationTime": None, "keys": keys}


@attrs.frozen(kw_only=True)
class WebPush(Arrival):
    plaintext: bytes | None  # None when a real browser holds the key.
    ttl: int
    urgency: str
    topic: str | None
    claims: dict[str, Any]

    @property
    def body(self) -> bytes:
        """Still encrypted."""
        return self.request.body

    @property
    def json(self) -> Any:
        return json.loads(self.plaintext or b"null")

    @property
    def summary(self) -> str:
        return "(encrypted)" if self.plaintext is None else self.plaintext.decode(errors="replace")


class WebPushService(HttpsStandIn[WebPush]):
    name = "web_push"
    errors: ClassVar[Mapping[str, Answer]] = {
        name: Answer(status, {"reason": name})
        for status, names in _STATUSES.items()
        for name in names
    }

    def __init__(self) -> None:
        super().__init__()
        self.vapid = ec.generate_private_key(ec.SECP256R1())
        self.private_key = to_base64url(self.vapid.private_numbers().private_value.to_bytes(32))
        self.public_key = to_base64url(public_point(self.vapid))
        self.subject = "mailto:operator@example.org"
        self.subscriptions: dict[str, Subscription] = {}

    def subscribe(
        self,
        vapid_key: str | None = None,
        *,
        decrypt: bool = True,
        host: str = network.HOST,
        query: str = "",
    ) -> Subscription:
        """A new subscription, tied to a VAPID public key: by default the sandbox's own.

        With `decrypt=False` a real browser holds the keys, and arrivals have only their `body`.
        `host="localhost"` gives a second origin; `query` must come back byte for byte.
        """
        target = f"/push/{secrets.token_urlsafe(24)}" + (f"?{query}" if query else "")
        subscription = Subscription(
            endpoint=f"https://{host}:{self.port}{target}",
            vapid_key=(vapid_key or self.public_key).rstrip("="),
            auth=secrets.token_bytes(16),
            private_key=ec.generate_private_key(ec.SECP256R1()) if decrypt else None,
        )
        self.subscriptions[subscription.endpoint] = subscription
        return subscription

    def unsubscribe(self, subscription: Subscription | str) -> None:
        endpoint = subscription if isinstance(subscription, str) else subscription.endpoint
        self.subscriptions[endpoint].active = False

    def addresses(self, request: Request) -> tuple[str, ...]:
        return (_origin(request) + request.target,)

    def handle(self, request: Request) -> Answer:
        if request.method != "POST":
            raise self.error("MethodNotAllowed")
        subscription = self.subscriptions.get(request.addresses[0])
        if subscription is None:
            raise self.error("BadPath")
        if not subscription.active:
            raise self.error("Unregistered")
        claims = self._check_vapid(request, subscription)
        ttl, topic = request.headers.get("ttl", ""), request.headers.get("topic")
        urgency = request.headers.get("urgency", "normal")
        if not re.fullmatch(r"[0-9]{1,18}", ttl):
            raise self.error("BadTtl")
        if urgency not in ("very-low", "low", "normal", "high"):
            raise self.error("BadUrgency")
        # Apple decodes the topic as base64, which no text of 4n + 1 characters is.
        if topic is not None and (
            not re.fullmatch(r"[A-Za-z0-9_-]{1,32}", topic) or len(topic) % 4 == 1
        ):
            raise self.error("BadWebPushTopic")
        push = WebPush(
            address=subscription.endpoint,
            request=request,
            plaintext=self._read_body(request, subscription),
            ttl=int(ttl),
            urgency=urgency,
            topic=topic,
            claims=claims,
        )
        self.accept(push)
        location = f"{self.url}/message/{self.accepted_count}"
        return Answer(201, headers={"location": location, "ttl": ttl})

    def _check_vapid(self, request: Request, subscription: Subscription) -> dict[str, Any]:
        scheme, _, rest = request.headers.get("authorization", "").partition(" ")
        parts = dict(re.findall(r"(\w+)=([^,\s]+)", rest))
        if scheme.lower() != "vapid" or parts.keys() != {"t", "k"}:
            raise self.error("BadAuthorizationHeader")
        try:
            claims = _verify(parts["t"], parts["k"])
        except jwt.InvalidTokenError as error:
            raise self.error("BadJwtToken", str(error)) from None
        except ValueError as error:
            raise self.error("BadVapidPublicKey", str(error)) from None
        if claims.get("aud") != _origin(request):
            raise self.error("BadJwtToken", "aud is not the endpoint's origin")
        expiry = claims.get("exp")
        if not isinstance(expiry, int) or not 0 < expiry - time.time() <= 24 * 3600:
            raise self.error("BadJwtToken", "exp is not a time within the next 24 hours")
        subject = _SUBJECT.fullmatch(str(claims.get("sub")))
        if not subject or subject[1].lower().endswith((".local", ".localhost")):
            raise self.error("BadJwtToken", "sub is not a mailto: or https: URI on a public domain")
        if parts["k"] != subscription.vapid_key:
            raise self.error("VapidPkHashMismatch")
        return claims

    def _read_body(self, request: Request, subscription: Subscription) -> bytes | None:
        if "content-length" not in request.headers:
            raise self.error("BadWebPushRequest", "Content-Length is missing")
        if len(request.body) > MAX_BODY:
            raise self.error("PayloadTooLarge")
        if not request.body:
            return b""
        if request.headers.get("content-encoding") != "aes128gcm":
            raise self.error("BadWebPushRequest", "Content-Encoding is not aes128gcm")
        if "encryption" in request.headers or "dh=" in request.headers.get("crypto-key", ""):
            raise self.error("BadWebPushRequest", "headers of the older aesgcm encoding")
        try:
            _, sender, _ = aes128gcm.split(request.body)
            if to_base64url(sender) == subscription.vapid_key:
                raise ValueError("the VAPID key was used for encryption")
            if subscription.private_key is None:
                return None
            # A real service would accept what the browser cannot read, and nobody would know.
            plaintext = aes128gcm.decrypt(request.body, subscription.private_key, subscription.auth)
            declarative.check(parse_json(plaintext))
            return plaintext
        except ValueError as error:
            raise self.error("BadWebPushRequest", str(error)) from None


def _origin(request: Request) -> str:
    return f"https://{request.headers.get('host', '')}"


@functools.lru_cache(maxsize=64)
def _verify(token: str, key: str) -> dict[str, Any]:
    """Checks only the signature, so the result holds for as long as a sender reuses the token."""
    point = from_base64url(key)
    if len(point) != 65:
        raise ValueError("k is not an uncompressed point")
    public = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)
    return jwt.decode(token, public, ["ES256"], options={"verify_aud": False, "verify_exp": False})
