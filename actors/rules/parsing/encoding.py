"""Reads keys and secrets however they were written down."""

import base64
import re

_STANDARD_ALPHABET = str.maketrans("-_", "+/")


def from_base64(text: str) -> bytes:
    """Either alphabet, padded or not, on any number of lines, even ones ended by a literal \\n."""
    compact = re.sub(r"\s|\\[rn]|=", "", text).translate(_STANDARD_ALPHABET)
    return base64.b64decode(compact + "=" * (-len(compact) % 4), validate=True)


def webhook_key(secret: str) -> bytes:
    """The key in a `whsec_…` secret. Empty if there is none."""
    try:
        return from_base64(secret.strip().removeprefix("whsec_"))
    except ValueError:
        return b""
