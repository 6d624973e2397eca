"""The earlier releases, taken from git and run with this Python."""

import json
import re
import subprocess
import sys
from functools import cached_property
from pathlib import Path
from unittest.mock import patch

import pytest
from attrs import evolve

from storage.connection.versions import Manner, Step, own_schema
from tests.support.api import API_KEY, TOKEN_SECRET
from tests.support.daemon import ROOT, clean_environment, merged, tocsin

# Each with its commit, and its modules for the configuration, its loader and the command line.
TODAYS_MODULES = "commands.config.settings", "commands.config.loader", "commands.cli.main"
RELEASES = {
    "1.0": ("f092c4f", ("commands.config", "commands.config_loader", "commands.cli")),
    "1.1": ("6de5dd9", TODAYS_MODULES),
}
FILES = ["run.py", "actors", "commands", "storage", "supervision", "docs/examples"]
# Release 1.1 cannot send mail with today's css-inline, so it gets what its own lock pinned.
OWN_PACKAGES = {"1.1": ["css-inline==0.28.0"]}
OPERATOR_KEY = "operator-key-for-tests-0123456789abcdef"
HTTP = {
    "listen": "127.0.0.1:0",
    "public_url": "https://notify.example.org",
    "api_key": API_KEY,
    "user_token_secret": TOKEN_SECRET,
    "operator_key": OPERATOR_KEY,
}
IS_FINISHED = """select
    not exists (select from tocsin.event_status where status in ('pending', 'processing'))
    and not exists (select from tocsin.delivery_status where status in ('pending', 'sending'))"""


def from_release(version):
    """Marks a test that concerns the upgrade from this release alone."""
    return pytest.mark.parametrize("version", [version])


def with_steps_before(script_for, manner=Manner.IN_A_TRANSACTION):
    """Today's schema, with `script_for(step)` run before each step that it gives a script for."""

    def steps(migration):
        for step in migration.steps:
            if script := script_for(step):
                name = f"before_{step.name}"
                yield Step(name, manner, script, step.after_schema)
            yield step

    *earlier, last = own_schema().migrations
    return evolve(own_schema(), migrations=(*earlier, evolve(last, steps=tuple(steps(last)))))


class NoHistory(Exception):
    pass


class Release:
    def __init__(self, directory, version):
        """Raises `NoHistory`."""
        self.version = version
        commit, self._modules = RELEASES[version]
        try:
            archive = subprocess.run(
                ["git", "archive", commit, *FILES],
                cwd=ROOT,
                capture_output=True,
                check=True,
            )
        except (OSError, subprocess.CalledProcessError):
            raise NoHistory(
                f"release {version} is built from commit {commit}, which git cannot find in this "
                "copy; use a full clone, or run `git fetch --unshallow`"
            ) from None
        directory.mkdir(exist_ok=True)
        subprocess.run(["tar", "-x", "-C", directory], input=archive.stdout, check=True)
        if packages := OWN_PACKAGES.get(version):
            install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
            subprocess.run([*install, directory, *packages], check=True, capture_output=True)
        self.root = directory
        self.program = (directory / "run.py",)

    @cached_property
    def interface(self):
        return interface_of(self.root, *self._modules)

    async def migrate(self, url):
        await tocsin("migrate", env={"DATABASE_URL": url}, cwd=self.root, program=self.program)

    async def start(self, daemons, settings, **options):
        """Starts its daemon, without the settings of stand-ins that came later."""
        known = _only(self.interface["settings"], merged(daemons.settings, settings))
        with patch.object(daemons, "settings", known):
            return await daemons.start(program=self.program, **options)


def _only(keys, settings, prefix=""):
    return {
        name: _only(keys, value, f"{prefix}{name}.") if isinstance(value, dict) else value
        for name, value in settings.items()
        if prefix + name in keys
    }


def interface_of(root, *modules):
    """The settings, commands and flags of the program in `root`."""
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("interface.py"), *modules],
        env=clean_environment(PYTHONPATH=str(root), PYTHONHASHSEED="0"),
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(done.stdout)


async def view_columns(app):
    """Each public view, with its columns and their types, in order."""
    granter = "select prosrc from pg_proc where oid = 'tocsin.grant_access'::regproc"
    if listed := re.search(r"grant select on (\w[^%]*) to", await app.value(granter)):
        views = re.findall(r"\w+", listed[1])  # Release 1.0 has no function that names them.
    else:
        views = await app.value("select tocsin.public_views()")
    query = """select attname, format_type(atttypid, atttypmod), attcollation
        from pg_attribute where attrelid = ('tocsin.' || $1)::regclass and attnum > 0
        order by attnum"""
    return {view: await app.tuples(query, view) for view in views}
