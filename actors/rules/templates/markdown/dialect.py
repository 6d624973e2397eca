"""The templates' dialect for Markdown, in which every value that is printed is marked as one."""

import inspect
import re
from textwrap import dedent
from typing import Any

from jinja2 import TemplateSyntaxError, nodes, pass_eval_context
from jinja2.compiler import Frame
from jinja2.filters import make_attrgetter
from jinja2.runtime import BlockReference, Context, LoopContext, Macro

from actors.rules.templates import bounds
from actors.rules.templates.dialect import Compiler, Sandbox, as_text
from actors.rules.templates.markdown import escaping
from actors.rules.templates.markdown.slots import Markdown, marked

_TAG_ALONE = re.compile(
    r"""
    \{%-?\s*raw\s*-?%\} .*? endraw\s*-?%\}
    | ^[ \t]* (?P<start> \{% (?:(?!%\})[^\n])*? | \{\# (?:(?!\#\})[^\n])*? )
      (?P<end> [%\#]\} ) (?<!-..) [ \t]*\n
    """,
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)


def _print(value: object) -> str:
    return value if isinstance(value, Markdown) else marked(str(as_text(value)))


class _Compiler(Compiler):
    def visit_Concat(self, node: nodes.Concat, frame: Frame) -> None:
        self.write("environment.join_pieces(")
        self.visit(nodes.List(node.nodes), frame)
        self.write(")")


@pass_eval_context
def _join(context: nodes.EvalContext, value: Any, d: str = "", attribute: Any = None) -> str:
    items = list(map(make_attrgetter(context.environment, attribute), value))
    return escaping.joined(bounds.FILTERS["join"](context, items, d), items, d)


def _without_its_line(tag: re.Match[str]) -> str:
    """The line break moves inside the tag, so that errors still have the right line's number."""
    return f"{tag['start']}\n{tag['end']}" if tag["start"] else tag[0]


class _MarkdownSandbox(Sandbox):
    code_generator_class = _Compiler
    intercepted_binops = Sandbox.intercepted_binops | {"%"}

    def __init__(self) -> None:
        super().__init__(_print)
        self.keep_trailing_newline = True  # An included file ends its line, however it is saved.
        self.filters = {name: escaping.keeping_escapes(each) for name, each in self.filters.items()}
        self.filters.update(dict.fromkeys(("e", "escape", "forceescape"), escaping.escape))
        self.filters.update(safe=escaping.safe, join=_join)

    def read(self, source: str) -> nodes.Template:
        """A tag that is alone on its line leaves no blank one, which would end a table."""
        source = dedent(source.replace("\r\n", "\n")).removesuffix("\n") + "\n"
        tree = self.parse(_TAG_ALONE.sub(_without_its_line, source))
        for block in tree.find_all(nodes.FilterBlock):  # Jinja prints its result unmarked.
            problem = "markdown cannot have {% filter %}; put the filter on each value"
            raise TemplateSyntaxError(problem, block.lineno)
        for kept in tree.find_all(nodes.AssignBlock):
            kept.filter = kept.filter or nodes.Filter(None, "safe", [], [], None, None)
        return tree.set_lineno(1)  # type: ignore[return-value]

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = super().call(context, function, *args, **kwargs)
        if isinstance(function, Macro | BlockReference | LoopContext):  # The template's own words.
            return Markdown(result)
        owner = getattr(inspect.unwrap(function), "__self__", None)
        return escaping.made_from(result, owner, *args, *kwargs.values())

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        result = super().call_binop(context, operator, left, right)
        if operator == "+":
            return escaping.joined(result, [left, right]) if isinstance(result, str) else result
        return escaping.made_from(result, left, right)

    def join_pieces(self, pieces: list[object]) -> str:
        return escaping.joined("".join(map(str, pieces)), pieces)


FOR_MARKDOWN = _MarkdownSandbox()
