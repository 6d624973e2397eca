"""Markdown's emphasis, for scripts that put no space around it, such as Japanese.

CommonMark lets `**` open before punctuation only if it follows a space or more punctuation, and
likewise for closing. So `は**「済」**に` would keep its asterisks. That rule is dropped beside a
character of such a script.
"""

import regex
from markdown_it import MarkdownIt
from markdown_it.parser_inline import ParserInline
from markdown_it.rules_inline.state_inline import Scanned, StateInline
from markdown_it.token import Token
from markdown_it.utils import EnvType

# Chinese, Japanese and Korean, with their punctuation; then Thai and its neighbours.
_UNSPACED = regex.compile(
    r"(?!\p{Emoji_Presentation})"
    r"[\p{East_Asian_Width=W}\p{East_Asian_Width=F}\p{East_Asian_Width=H}\p{Hangul}"
    r"\U000e0100-\U000e01ef\p{Line_Break=Complex_Context}]"
)


class _State(StateInline):
    def scanDelims(self, start: int, canSplitWord: bool) -> Scanned:
        scanned = super().scanDelims(start, canSplitWord)
        end = start + scanned.length
        before = self.src[start - 1] if start else " "
        after = self.src[end] if end < self.posMax else " "
        if canSplitWord and _UNSPACED.search(before + after):  # `_` never splits a word.
            return Scanned(not after.isspace(), not before.isspace(), scanned.length)
        return scanned


class InlineParser(ParserInline):
    def parse(self, src: str, md: MarkdownIt, env: EnvType, tokens: list[Token]) -> list[Token]:
        state = _State(src, md, env, tokens)
        self.tokenize(state)
        for rule in self.ruler2.getRules(""):
            rule(state)
        return state.tokens
