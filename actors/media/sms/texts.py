"""The words that are texted."""

from actors.media.links import web_link
from actors.media.sms.segments import fit, size_of
from actors.rules.text.phrasing import counted
from storage.records import Content


def text_of(content: Content, app_url: str | None, most_segments: int) -> str:
    """An envelope has only a body. `notify` may have all three parts, and each gets a line."""
    link = web_link(content.url, app_url) if content.url else None
    return fit("\n".join(filter(None, (content.title, content.body.strip(), link))), most_segments)


def size_in_words(text: str) -> str:
    size = size_of(text)
    return f"{counted(size.segments, 'segment')} of {size.encoding}"
