"""The address to which the answers to one email go. Its token names the delivery, and is signed."""

import base64
import hmac
import re
from collections.abc import Iterable
from typing import NamedTuple, Self

from attrs import frozen

from actors.rules.parsing.addresses import normalise_address

PLACEHOLDER = "{token}"
# Keeps these signatures apart from anything else that the installation's key may sign.
PURPOSE = b"reply\0"
ID_BYTES = 7
SIGNATURE_BYTES = 13
# In base32, since mail servers and programs may change an address's case.
TOKEN_LENGTH = (ID_BYTES + SIGNATURE_BYTES) * 8 // 5


class Token(NamedTuple):
    text: str

    @classmethod
    def sign(cls, key: bytes, delivery_id: int, message_id: str) -> Self:
        """A database that is restored uses ids again, but never a `message_id`."""
        claim = delivery_id.to_bytes(ID_BYTES)
        signature = hmac.digest(key, PURPOSE + claim + message_id.encode(), "sha256")
        return cls(base64.b32encode(signature[:SIGNATURE_BYTES] + claim).decode().lower())

    @property
    def delivery_id(self) -> int:
        """What it claims, which counts for nothing until it `is_signed`."""
        return int.from_bytes(base64.b32decode(self.text, casefold=True)[SIGNATURE_BYTES:])

    def is_signed(self, key: bytes, message_id: str) -> bool:
        return hmac.compare_digest(self.text, self.sign(key, self.delivery_id, message_id).text)


@frozen
class ReplyAddress:
    """What stands before and after the token."""

    _before: str
    _after: str

    @classmethod
    def parse(cls, pattern: str) -> Self | None:
        """None unless it gives an address in ASCII, with one token before the `@`."""
        mark = "0" * TOKEN_LENGTH
        address = normalise_address(pattern.replace(PLACEHOLDER, mark)) or ""
        before, _, after = address.partition(mark)
        is_usable = pattern.count(PLACEHOLDER) == 1 and address.isascii() and "@" in after
        return cls(before, after) if is_usable else None

    def with_token(self, token: Token) -> str:
        return f"{self._before}{token.text}{self._after}"

    def tokens_in(self, recipients: Iterable[str]) -> list[Token]:
        """Any domain will do, since mail may be forwarded from one to another on its way."""
        before, after = self._before, self._after.partition("@")[0]
        pattern = f"{re.escape(before)}([a-z2-7]{{{TOKEN_LENGTH}}}){re.escape(after)}@"
        found = re.findall(pattern, " ".join(recipients), re.IGNORECASE | re.ASCII)
        return list(dict.fromkeys(Token(each.lower()) for each in found))
