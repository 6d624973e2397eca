"""pyproject.toml lets pip take no library that may break Tocsin."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.support.daemon import ROOT
from tests.support.installation import DEPENDENCIES, PACKAGES, bound

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
RANGES = [*DEPENDENCIES, *map(Requirement, PROJECT["optional-dependencies"]["ses"])]
DATA = {"certifi", "tzdata"}


@pytest.mark.parametrize("dependency", RANGES, ids=lambda each: each.name)
def test_a_range_ends_before_the_next_breaking_release(dependency):
    assert bound(dependency, ">="), "`./dev versions` needs a lowest version to try"
    lowest, end = Version(bound(dependency, ">=")), bound(dependency, "<")
    breaking = Version(f"{lowest.major + 1}" if lowest.major else f"0.{lowest.minor + 1}")
    if dependency.name in DATA:
        assert end is None
    else:
        assert end
        assert Version(end) <= breaking


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module


def test_every_library_that_is_imported_has_a_range():
    sources = [path for package in PACKAGES for path in (ROOT / package).rglob("*.py")]
    modules = {name.partition(".")[0] for path in sources for name in imported_by(path)}
    libraries = modules - sys.stdlib_module_names - set(PACKAGES)
    declared = {canonicalize_name(each.name) for each in RANGES}
    provided = {
        module
        for module, distributions in packages_distributions().items()
        if declared & set(map(canonicalize_name, distributions))
    }

    assert "trio" in libraries
    assert libraries - provided == set()
