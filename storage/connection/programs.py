"""Finds PostgreSQL's server programs, which most packagers keep off PATH."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

OVERRIDE = "TOCSIN_PG_BIN"
OLDEST_MAJOR = 14

_USUAL_PLACES = (
    "usr/lib/postgresql/*/bin",  # Debian, Ubuntu
    "usr/pgsql-*/bin",  # Red Hat and its relatives
    "usr/libexec/postgresql*",  # Alpine
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
    "Applications/Postgres.app/Contents/Versions/*/bin",
)


class ClusterError(Exception):
    """The private PostgreSQL cannot be used. The message names the fix."""


def find_programs(major: int | None = None) -> Path:
    """The directory of `initdb` and `postgres`; of that major version, if one is given."""
    if override := os.environ.get(OVERRIDE):
        return check_programs(Path(override).expanduser().absolute(), major)
    for directory in _candidates():
        found = _major_version(directory)
        if found is not None and found >= OLDEST_MAJOR and major in (None, found):
            return directory
    wanted = f"{major}, which made this database," if major else f"{OLDEST_MAJOR} or later"
    if sys.platform == "darwin":
        install = f"brew install postgresql@{major or 17}"
    else:
        install = "apt install postgresql" + (f"-{major}" if major else "")
    raise ClusterError(
        f"PostgreSQL {wanted} is not installed: run `{install}`, "
        f"or set {OVERRIDE} to the directory that holds initdb and postgres"
    )


def check_programs(directory: Path, major: int | None) -> Path:
    """Returns a directory that someone chose, if its programs will do."""
    found = _major_version(directory)
    if found is None:
        problem = "has no working initdb and postgres"
    elif major not in (None, found):
        problem = f"holds PostgreSQL {found}, but this database was made by {major}"
    elif found < OLDEST_MAJOR:
        problem = f"holds PostgreSQL {found}, but Tocsin needs {OLDEST_MAJOR} or later"
    else:
        return directory
    raise ClusterError(f"{directory} {problem}: point {OVERRIDE} at the right bin directory")


def _candidates() -> Iterator[Path]:
    if initdb := shutil.which("initdb"):
        yield Path(initdb).resolve().parent
    for prefix in filter(None, (os.environ.get("CONDA_PREFIX"), sys.base_prefix)):
        yield Path(prefix, "bin")
    for pattern in _USUAL_PLACES:
        yield from sorted(Path("/").glob(pattern), key=_numbers_in, reverse=True)


def _numbers_in(path: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", str(path))]


def _major_version(directory: Path) -> int | None:
    if not os.access(directory / "initdb", os.X_OK):
        return None
    try:
        banner = subprocess.check_output([directory / "postgres", "--version"], text=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    number = re.search(r"\d+", banner)
    return int(number[0]) if number else None
