"""A topic of Amazon SNS: its signed messages, and the two URLs that they name."""

import base64
import json
import secrets
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache

import trustme
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from commands.sandbox.email.service import Hook
from commands.sandbox.faults import Answer
from commands.sandbox.records import Request

CERTIFICATE_PATH = "/SimpleNotificationService-sandbox.pem"
_SIGNED = "Message MessageId Subject SubscribeURL Timestamp Token TopicArn Type"


class Topic:
    def __init__(self, arn: str, origin: Callable[[], str]) -> None:
        self.arn = arn
        self.signature_version = "1"
        self.is_confirmed = False
        self._origin = origin
        self._token = secrets.token_hex(32)

    def answer(self, request: Request) -> Answer | None:
        """None for a request that is not to SNS."""
        if (request.method, request.target) == ("GET", CERTIFICATE_PATH):
            return Answer(200, _signer()[1])
        if (request.method, request.target) == ("GET", self._confirmation):
            self.is_confirmed = True
            return Answer(200, "<ConfirmSubscriptionResponse/>")
        return None

    def invite(self, **changes: str) -> Hook:
        """What a new subscriber is sent."""
        fields = {
            "Type": "SubscriptionConfirmation",
            "Token": self._token,
            "SubscribeURL": self._origin() + self._confirmation,
        }
        return self.publish("You have chosen to subscribe to the topic.", **fields | changes)

    def publish(self, message: str, **changes: str) -> Hook:
        """`changes` are made before it is signed, as Amazon would for anyone's topic."""
        body = {
            "Type": "Notification",
            "MessageId": str(uuid.uuid4()),
            "TopicArn": self.arn,
            "Message": message,
            "Timestamp": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.000Z}",
            "SignatureVersion": self.signature_version,
            "SigningCertURL": self._origin() + CERTIFICATE_PATH,
            **changes,
        }
        text = "".join(f"{name}\n{body[name]}\n" for name in _SIGNED.split() if name in body)
        digest = hashes.SHA1() if body["SignatureVersion"] == "1" else hashes.SHA256()
        signature = _signer()[0].sign(text.encode(), padding.PKCS1v15(), digest)
        body["Signature"] = base64.b64encode(signature).decode()
        kind = {"x-amz-sns-message-type": body["Type"], "x-amz-sns-topic-arn": body["TopicArn"]}
        return Hook(
            json.dumps(body).encode(), {"content-type": "text/plain; charset=UTF-8", **kind}
        )

    @property
    def _confirmation(self) -> str:
        return f"/?Action=ConfirmSubscription&TopicArn={self.arn}&Token={self._token}"


@cache
def _signer() -> tuple[rsa.RSAPrivateKey, bytes]:
    """The key and its certificate, made when first needed because an RSA key is slow to make."""
    authority = trustme.CA(key_type=trustme.KeyType.RSA)
    key = serialization.load_pem_private_key(authority.private_key_pem.bytes(), None)
    assert isinstance(key, rsa.RSAPrivateKey)
    return key, authority.cert_pem.bytes()
