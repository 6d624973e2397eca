"""Tocsin as a user installs it: by pip, with no lock, in a new environment outside the checkout.

`./dev versions` gives the two options.
"""

import subprocess
import sys
import tomllib
from pathlib import Path
from typing import NamedTuple

import pytest
from packaging.requirements import Requirement

from tests.support.daemon import ROOT, clean_environment

PACKAGES = ("actors", "commands", "storage", "supervision")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
DEPENDENCIES = [Requirement(text) for text in PROJECT["dependencies"]]
PATIENCE = 600  # Downloads can be slow, and a library with no wheel is compiled.
# Of any category, since libraries have their own for deprecations. A worker runs as `__main__`.
OURS = rf"({'|'.join(PACKAGES)}|_tocsin|__main__)\b"
RAISE_OUR_WARNINGS = f"import warnings; warnings.filterwarnings('error', module={OURS!r})\n"


class Installation(NamedTuple):
    python: Path
    tocsin: Path
    libraries: Path


def pytest_addoption(parser):
    parser.addoption("--python", default=sys.executable, help="the Python to install Tocsin in")
    parser.addoption("--lowest", action="store_true", help="install the lowest versions allowed")


def pytest_collection_modifyitems(items):
    for item in items:
        if "installation" in item.fixturenames:
            item.add_marker(pytest.mark.timeout(PATIENCE))


def bound(requirement, operator):
    return next((each.version for each in requirement.specifier if each.operator == operator), None)


def run(*command, cwd):
    # A hook's GIT_INDEX_FILE would lead git to the developer's own repository.
    unwanted = ("PYTHON", "GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
    environ = {k: v for k, v in clean_environment().items() if not k.startswith(unwanted)}
    done = subprocess.run(command, cwd=cwd, env=environ, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def wheel(python, folder):
    run(python, "-m", "pip", "wheel", "--no-deps", ROOT, cwd=folder)
    [built] = folder.glob("*.whl")
    return built


def git_url(_python, folder):
    """Of a new repository, so that it has what is not yet committed in this one."""
    repository = folder / "tocsin.git"
    run("git", "init", "--bare", repository, cwd=folder)
    git = ["git", f"--git-dir={repository}", f"--work-tree={ROOT}"]
    git += ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, "commit", "--no-verify", "--no-gpg-sign", "--message=Tocsin", cwd=ROOT)
    return f"git+{repository.as_uri()}"


@pytest.fixture(scope="session", params=[wheel, git_url], ids=lambda source: source.__name__)
def installation(request, tmp_path_factory):
    """In it, a warning that a call from Tocsin's code causes is an error."""
    folder = tmp_path_factory.mktemp("installed")
    run(request.config.getoption("python"), "-m", "venv", "venv", cwd=folder)
    python = folder / "venv" / "bin" / "python"
    wanted = [request.param(python, folder)]
    if request.config.getoption("lowest"):
        wanted += [f"{each.name}=={bound(each, '>=')}" for each in DEPENDENCIES]
    run(python, "-m", "pip", "install", "--quiet", *wanted, cwd=folder)
    [libraries] = folder.glob("venv/lib/python*/site-packages/_tocsin.py")
    (libraries.parent / "warnings.pth").write_text(RAISE_OUR_WARNINGS)
    return Installation(python, python.with_name("tocsin"), libraries.parent)
