"""VAPID (RFC 8292): how a push service knows that a push is ours."""

import re
from urllib.parse import urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from actors.media.push.keys import load_p256_key, tidy, to_base64url
from actors.rules.parsing.encoding import from_base64
from supervision.settings import SettingError

# Services refuse more than 24 hours, so a full day fails as soon as our clock runs ahead.
TOKEN_LIFE = 12 * 3600

# The line that has the key, in the whole output of `tocsin keys` or of npm's `web-push`.
_LABELLED_KEY = re.compile(r"""private[ _]?key"?\s*[=:]\s*["']?([\w+/-]{40,})""", re.IGNORECASE)
_MAILTO = re.compile(r"mailto:[^\s<>@]+@([^\s<>@]+)")
_DOMAIN = re.compile(r"(?:[\w-]+\.)+(?!(?:local|localhost)$)[\w-]+", re.IGNORECASE)


def generate_pair() -> tuple[str, str]:
    """A new private key and its public key, in the base64url that browsers and libraries take."""
    key = ec.generate_private_key(ec.SECP256R1())
    return to_base64url(key.private_numbers().private_value.to_bytes(32)), to_base64url(_point(key))


class Vapid:
    def __init__(self, private_key: str, subject: str | None, public_key: str | None) -> None:
        if labelled := _LABELLED_KEY.search(private_key):
            private_key = labelled[1]
        try:
            self._key = load_p256_key(private_key)
        except ValueError as error:
            raise SettingError("web.private_key", f"{error} (`tocsin keys` makes one)") from None
        self.public_key = to_base64url(_point(self._key))
        self._subject = _checked_subject(subject or "")
        if public_key and not self._is_own(public_key):
            raise SettingError(
                "web.public_key",
                f"does not belong to private_key, whose public key is {self.public_key}",
            )

    def authorization(self, origin: str, now: float) -> str:
        claims = {"aud": origin, "exp": int(now) + TOKEN_LIFE, "sub": self._subject}
        return f"vapid t={jwt.encode(claims, self._key, algorithm='ES256')}, k={self.public_key}"

    def _is_own(self, public_key: str) -> bool:
        try:  # The DER inside a PEM ends with the point.
            return from_base64(re.sub("-----[A-Z ]+-----", "", tidy(public_key))).endswith(
                _point(self._key)
            )
        except ValueError:
            return False


def _point(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)


def _checked_subject(subject: str) -> str:
    """Holds it to Apple's rules: other services would let a bad one go unnoticed."""
    scheme, colon, rest = tidy(subject).partition(":")
    subject = scheme.lower() + colon + rest
    if not _DOMAIN.fullmatch(_domain(subject)):
        raise SettingError(
            "web.subject",
            "must be a contact such as mailto:ops@example.org or https://example.org; Apple "
            "refuses a bare address, spaces, angle brackets, localhost and .local names",
        )
    return subject


def _domain(subject: str) -> str:
    if mailto := _MAILTO.fullmatch(subject):
        return mailto[1]
    if re.fullmatch(r"https://[^\s<>\[\]]+", subject, re.ASCII) and subject.isascii():
        return urlsplit(subject).hostname or ""
    return ""
