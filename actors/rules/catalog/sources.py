"""The text of every file that a catalog is made of, and its TOML files read as one."""

import hashlib
import json
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from attrs import field, frozen

from actors.rules.catalog.tables import Table
from actors.rules.errors import CatalogError, unseen_cause
from actors.rules.templates.origins import outline

_TOP_KEYS = ("kinds", "groups", "categories", "wording", "templates")


@frozen
class Sources:
    """Read once, at load: nothing that a catalog does later opens a file.

    `documents` are the TOML files by name, which is empty for a catalog of one file. `templates`
    are by their path within their folder, and `paths` says where all of them were read.
    """

    documents: Mapping[str, str]
    templates: Mapping[str, str] = field(factory=dict)
    paths: tuple[Path, ...] = ()

    @cached_property
    def fingerprint(self) -> str:
        """Equal for equal contents, wherever they are kept."""
        contents = json.dumps([self.documents, self.templates], sort_keys=True)
        return hashlib.sha256(contents.encode()).hexdigest()[:12]


@frozen
class Document:
    name: str
    table: Table

    @classmethod
    def parse(cls, name: str, text: str) -> "Document":
        with in_file(name):
            try:
                table = Table("", tomllib.loads(text), name, outline(text))
            except (ValueError, RecursionError) as error:
                raise CatalogError(f"not valid TOML: {error}{unseen_cause(text, error)}") from None
            table.allow(_TOP_KEYS)
        return cls(name, table)


@contextmanager
def in_file(name: str) -> Iterator[None]:
    """Says which of a folder's files a mistake is in."""
    try:
        yield
    except CatalogError as error:
        raise CatalogError(f"{name}: {error}" if name else str(error)) from None


def sections(documents: Sequence[Document], key: str) -> Iterator[tuple[str, Table]]:
    """Each file's name and its table under `key`. No two of them may declare the same thing."""
    first_in: dict[str, str] = {}
    for document in documents:
        with in_file(document.name):
            table = document.table.table(key)
            for name in table.values:
                if first_in.setdefault(name, document.name) != document.name:
                    table.refuse(name, f"is also declared in {first_in[name]}; keep one")
        yield document.name, table


def templates_folder(documents: Sequence[Document]) -> str | None:
    """As it is written. Any file may name it, and those that do must agree."""
    folder = None
    for document in documents:
        with in_file(document.name):
            named = document.table.text("templates")
            if folder and named and Path(named) != Path(folder):
                document.table.refuse("templates", f"another file says {folder!r}; keep one")
        folder = folder or named
    return folder
