"""Compiles a template together with the files that it extends, includes or imports."""

import posixpath
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any

import jinja2
from attrs import evolve, field, frozen
from jinja2 import TemplateSyntaxError, meta, nodes
from jinja2.visitor import NodeTransformer

from actors.rules.errors import CatalogError, quoted, suggestion
from actors.rules.templates import dialect, formats, mistakes
from actors.rules.templates.bounds import may_be_slow
from actors.rules.templates.origins import Origin
from actors.rules.templates.paths import Path, paths_read

LAYOUT = "layout.html"
_LAYOUT_PARTS = "tocsin/"
_NOT_A_FILE = "<template>"

_Load = nodes.Extends | nodes.Include | nodes.Import | nodes.FromImport
_LOADS = (nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport)


@frozen(kw_only=True)
class Program:
    """A compiled template, and what is true of it or of any file that it loads."""

    compiled: jinja2.Template
    source: str
    origins: Mapping[str, Origin]  # By the file name that Jinja gives a failure.
    names: Mapping[str, str]  # Those that it takes from outside, and where it first does.
    paths: Mapping[Path, str]  # What it reads of those, and where.
    calls: Mapping[str, str] = field(factory=dict)  # Those of them that it calls, and where.
    macros: frozenset[str]
    assigned: frozenset[str]
    blocks: frozenset[str]
    filters: frozenset[str]
    may_be_slow: bool

    def loading(self, file: "Program", name: str) -> "Program":
        return evolve(
            self,
            source=self.source if file.source in self.source else f"{self.source}\n{file.source}",
            origins={**file.origins, **self.origins},
            names={**{each: f"{name}: {at}" for each, at in file.names.items()}, **self.names},
            paths={**{each: f"{name}: {at}" for each, at in file.paths.items()}, **self.paths},
            calls={**{each: f"{name}: {at}" for each, at in file.calls.items()}, **self.calls},
            macros=self.macros | file.macros,
            assigned=self.assigned | file.assigned,
            blocks=self.blocks | file.blocks,
            filters=self.filters | file.filters,
            may_be_slow=True,
        )


class Library:
    """Files by name. Each is compiled in the dialect of what loads it, so escaping carries over.

    `layout` gives the text that stands for layout.html, which is only rendered as mail is sent.
    """

    def __init__(self, files: Mapping[str, str], layout: Callable[[], str] | None = None) -> None:
        self._files = files
        self._layout = layout
        self._shelves: dict[dialect.Sandbox, _Shelf] = {}

    def compile(self, source: str, language: dialect.Sandbox, origin: Origin) -> Program:
        """Raises `CatalogError`."""
        if language not in self._shelves:
            self._shelves[language] = _Shelf(language)
        return self._compile(source, origin, self._shelves[language], within=())

    def _compile(
        self, source: str, origin: Origin, shelf: "_Shelf", within: tuple[str, ...]
    ) -> Program:
        environment, at = shelf.environment, origin.line
        filename = within[-1] if within else _NOT_A_FILE
        try:
            tree = _SelfIsAField(in_file=bool(within)).visit(shelf.language.read(source))
            tree.set_environment(environment)
            mistakes.check(tree, environment)
            files = dict(self._files_of(tree, shelf, within))
            lines = {each.name: each.lineno for each in [*tree.find_all(nodes.Name)][::-1]}
            names = {each: at(lines.get(each, 1)) for each in meta.find_undeclared_variables(tree)}
            paths = {path: at(line) for path, line in [*paths_read(tree, set(names))][::-1]}
            code = environment.compile(tree, filename=filename)
            compiled = jinja2.Template.from_code(environment, code, environment.make_globals(None))
        except TemplateSyntaxError as error:
            raise CatalogError(f"{at(error.lineno)}{error.message}") from None
        except (RecursionError, SyntaxError):  # Python's own limits on the code that Jinja writes.
            raise CatalogError("the template is nested too deeply") from None
        program = Program(
            compiled=compiled,
            source=source,
            origins={filename: origin},
            names=names,
            paths={(name,): place for name, place in names.items()} | paths,
            calls={
                call.node.name: at(call.lineno)
                for call in tree.find_all(nodes.Call)
                if isinstance(call.node, nodes.Name) and call.node.name in names
            },
            macros=frozenset(_macros(tree)),
            assigned=frozenset((*_macros(tree), *_stored_names(tree))),
            blocks=frozenset(block.name for block in tree.find_all(nodes.Block)),
            filters=frozenset(_filters(tree)),
            may_be_slow=may_be_slow(tree),
        )
        for name, file in files.items():
            program = program.loading(file, name)
        return program

    def _files_of(
        self, tree: nodes.Template, shelf: "_Shelf", within: tuple[str, ...]
    ) -> Iterator[tuple[str, Program]]:
        for node in tree.find_all(_LOADS):
            assert isinstance(node, _Load)
            if not (isinstance(node.template, nodes.Const) and type(node.template.value) is str):
                problem = "a file's name must be in quotes; choose between files with {% if %}"
                raise TemplateSyntaxError(problem, node.lineno)
            name = node.template.value = posixpath.normpath(node.template.value)
            if not isinstance(node, nodes.Extends):
                node.with_context = True  # Or Jinja keeps the first reader's rendering for all.
            if name not in self._files and getattr(node, "ignore_missing", False):
                continue
            if refusal := self._why_not(node, name, shelf, within):
                raise TemplateSyntaxError(refusal, node.lineno)
            if name not in shelf.programs:
                source = self._layout() if self._layout and name == LAYOUT else self._files[name]
                origin = Origin.whole(name, source)
                try:
                    shelf.programs[name] = self._compile(source, origin, shelf, (*within, name))
                except CatalogError as error:
                    raise TemplateSyntaxError(f"{name}: {error}", node.lineno) from None
            if isinstance(node, nodes.Extends):
                _check_blocks(tree, shelf.programs[name], name)
            yield name, shelf.programs[name]

    def _why_not(
        self, node: _Load, name: str, shelf: "_Shelf", within: tuple[str, ...]
    ) -> str | None:
        if not self._files:
            return "only a message's text can load a file; write this template here"
        if name.startswith(("/", "../")):
            return f"{quoted(name)} is outside the templates folder; move it there"
        if name not in self._files:
            otherwise = 'put it in the folder that templates = "<folder>" names'
            hint = suggestion(name, self._files, otherwise)
            return f"there is no template file {quoted(name)}; {hint}"
        if name in within:
            return f"{name} loads itself; use a macro for what repeats"
        if self._layout and name.startswith(_LAYOUT_PARTS):
            return f"only {LAYOUT} can use {name}; here, extend {LAYOUT}"
        is_html_extending = isinstance(node, nodes.Extends) and shelf.language is dialect.FOR_HTML
        if self._layout and name == LAYOUT and not is_html_extending:
            return (
                f"only html can use {LAYOUT}, with extends; markdown and text are put in it anyway"
            )
        return None


class _Shelf(jinja2.BaseLoader):
    """The files that have been compiled in one dialect. Rendering can reach nothing else."""

    def __init__(self, language: dialect.Sandbox) -> None:
        self.language = language
        self.environment: jinja2.Environment = language.overlay(loader=self, cache_size=0)
        self.programs: dict[str, Program] = {}

    def load(
        self,
        environment: jinja2.Environment,
        name: str,
        globals: MutableMapping[str, Any] | None = None,
    ) -> jinja2.Template:
        if name not in self.programs:
            raise jinja2.TemplateNotFound(name)
        return self.programs[name].compiled


class _SelfIsAField(NodeTransformer):
    """Jinja keeps `self` for repeating a block, which only a file may do: `self.title()`."""

    def __init__(self, *, in_file: bool) -> None:
        self._in_file = in_file

    def visit_Call(self, node: nodes.Call) -> nodes.Node:
        match node.node:
            case nodes.Getattr(node=nodes.Name(name="self")) if self._in_file and not node.args:
                return node
        return self.generic_visit(node)

    def visit_Name(self, node: nodes.Name) -> nodes.Expr:
        if node.name != "self" or node.ctx != "load":
            return node
        return nodes.Getattr(
            nodes.Name("payload", "load", lineno=node.lineno), "self", "load", lineno=node.lineno
        )


def _check_blocks(tree: nodes.Template, parent: Program, name: str) -> None:
    """Jinja would leave out a misspelt block, or text that is in none, and say nothing."""
    always_extends = any(isinstance(each, nodes.Extends) for each in tree.body)
    if always_extends and (stray := next(_printed_outside_blocks(tree), None)):
        problem = "with extends, all text goes in a block, such as {% block content %}"
        raise TemplateSyntaxError(problem, stray.lineno)
    for block in tree.body:
        if isinstance(block, nodes.Block) and block.name not in parent.blocks:
            hint = suggestion(block.name, sorted(parent.blocks))
            raise TemplateSyntaxError(f"{name} has no block {block.name!r}; {hint}", block.lineno)


def _printed_outside_blocks(parent: nodes.Node) -> Iterator[nodes.Node]:
    for node in parent.iter_child_nodes():
        if isinstance(node, nodes.Output):
            for each in node.nodes:
                if not (isinstance(each, nodes.TemplateData) and each.data.isspace()):
                    yield each
        elif isinstance(node, nodes.If | nodes.For | nodes.With):
            yield from _printed_outside_blocks(node)


def _macros(tree: nodes.Template) -> Iterator[str]:
    yield from (macro.name for macro in tree.find_all(nodes.Macro))
    for node in tree.find_all(nodes.FromImport):
        yield from (name if isinstance(name, str) else name[1] for name in node.names)
    yield from (node.target for node in tree.find_all(nodes.Import))


def _stored_names(tree: nodes.Template) -> Iterator[str]:
    return (each.name for each in tree.find_all(nodes.Name) if each.ctx != "load")


def _filters(tree: nodes.Template) -> Iterator[str]:
    for use in tree.find_all(nodes.Filter):
        yield use.name
        if use.name == "map" and use.args:  # It takes another filter's name.
            named = use.args[0]
            yield from [str(named.value)] if isinstance(named, nodes.Const) else formats.FILTERS
