"""Finds in a template what Jinja would only report on the day that a branch is taken."""

import inspect
import re

import jinja2
from jinja2 import nodes

from actors.rules.errors import suggestion
from actors.rules.localization.locales import PLURAL_FORMS
from actors.rules.templates import formats

PROFILE_FIELDS = ("id", "name", "handle", "email", "phone", "locale", "timezone")
RECIPIENT_FIELDS = (*PROFILE_FIELDS, "attributes")

_INSTEAD_OF_METHOD = {
    "items": "object | items",
    "keys": "object | list",
    "values": "object | items | map('last')",
    "get": "object.key | default(…)",
}
# strftime's and Moment's, which here would print nonsense, the week's year or the day of the year.
_FOREIGN_PATTERN = re.compile("%[A-Za-z]|YY|DD")
_EXAMPLES = {
    **{name: f'{name}("long"), or {name}(pattern="…", zone="…")' for name in formats.ZONED},
    "number": "number, or number(2)",
    "money": 'money("EUR"), or money(currency, minor=true)',
    "plural": 'plural(one="{count} file", other="{count} files")',
    "listing": 'listing, or listing("or")',
}


def check(tree: nodes.Template, environment: jinja2.Environment) -> None:
    """Raises `TemplateSyntaxError`."""
    for node in tree.find_all(nodes.Node):
        if problem := _problem(node, environment):
            raise jinja2.TemplateSyntaxError(problem, node.lineno)


def _problem(node: nodes.Node, environment: jinja2.Environment) -> str | None:
    match node:
        case nodes.Filter(name=name) if name not in environment.filters:
            hint = suggestion(name, environment.filters, "use one of Jinja's own")
            return f"unknown filter {name!r}; {hint}"
        case nodes.Filter(name=name) if name in formats.FILTERS and not _fits(node):
            return f"{name} cannot take these arguments; write {_EXAMPLES[name]}"
        case nodes.Filter(name=name, args=[nodes.Const(value=style), *_]) if (
            name in formats.ZONED and style not in formats.STYLES
        ):
            styles = ", ".join(formats.STYLES)
            return f'{name} has no style {style!r}; use {styles}, or pattern="d MMMM y"'
        case nodes.Filter(name=name) if name in formats.ZONED and _has_foreign_pattern(node):
            return f'{name} takes a Unicode pattern, such as "d MMMM y" or "y-MM-dd HH:mm"'
        case nodes.Test(name=name) if name not in environment.tests:
            hint = suggestion(name, environment.tests, "use one of Jinja's own")
            return f"unknown test {name!r}; {hint}"
        case nodes.Call(node=nodes.Getattr(attr=name)) if name in _INSTEAD_OF_METHOD:
            return f"objects have no {name}() method; write {_INSTEAD_OF_METHOD[name]}"
        case (
            nodes.Getattr(node=nodes.Name(name="recipient"), attr=name)
            | nodes.Getitem(node=nodes.Name(name="recipient"), arg=nodes.Const(value=str(name)))
        ) if name not in RECIPIENT_FIELDS:
            return f"recipient has no {name!r}; {suggestion(name, RECIPIENT_FIELDS)}"
    return None


def _has_foreign_pattern(use: nodes.Filter) -> bool:
    given = (each.value for each in use.kwargs if each.key == "pattern")
    patterns = (str(each.value) for each in given if isinstance(each, nodes.Const))
    return any(map(_FOREIGN_PATTERN.search, patterns))


def _fits(use: nodes.Filter) -> bool:
    if use.dyn_args or use.dyn_kwargs:
        return True
    named = {str(each.key): each for each in use.kwargs}
    if use.name == "plural" and not {"other"} <= named.keys() <= set(PLURAL_FORMS):
        return False
    try:
        inspect.signature(formats.FILTERS[use.name]).bind("value", *use.args, **named)
    except TypeError:
        return False
    return True
