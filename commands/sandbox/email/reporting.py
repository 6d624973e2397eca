"""Reports on accepted mail without being asked, as a provider does."""

from collections.abc import Callable
from contextlib import suppress

import httpx
import trio

from commands.sandbox.email.service import Hook, Report

# As at Amazon's mailbox simulator, the part before the @ or + chooses what becomes of an email.
_BY_MAILBOX: dict[str, Report] = {"bounce": "bounced", "complaint": "complained"}
_TRIES, _GAP = 300, 1.0


def fate_of(address: str) -> Report:
    return _BY_MAILBOX.get(address.partition("@")[0].partition("+")[0].lower(), "delivered")


async def post_until_taken(hook: Hook, url: Callable[[], str]) -> int | None:
    """Repeats a call that fails or gets a 5xx. Returns the status that ended it, if one did."""
    for _ in range(_TRIES):
        with suppress(httpx.TransportError):
            if (status := await hook.post(url())) < 500:
                return status
        await trio.sleep(_GAP)
    return None
