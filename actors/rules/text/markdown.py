"""The one Markdown parser: CommonMark without HTML, which heeds time limits as it goes."""

from functools import cache
from typing import TYPE_CHECKING

from actors.rules import effort

if TYPE_CHECKING:
    from markdown_it import MarkdownIt


@cache
def timed_parser(*extensions: str) -> "MarkdownIt":
    """Its links are as they were written, and unchecked: never let it render them."""
    from markdown_it import MarkdownIt  # Slow to import, and many daemons need none.

    from actors.rules.text.emphasis import InlineParser

    class Parser(MarkdownIt):
        def normalizeLink(self, url: str) -> str:
            return url

        def normalizeLinkText(self, link: str) -> str:
            return link

    def check_time(*_: object) -> bool:
        effort.check()
        return False

    parser = Parser()
    parser.inline = InlineParser()
    parser.configure("commonmark", {"html": False}).enable(extensions)
    parser.block.ruler.before("code", "check_time", check_time)
    parser.inline.ruler.before("text", "check_time", check_time)
    return parser
