"""The `./dev` script, with stand-ins for the programs that would change this machine."""

import os
import re
import runpy
import shutil
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from storage.connection.programs import OVERRIDE, find_programs

ROOT = Path(__file__).parents[2]


@pytest.fixture
def prepare(tmp_path, monkeypatch):
    """Prepares a task on a machine that has PostgreSQL and `programs`; returns what was run."""
    monkeypatch.setenv(OVERRIDE, str(find_programs()))
    (tmp_path / "env").symlink_to(shutil.which("env"))
    monkeypatch.setenv("PATH", str(tmp_path))
    calls = tmp_path / "calls"
    calls.touch()

    def prepare(task, *programs, user):
        monkeypatch.setattr(os, "geteuid", lambda: user)
        for name in programs:
            (tmp_path / name).write_text(f"#!/bin/sh\necho {name} \"$@\" >> '{calls}'\n")
            (tmp_path / name).chmod(0o755)
        runpy.run_path(str(ROOT / "dev"))["prepare_programs"](task)
        return calls.read_text().splitlines()

    return prepare


@pytest.mark.parametrize(("user", "first_word"), [(0, "apt-get"), (1000, "sudo")])
def test_installs_only_what_is_missing_and_says_so(prepare, capfd, user, first_word):
    calls = prepare("bench", "apt-get", "sudo", "nginx", "npm", "wrk", user=user)
    assert [(call.split()[0], call.split()[-1]) for call in calls] == [
        (first_word, "update"),
        (first_word, "nodejs"),
    ]
    assert capfd.readouterr().err.startswith("dev: installing nodejs")


def test_without_sudo_it_names_what_to_install(prepare, capfd):
    assert prepare("bench", "apt-get", user=1000) == []
    assert "install nginx, node" in capfd.readouterr().err


def test_stops_without_postgresql(prepare, monkeypatch, tmp_path):
    monkeypatch.delenv(OVERRIDE)
    monkeypatch.setattr("storage.connection.programs._candidates", list)
    with pytest.raises(SystemExit, match=r"is not installed: run `\w+ install postgresql"):
        prepare("demo", "apt-get", user=0)
    assert (tmp_path / "calls").read_text().endswith(" postgresql\n")


def test_the_lock_pins_what_the_project_asks_for():
    _, *lines = (ROOT / "requirements.lock").read_text().splitlines()
    assert all(re.fullmatch(r"[a-z0-9-]+==[\w.]+", line) for line in lines)
    pins = dict(line.split("==") for line in lines)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for text in project["dependencies"] + project["optional-dependencies"]["dev"]:
        wanted = Requirement(text)
        pin = pins.get(canonicalize_name(wanted.name))
        assert pin, f"{text} is not pinned: run ./dev lock"
        assert pin in wanted.specifier, f"{text} is pinned at {pin}: run ./dev lock"
