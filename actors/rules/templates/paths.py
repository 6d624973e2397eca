"""Finds the paths that a template reads within its variables, such as `order.total`."""

from collections.abc import Iterator, Mapping

from jinja2 import nodes

from actors.rules.fields.lookups import ITEM

Path = tuple[str, ...]
# What each name in scope stands for. A name that is not here holds something unknown.
_Scope = Mapping[str, Path]

_SAME_ITEMS = ("list", "sort", "reverse", "unique", "selectattr", "rejectattr")
_ONE_ITEM = ("first", "last")


def paths_read(tree: nodes.Template, variables: set[str]) -> Iterator[tuple[Path, int]]:
    """Each with its line. It follows a loop's variable, but not what is set or passed on."""
    reassigned = {
        name.name
        for node in tree.find_all((nodes.Assign, nodes.AssignBlock, nodes.With, nodes.Macro))
        for name in node.find_all(nodes.Name)
        if name.ctx != "load"
    }
    reassigned.update(each.name for call in tree.find_all(nodes.CallBlock) for each in call.args)
    return _walk(tree, {name: (name,) for name in variables - reassigned}, reassigned)


def _walk(node: nodes.Node, scope: _Scope, reassigned: set[str]) -> Iterator[tuple[Path, int]]:
    if isinstance(node, nodes.For):
        inner = _inside(node, scope, reassigned)
        for child in node.iter, *node.else_:
            yield from _walk(child, scope, reassigned)
        for child in *filter(None, [node.test]), *node.body:
            yield from _walk(child, inner, reassigned)
        return
    children = list(node.iter_child_nodes())
    if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):
        children[0] = node.node.node  # What is called is a method of text, and no field.
    for child in children:
        yield from _walk(child, scope, reassigned)
    if path := _path(node, scope):
        yield path, node.lineno
    if isinstance(node, nodes.Filter) and (items := _path(node.node, scope)):
        for attribute in _attributes(node):
            yield (*items, ITEM, *attribute.split(".")), node.lineno


def _inside(loop: nodes.For, scope: _Scope, reassigned: set[str]) -> _Scope:
    targets = [loop.target, *loop.target.find_all(nodes.Name)]
    hidden = {each.name for each in targets if isinstance(each, nodes.Name)}
    inner = {name: path for name, path in scope.items() if name not in hidden}
    items = _path(loop.iter, scope)
    if items and isinstance(loop.target, nodes.Name) and loop.target.name not in reassigned:
        inner[loop.target.name] = *items, ITEM
    return inner


def _path(node: nodes.Node | None, scope: _Scope) -> Path | None:
    match node:
        case nodes.Name(ctx="load"):
            return scope.get(node.name)
        case nodes.Getattr(attr=step) | nodes.Getitem(arg=nodes.Const(value=str(step))):
            steps: Path = (step,)
        case nodes.Getitem(arg=nodes.Const(value=int()) | nodes.Neg()):
            steps = (ITEM,)
        case nodes.Filter() if node.name in _ONE_ITEM:
            steps = (ITEM,)
        case nodes.Getitem(arg=nodes.Slice()):
            steps = ()
        case nodes.Filter() if node.name in _SAME_ITEMS:
            steps = ()
        case _:
            return None
    start = _path(node.node, scope)
    return start and (*start, *steps)


def _attributes(use: nodes.Filter) -> Iterator[str]:
    """The fields of a list's items that a filter names, as in `sum(attribute="price")`."""
    given = [each.value for each in use.kwargs if each.key == "attribute"]
    given += use.args[:1] if use.name in ("selectattr", "rejectattr", "groupby") else []
    for each in given:
        if isinstance(each, nodes.Const) and isinstance(each.value, str):
            yield from each.value.split(",")
