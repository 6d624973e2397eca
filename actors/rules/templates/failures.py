"""Says where a template failed and why. It names fields, and never quotes their values."""

import traceback
from collections.abc import Iterable, Mapping
from itertools import islice

import jinja2
from jinja2 import nodes
from jinja2.compiler import operators
from jinja2.exceptions import SecurityError

from actors.rules.errors import nearest, quoted
from actors.rules.templates.bounds import Refusal
from actors.rules.templates.origins import Origin

MOST_NAMES_COMPARED = 500
LONGEST_EXPRESSION = 120


class MissingName(jinja2.UndefinedError):
    """`owner` is the object that lacks it, if it is not a variable."""

    def __init__(self, name: str, owner: object) -> None:
        super().__init__(name)
        self.owner = owner


def place_of(error: Exception, origins: Mapping[str, Origin]) -> str:
    """Jinja gives its frames their template's file name and line. The innermost is wanted."""
    places = [
        origins[frame.f_code.co_filename].place(line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if "__jinja_exception__" in frame.f_globals and frame.f_code.co_filename in origins
    ]
    return places[-1] if places else ""


def cause_of(error: Exception, source: str, variables: Iterable[str]) -> str:
    """Continues a sentence about the template."""
    match error:
        # In `labels[status]` the missing name is the payload's text, and stays unsaid.
        case MissingName(message=str(name), owner=owner) if name and name in source:
            known = islice(owner if isinstance(owner, dict) else variables, MOST_NAMES_COMPARED)
            meant = nearest(name, (each for each in known if _is_field(each) and each != name))
            hint = f"; did you mean {meant!r}?" if meant else ""
            return f"needs {quoted(name)}, which the payload lacks{hint}"
        case jinja2.UndefinedError():
            return "looks up a key or an item that is not there"
        case SecurityError():
            return "changes a value or reads a private attribute, which templates may not"
        case Refusal():
            cause = str(error)
        case _:
            cause = f"cannot use one of the payload's values ({type(error).__name__})"
    expressions = getattr(error, "__notes__", None)  # From the inside out.
    return f"fails at `{expressions[0]}`: it {cause}" if expressions else cause


def _is_field(key: object) -> bool:
    """Other keys, such as addresses, may be people's data."""
    return isinstance(key, str) and key.isidentifier()


def written(expression: nodes.Expr) -> str:
    """An expression much as its author wrote it, such as `item.price | money('EUR')`."""
    text = _written(expression)
    return text if len(text) <= LONGEST_EXPRESSION else f"{text[:LONGEST_EXPRESSION]}…"


def _written(node: nodes.Node | None) -> str:
    match node:
        case nodes.Name():
            return node.name
        case nodes.Const():
            return repr(node.value) if len(str(node.value)) <= 20 else "…"
        case nodes.Getattr():
            return f"{_operand(node.node)}.{node.attr}"
        case nodes.Getitem():
            return f"{_operand(node.node)}[{_written(node.arg)}]"
        case nodes.Keyword():
            return f"{node.key}={_written(node.value)}"
        case nodes.Neg():
            return f"-{_operand(node.node)}"
        case nodes.BinExpr():
            return f"{_operand(node.left)} {node.operator} {_operand(node.right)}"
        case nodes.Compare():
            rest = (f"{operators[each.op]} {_written(each.expr)}" for each in node.ops)
            return " ".join([_written(node.expr), *rest])
        case nodes.Filter():
            arguments = ", ".join(map(_written, [*node.args, *node.kwargs]))
            return f"{_operand(node.node)} | {node.name}{arguments and f'({arguments})'}"
    return "…"


def _operand(node: nodes.Node | None) -> str:
    return f"({_written(node)})" if isinstance(node, nodes.BinExpr) else _written(node)
