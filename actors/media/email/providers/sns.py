"""Verifies the messages of Amazon SNS, by which SES reports."""

import base64
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import httpx
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from actors.delivery.hooks import HookRefused
from actors.media.email.providers import webhooks
from actors.media.email.providers.webhooks import dig, text_at
from actors.transport.aws import endpoint
from actors.transport.network import Network
from storage.records import Outcome
from supervision.settings import SettingError

ARN = re.compile(r"arn:aws[a-z-]*:sns:([a-z0-9-]+):\d{12}:[\w-]+", re.ASCII)
SIGNED = "Message MessageId Subject SubscribeURL Timestamp Token TopicArn Type"
DIGESTS = {"1": hashes.SHA1(), "2": hashes.SHA256()}
# Its own retries end within an hour, but messages can be sent again from a dead-letter queue.
RETRY_HOURS = 25
# Amazon uses one for each region, and changes it about once a year.
MOST_CERTIFICATES = 16


class Topics:
    """Amazon signs the messages of anybody's topic, so only those of `arns` count.

    The two URLs in a message must be at its topic's regional host, or else at `stand_in`.
    """

    def __init__(self, arns: Sequence[str], network: Network, stand_in: str | None) -> None:
        self._origins: dict[str, tuple[str, ...]] = {}
        for arn in map(str.strip, arns):
            if (parts := ARN.fullmatch(arn)) is None:
                example = "arn:aws:sns:eu-west-1:123456789012:mail"
                raise SettingError("topic_arns", f'must list ARNs of topics, such as "{example}"')
            self._origins[arn] = (endpoint("sns", parts[1]), *filter(None, [stand_in]))
        self._network = network
        self._keys: dict[str, rsa.RSAPublicKey] = {}

    async def open(self, body: bytes) -> str | None:
        """The text of a notification. A request to confirm a subscription is granted."""
        message = webhooks.read_json(body)
        if text_at(message, "TopicArn") not in self._origins:
            raise HookRefused(401, "the topic is not in topic_arns")
        webhooks.check_age(_seconds(text_at(message, "Timestamp")), RETRY_HOURS)
        key = await self._key(self._url(message, "SigningCertURL", r"/[\w-]+\.pem"))
        names = [name for name in SIGNED.split() if dig(message, name) is not None]
        signed = "".join(f"{name}\n{text_at(message, name)}\n" for name in names)
        try:
            signature = base64.b64decode(text_at(message, "Signature"))
            digest = DIGESTS[text_at(message, "SignatureVersion")]
            key.verify(signature, signed.encode(), padding.PKCS1v15(), digest)
        except (InvalidSignature, KeyError, ValueError):
            raise HookRefused(401, "the signature was refused") from None
        kind = text_at(message, "Type")
        if kind == "SubscriptionConfirmation":
            await self._get(self._url(message, "SubscribeURL", r"/\?[!-~]+"))
        return text_at(message, "Message") if kind == "Notification" else None

    def _url(self, message: Any, name: str, path: str) -> str:
        url = text_at(message, name)
        for origin in self._origins[message["TopicArn"]]:
            if len(url) < 2000 and re.fullmatch(re.escape(origin) + path, url, re.ASCII):
                return url
        raise HookRefused(401, f"{name} is not at the host of the topic's region")

    async def _key(self, url: str) -> rsa.RSAPublicKey:
        from cryptography import x509  # It is slow to import, and every command loads this module.

        if url not in self._keys:
            certificate, key = await self._get(url), None
            with suppress(ValueError, UnsupportedAlgorithm):
                key = x509.load_pem_x509_certificate(certificate).public_key()
            if not isinstance(key, rsa.RSAPublicKey):
                raise HookRefused(401, "SigningCertURL gives no RSA certificate")
            if len(self._keys) >= MOST_CERTIFICATES:
                self._keys.clear()
            self._keys[url] = key
        return self._keys[url]

    async def _get(self, url: str) -> bytes:
        reply = await self._network.get(url)
        if isinstance(reply, Outcome) or reply.is_server_error or reply.status_code == 429:
            raise HookRefused(503, "SNS cannot be reached")
        if reply.status_code != httpx.codes.OK:
            raise HookRefused(401, f"SNS answers a URL in the message with {reply.status_code}")
        return reply.content


def _seconds(timestamp: str) -> str:
    with suppress(ValueError, OverflowError, OSError):
        return str(int(datetime.fromisoformat(timestamp).timestamp()))
    return ""
