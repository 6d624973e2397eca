"""Renders a page's text a little at a time, and ends the page early if that is large or slow."""

import time
from collections.abc import Callable, Sequence

import structlog
import trio
from attrs import define, field

from actors.rules.errors import PlanError
from actors.runtime.offload import ALLOWANCE, compute
from storage.records import Content, Recipient
from supervision.yielding import give_way

log = structlog.get_logger()

# Seconds after which a page takes no more recipients, so that a drain need not wait long.
MOST_TIME = 5
STINT = ALLOWANCE / 3


async def render_page(
    render: Callable[[Recipient], Content], recipients: Sequence[Recipient], most_text: float
) -> list[Content | None]:
    """The texts for the first of the recipients: at least one, and usually all.

    None is for someone whose own attributes make the text fail, which must not stop the others.
    """
    page = _PageText(render, recipients, most_text)
    ends_at = time.monotonic() + MOST_TIME
    while page.has_more and not (page.contents and time.monotonic() > ends_at):
        if page.contents:
            await trio.lowlevel.checkpoint()
            await give_way()
        await compute(page.render_some)
    if page.error:
        log.warning("template failed for a recipient", error=page.error)
    return page.contents


@define(eq=False)
class _PageText:
    _render: Callable[[Recipient], Content]
    _recipients: Sequence[Recipient]
    _room: float
    contents: list[Content | None] = field(factory=list)
    error: str | None = None

    @property
    def has_more(self) -> bool:
        return len(self.contents) < len(self._recipients) and self._room > 0

    def render_some(self) -> None:
        """If it is abandoned, the next call goes on from the same recipient."""
        ends_at, previous = time.monotonic() + STINT, None
        for who in self._recipients[len(self.contents) :]:
            try:
                content = self._render(who)
            except PlanError as error:
                if not who.attributes:
                    raise
                content, self.error = None, str(error)
            self.contents.append(content)
            if content and content is not previous:  # A text that people share is stored once.
                previous, self._room = content, self._room - content.size
            if self._room <= 0 or time.monotonic() > ends_at:
                return
