"""The part of the templates' language that a workspace may use: values, filters and `if`.

Whatever is not listed here is refused, so a new feature of Jinja stays out until it is added.
"""

import re
from collections.abc import Collection

from jinja2 import TemplateSyntaxError, nodes

from actors.rules.errors import CatalogError, quoted, suggestion
from actors.rules.templates import formats
from actors.rules.templates.origins import Origin
from actors.rules.templates.template import Template, compile_template, dialect_of
from actors.rules.text.parts import Part

# These keep the reading of one text, which cannot be interrupted, to some tens of milliseconds.
MOST_TAGS = 200
MOST_TERMS = 800
MOST_TERMS_IN_A_TAG = 40
LARGEST_NUMBER = 10**20

# None of them marks text as safe, pads it, or runs another filter that is named in text.
FILTERS = (
    *formats.FILTERS,
    *("default", "d", "upper", "lower", "capitalize", "title", "trim", "truncate", "replace"),
    *("length", "count", "first", "last", "join", "map", "sort", "unique", "list", "reverse"),
    *("int", "float", "string", "abs", "round", "sum", "min", "max", "urlencode", "wordcount"),
)
_ALLOWED = (
    *(nodes.Output, nodes.TemplateData, nodes.If, nodes.CondExpr, nodes.Concat),
    *(nodes.Name, nodes.Getattr, nodes.Getitem, nodes.Const, nodes.Neg, nodes.List, nodes.Tuple),
    *(nodes.Filter, nodes.Keyword, nodes.Test),
    *(nodes.Compare, nodes.Operand, nodes.And, nodes.Or, nodes.Not),
)
_TAG = re.compile(r"\{[{%#]")


def compile_restricted(source: str, part: Part, where: str, names: Collection[str]) -> Template:
    """`names` are all the variables that it may read. Raises `CatalogError`."""
    origin = Origin.whole("", source)
    if len(_TAG.findall(source)) > MOST_TAGS:
        raise CatalogError(f"{where}: has more than {MOST_TAGS} tags")
    try:
        tree = dialect_of(part).read(source)
        terms = list(tree.find_all(nodes.Node))
        if len(terms) > MOST_TERMS:
            raise TemplateSyntaxError(f"the text has more than {MOST_TERMS} terms", 1)
        for node in terms:
            if problem := _problem(node, names):
                raise TemplateSyntaxError(problem, node.lineno or 1)
    except TemplateSyntaxError as error:
        raise CatalogError(f"{where}: {origin.line(error.lineno)}{error.message}") from None
    except RecursionError:
        raise CatalogError(f"{where}: the template is nested too deeply") from None
    except (ValueError, SyntaxError):  # Python's own, for other scripts' digits or too many.
        raise CatalogError(f"{where}: has a number that cannot be read") from None
    return compile_template(source, part, where, origin=origin)


def _problem(node: nodes.Node, names: Collection[str]) -> str | None:
    match node:
        case nodes.For():
            return "a wording cannot have loops; for a list, use the filter join or listing"
        case nodes.Include() | nodes.Extends() | nodes.Import() | nodes.FromImport():
            return "a wording cannot include, extend or import a file"
        case _ if not isinstance(node, _ALLOWED):
            return "a wording can have only values, filters and `if`, and no calls or arithmetic"
        case nodes.Expr() if len(list(node.find_all(nodes.Node))) >= MOST_TERMS_IN_A_TAG:
            return f"a tag has more than {MOST_TERMS_IN_A_TAG} terms"
        case nodes.Const(value=int(number) | float(number)) if number >= LARGEST_NUMBER:
            return "a number is too large"
        case nodes.Name(name=name) if name not in names:
            return f"{quoted(name)} is not a field that can be used here; {suggestion(name, names)}"
        case nodes.Getattr(attr=name) | nodes.Getitem(arg=nodes.Const(value=str(name))) if (
            name.startswith("__")
        ):
            return f"{quoted(name)} is private"
        case nodes.Filter(name=name) if name not in FILTERS:
            return f"a wording cannot use the filter {quoted(name)}; {suggestion(name, FILTERS)}"
        case nodes.Filter() | nodes.Test() if node.dyn_args or node.dyn_kwargs:
            return "a wording cannot unpack arguments with *"
        case nodes.Test(name="divisibleby" | "even" | "odd") if not _is_count(node.node):
            # On text they would be Python's % formatting, which can pad without limit.
            return f"{node.name} needs a number; put the filter int or length before it"
        case nodes.Filter(name="map") if node.args or any(
            each.key != "attribute" for each in node.kwargs
        ):
            return 'map can only pick a field here, as in map(attribute="name")'
        case nodes.Filter() if not _needs_a_field(node) and _may_grow(node):
            # Jinja would work it out while compiling, where nothing limits what it makes.
            return f"{node.name} can only be used on a field here"
    return None


def _is_count(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Filter) and node.name in ("int", "length", "count")


def _may_grow(use: nodes.Filter) -> bool:
    return use.name in ("replace", "join") or use.find(nodes.Filter) is not None


def _needs_a_field(node: nodes.Node | None) -> bool:
    """Whether the first thing that working it out would need is a variable."""
    match node:
        case nodes.Filter() | nodes.Test() | nodes.Getattr() | nodes.Getitem() | nodes.UnaryExpr():
            return _needs_a_field(node.node)
        case nodes.BinExpr(left=first) | nodes.CondExpr(test=first) | nodes.Compare(expr=first):
            return _needs_a_field(first)
        case nodes.Concat(nodes=pieces) | nodes.List(items=pieces):
            return any(map(_needs_a_field, pieces))
    return isinstance(node, nodes.Name)
