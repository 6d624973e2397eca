import asyncio
import contextlib
import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import asyncpg
import pytest

from storage.connection import programs
from storage.connection.cluster import ClusterError, running_cluster, running_url

OWNER = """
import pathlib, signal, sys
from storage.connection.cluster import running_cluster
with running_cluster(pathlib.Path(sys.argv[1]), durable=False) as cluster:
    signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
    print(cluster.url, flush=True)
    sys.stdin.read()
"""


def query(url, statement):
    async def fetch():
        connection = await asyncpg.connect(url)
        try:
            return await connection.fetchval(statement)
        finally:
            await connection.close()

    return asyncio.run(fetch())


@contextlib.contextmanager
def owner_process(directory):
    with subprocess.Popen(
        [sys.executable, "-c", OWNER, directory],
        cwd=Path(__file__).parents[2],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as owner:
        yield owner, owner.stdout.readline().strip()


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """A stopped cluster, since initdb is the slow part."""
    path = tmp_path_factory.mktemp("cluster")
    with running_cluster(path, durable=False):
        return path


def test_speaks_utf8_on_a_socket_closed_to_others(directory):
    with running_cluster(directory) as cluster:
        assert query(cluster.url, "select lower('ÉЖ') || length('🔔')") == "éж1"
        assert query(cluster.url, "show listen_addresses") == ""
        assert query(cluster.url, "show fsync") == "on"
        assert stat.S_IMODE((directory / "data").stat().st_mode) == 0o700
        assert (directory / "data").stat().st_uid != 0


@pytest.mark.parametrize("name", ["a b+é%", "with, comma", "long" * 40])
def test_works_under_a_closed_parent_with_any_name(tmp_path_factory, monkeypatch, name):
    monkeypatch.setenv("PGPORT", "6543")
    parent = tmp_path_factory.mktemp("p")
    parent.chmod(0o700)
    with running_cluster(parent / name, durable=False) as cluster:
        assert query(cluster.url, "show fsync") == "off"
        psql = [cluster.programs / "psql", "-XAtc", "select 6 * 7", cluster.url]
        assert subprocess.check_output(psql, text=True) == "42\n"
        assert running_url(parent / name) == cluster.url
    assert running_url(parent / name) is None
    assert stat.S_IMODE(parent.stat().st_mode) == 0o700


def test_url_for_another_database_and_user(directory):
    with running_cluster(directory, durable=False) as cluster:
        query(cluster.url, 'create role "an app" login')
        query(cluster.url, 'create database "its data"')
        url = cluster.url_for("its data", user="an app")
        assert query(url, "select current_user || '/' || current_database()") == "an app/its data"


def test_commits_outlive_a_crash(directory):
    with running_cluster(directory, durable=False) as cluster:
        query(cluster.url, "create table crashed as select 7 as n")
        cluster.crash()
        assert running_url(directory) is None
        cluster.start()
        assert query(cluster.url, "select n from crashed") == 7
    assert "automatic recovery" in (directory / "postgres.log").read_text()


def test_log_holds_no_statement(directory):
    with running_cluster(directory, durable=False) as cluster:
        with pytest.raises(asyncpg.DivisionByZeroError):
            query(cluster.url, "select 1 / 0, 'a private message'")
        log = (directory / "postgres.log").read_text()
    assert "division by zero" in log
    assert "a private message" not in log


def test_refuses_a_second_owner(directory):
    with running_cluster(directory, durable=False) as cluster:
        with pytest.raises(ClusterError, match="another Tocsin"), running_cluster(directory):
            pass
        assert query(cluster.url, "select 1") == 1


def test_replaces_the_server_of_a_killed_owner(directory):
    with owner_process(directory) as (owner, url):
        query(url, "create table orphaned as select 8 as n")
        first_start = query(url, "select pg_postmaster_start_time()")
        owner.kill()
    with running_cluster(directory, durable=False) as cluster:
        assert cluster.url == url
        assert query(url, "select n from orphaned") == 8
        assert query(url, "select pg_postmaster_start_time()") > first_start
    assert running_url(directory) is None


def test_starts_when_a_stranger_has_the_old_process_id(directory):
    with running_cluster(directory, durable=False) as cluster:
        pid_file = directory / "data" / "postmaster.pid"
        _, *rest = pid_file.read_text().splitlines()
        cluster.crash()
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=pid_file.parent.owner()) as cat:
            pid_file.write_text("\n".join([str(cat.pid), *rest]))
            cluster.start()
            assert query(cluster.url, "select 1") == 1
            assert cat.poll() is None


def test_ctrl_c_reaches_only_the_owner(directory):
    with owner_process(directory) as (owner, url):
        os.killpg(owner.pid, signal.SIGINT)
        assert owner.stdout.readline() == "interrupted\n"
        assert query(url, "select 1") == 1
    assert running_url(directory) is None


def test_a_failed_start_quotes_the_log(directory):
    settings = directory / "data" / "postgresql.auto.conf"
    settings.write_text("work_mem = plenty\n")
    try:
        with pytest.raises(ClusterError, match="work_mem"), running_cluster(directory):
            pass
    finally:
        settings.write_text("")


def test_a_file_in_place_of_the_directory(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ClusterError, match="state_dir"), running_cluster(tmp_path / "file"):
        pass


def install(directory, version):
    directory.mkdir()
    for name in ("initdb", "postgres"):
        (directory / name).write_text(f"#!/bin/sh\necho '{name} (PostgreSQL) {version}'\n")
        (directory / name).chmod(0o755)
    return directory


def test_picks_the_version_that_made_the_data(tmp_path, monkeypatch):
    versions = {v: install(tmp_path / f"pg{v}", f"{v}.2") for v in (9, 97, 98)}
    monkeypatch.delenv(programs.OVERRIDE, raising=False)
    monkeypatch.setenv("PATH", str(versions[9]))
    monkeypatch.setattr(programs, "_USUAL_PLACES", [f"{tmp_path.relative_to('/')}/pg*"])
    assert programs.find_programs(97) == versions[97]
    assert programs.find_programs(98) == versions[98]
    with pytest.raises(ClusterError, match=r"PostgreSQL 96.* not installed: run `.*96`"):
        programs.find_programs(96)


def test_the_override_is_checked_and_never_passed_over(tmp_path, monkeypatch):
    monkeypatch.setenv(programs.OVERRIDE, str(tmp_path / "bin"))
    with pytest.raises(ClusterError, match="no working initdb"):
        programs.find_programs()
    assert install(tmp_path / "bin", "16.1") == programs.find_programs()
    with pytest.raises(ClusterError, match="holds PostgreSQL 16, but this database was made by 15"):
        programs.find_programs(15)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root changes user")
def test_programs_that_only_root_can_reach(tmp_path):
    tmp_path.chmod(0o700)
    hidden = install(tmp_path / "bin", "16.1")
    with (
        pytest.raises(ClusterError, match="where every user can read it"),
        running_cluster(tmp_path / "cluster", programs=hidden),
    ):
        pass
