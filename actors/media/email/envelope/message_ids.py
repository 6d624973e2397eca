"""An envelope's `in_reply_to`, which is often copied from an email that a stranger wrote."""

import re

# With a header's name and a thread's root, these fit the 998 bytes of a line.
MOST_CHARACTERS = 600

_BRACKETED = re.compile(r"<[!-;=?-~]+>")
_BARE = re.compile(r"[!-;=?-~]+@[!-;=?-~]+")


def message_ids(text: str | None) -> list[str]:
    """Each in its brackets, oldest first. Of a long chain, only the newest are kept."""
    words = re.split(r"[\s,]+", text or "")
    bare = (f"<{word}>" for word in words if len(word) < MOST_CHARACTERS and _BARE.fullmatch(word))
    found = _BRACKETED.findall(text or "") or list(bare)
    while len(" ".join(found)) > MOST_CHARACTERS:
        del found[0]
    return found
