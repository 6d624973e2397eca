"""The words that are texted."""

from datetime import datetime

from attrs import frozen

from actors.media.links import web_link
from actors.media.sms.segments import fit, size_of
from actors.rules.text.phrasing import counted
from storage.records import Content


@frozen
class Text:
    """What a provider sends. `reference` is for it to hand back in its reports."""

    to: str
    body: str
    reference: str
    expires_at: datetime | None


def text_of(content: Content, app_url: str | None, most_segments: int) -> str:
    """An envelope has only a body. `notify` may have all three parts, and each gets a line."""
    link = web_link(content.url, app_url) if content.url else None
    return fit("\n".join(filter(None, (content.title, content.body.strip(), link))), most_segments)


def size_in_words(text: str) -> str:
    size = size_of(text)
    return f"{counted(size.segments, 'segment')} of {size.encoding}"
