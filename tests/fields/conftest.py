"""Installs what applications use, from pinned lists, and runs programs as an application would."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.browser.namespace import program
from tests.support.daemon import ROOT, clean_environment

DRIVERS = Path(__file__).with_name("drivers")
# An application asks for the same script again and again, and each start of Python is slow.
TOCSIN = f"""#!/bin/sh -e
tocsin() {{ "{sys.executable}" "{ROOT / "run.py"}" "$@"; }}
if [ "$*" != "migrate --sql" ]; then tocsin "$@"; exit; fi
[ -s "$0.sql" ] || tocsin "$@" > "$0.sql"
cat "$0.sql"
"""


def run(*command, cwd, env=None, check=True):
    done = subprocess.run(
        command, cwd=cwd, env=clean_environment(**env or {}), capture_output=True, text=True
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def npm_install(source, folder):
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("node_modules", "build"))
    options = "--no-audit", "--no-fund", "--ignore-scripts", "--prefer-offline"
    run(program("npm", "npm"), "ci", *options, cwd=folder)
    return folder


@pytest.fixture(scope="session")
def python_libraries(tmp_path_factory):
    """For PYTHONPATH, so that Tocsin's own environment gains nothing."""
    folder = tmp_path_factory.mktemp("libraries")
    install = "-m", "pip", "install", "--quiet", "--no-compile", "--no-deps", "--target", folder
    run(sys.executable, *install, "--requirement", DRIVERS / "requirements.txt", cwd=folder)
    return folder


@pytest.fixture
def shell(tmp_path, empty_database_url):
    """Variables by which `tocsin` is this checkout's, and a driver finds an empty database."""
    command = tmp_path / "bin" / "tocsin"
    command.parent.mkdir()
    command.write_text(TOCSIN)
    command.chmod(0o755)
    url = urlsplit(empty_database_url)
    return {
        "PATH": os.pathsep.join([str(command.parent), *os.get_exec_path()]),
        "PGHOST": dict(parse_qsl(url.query))["host"],
        "PGPORT": "5432",
        "PGUSER": url.username,
        "PGDATABASE": url.path.lstrip("/"),
    }
