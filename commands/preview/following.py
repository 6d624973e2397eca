"""Keeps up with the files as they are saved, and keeps the last catalog that could be read."""

import os
from pathlib import Path
from typing import Any
from uuid import uuid4

from attrs import asdict, define, field

from actors.rules.catalog.doubts import doubts_about
from actors.rules.catalog.envelopes import SAMPLE_READER
from actors.rules.catalog.kinds import Catalog
from actors.rules.errors import PlanError
from commands.config.catalog_files import read_sources
from commands.config.settings import ConfigError, load_catalog
from commands.preview.checking import try_samples
from commands.preview.payloads import NotJson
from commands.preview.rendering import Asked, locales_of, render, sample_of
from commands.preview.setup import Setup, read_setup


@define
class Follower:
    """Its methods block, and are for one thread at a time."""

    config_path: Path | None
    catalog_path: Path | None
    version: str = field(default="", init=False)  # Another with each change.
    _seen: object = field(default=None, init=False)
    _problem: str | None = field(default=None, init=False)
    _good: tuple[Setup, Catalog] | None = field(default=None, init=False)
    _contents: dict[str, Any] = field(factory=dict, init=False)

    def look(self) -> None:
        """Compares what the files say, and not their times, which an editor or git may keep."""
        seen: object = None
        try:
            setup = read_setup(self.config_path, self.catalog_path, os.environ)
            seen = setup, read_sources(setup.config.catalog).fingerprint
            if seen != self._seen:
                catalog = load_catalog(setup.config)
                # What it was made from, in case of a save between the two readings.
                seen = setup, catalog.sources.fingerprint
                self._good, self._problem = (setup, catalog), None
                self._contents = _contents(setup, catalog)
        except ConfigError as error:
            seen, self._problem = seen or str(error), str(error)
        if seen != self._seen:
            self._seen, self.version = seen, uuid4().hex

    def state(self) -> dict[str, Any]:
        return {"kinds": [], **self._contents, "version": self.version, "problem": self._problem}

    def preview(self, asked: Asked) -> dict[str, Any]:
        if self._good is None:
            return {"error": self._problem}
        try:
            return asdict(render(*self._good, asked))
        except NotJson as error:
            return {"error": str(error), "is_in_json": True}
        except (PlanError, ConfigError) as error:
            return {"error": str(error)}


def _contents(setup: Setup, catalog: Catalog) -> dict[str, Any]:
    path, failures = setup.config.catalog, try_samples(setup, catalog)
    return {
        "path": os.path.relpath(path) if path else None,
        "reader": SAMPLE_READER.name,
        "locales": locales_of(catalog),
        "doubts": [f"{each.problem}; {each.fix}" for each in doubts_about(catalog) if path],
        "kinds": [
            _kind(catalog, name, fails=bool(failures.get(name)))
            for name in (*catalog.kinds, "notify")
        ],
    }


def _kind(catalog: Catalog, name: str, *, fails: bool) -> dict[str, Any]:
    declared = catalog.kinds.get(name)
    return {
        "name": name,
        "category": declared.category if declared else "built in",
        "sample": sample_of(catalog, name),
        "fails": fails,
        "has_batches": any(rule.pacing.window for rule in declared.rules) if declared else False,
    }
