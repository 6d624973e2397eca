"""Renders a page's text a little at a time, and ends the page early if that is large or slow."""

import time
from collections.abc import Callable, Sequence

from actors.runtime.offload import ALLOWANCE, compute
from storage.records import Content, Recipient

# Seconds after which a page takes no more recipients, so that a drain need not wait long.
MOST_TIME = 5
STINT = ALLOWANCE / 3


async def render_page(
    render: Callable[[Recipient], Content], recipients: Sequence[Recipient], most_text: float
) -> dict[str, Content]:
    """The text for the first of the recipients, by id: at least one, and usually all."""
    page = _PageText(render, recipients, most_text)
    ends_at = time.monotonic() + MOST_TIME
    while page.has_more and not (page.contents and time.monotonic() > ends_at):
        await compute(page.render_some)
    return page.contents


class _PageText:
    def __init__(
        self,
        render: Callable[[Recipient], Content],
        recipients: Sequence[Recipient],
        most_text: float,
    ) -> None:
        self.contents: dict[str, Content] = {}
        self._render = render
        self._recipients = recipients
        self._done = 0
        self._room = most_text

    @property
    def has_more(self) -> bool:
        return self._done < len(self._recipients) and self._room > 0

    def render_some(self) -> None:
        """If it is abandoned, the next call goes on from the same recipient."""
        ends_at, previous = time.monotonic() + STINT, None
        for who in self._recipients[self._done :]:
            content = self.contents[who.id] = self._render(who)
            self._done += 1
            if content is not previous:  # A text that people share is stored once.
                previous, self._room = content, self._room - content.size
            if self._room <= 0 or time.monotonic() > ends_at:
                return
