import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import trio
import trio.testing

from supervision.systemd import feed_watchdog, notify, watchdog_interval

UNIT = Path(__file__).parents[2] / "commands" / "tocsin.service"


@pytest.fixture(autouse=True)
def no_real_systemd(monkeypatch):
    for name in ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def manager(tmp_path_factory, monkeypatch):
    path = str(tmp_path_factory.mktemp("sd") / "notify")
    monkeypatch.setenv("NOTIFY_SOCKET", path)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(path)
        listener.setblocking(False)
        yield listener


def received(listener):
    messages = []
    while True:
        try:
            messages.append(listener.recv(4096))
        except BlockingIOError:
            return messages


def test_fields_travel_in_one_datagram_and_cannot_add_another(manager):
    notify(ready=1, status="two\nSTOPPING=1")
    assert received(manager) == [b"READY=1\nSTATUS=two STOPPING=1"]


@pytest.mark.skipif(sys.platform != "linux", reason="abstract sockets are Linux's")
def test_abstract_address(monkeypatch):
    monkeypatch.setenv("NOTIFY_SOCKET", f"@tocsin-test-{os.getpid()}")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(f"\0tocsin-test-{os.getpid()}")
        listener.setblocking(False)
        notify(stopping=1)
        assert received(listener) == [b"STOPPING=1"]


def test_a_manager_that_does_not_read_never_blocks_the_daemon(manager):
    for _ in range(5_000):
        notify(watchdog=1)
    assert 0 < len(received(manager)) < 5_000


@pytest.mark.parametrize(
    ("variables", "interval"),
    [
        ({}, None),
        ({"WATCHDOG_USEC": "30000000"}, 15),
        ({"WATCHDOG_USEC": "30000000", "WATCHDOG_PID": "{ours}"}, 15),
        ({"WATCHDOG_USEC": "30000000", "WATCHDOG_PID": "{ours}0"}, None),
        ({"WATCHDOG_USEC": "0"}, None),
        ({"WATCHDOG_USEC": "soon"}, None),
    ],
)
def test_watchdog_interval(monkeypatch, variables, interval):
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(ours=os.getpid()))
    assert watchdog_interval() == interval


@pytest.mark.parametrize(("microseconds", "keep_alives"), [("20000000", 4), ("", 0)])
def test_feeds_the_watchdog_twice_a_period(manager, monkeypatch, microseconds, keep_alives):
    monkeypatch.setenv("WATCHDOG_USEC", microseconds)

    async def feed():
        with trio.move_on_after(35):
            await feed_watchdog()
        return trio.current_time()

    assert trio.run(feed, clock=trio.testing.MockClock(autojump_threshold=0)) == 35
    assert received(manager) == [b"WATCHDOG=1"] * keep_alives


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_unit_and_finds_it_hardened(tmp_path):
    start = f'"{sys.executable}" "{UNIT.parents[1] / "run.py"}"'
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/usr/local/bin/tocsin", start))

    verify = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert verify.returncode == 0, verify.stderr
    assert UNIT.name not in verify.stderr  # A misspelt directive is only a warning.

    # The threshold is out of 100; a unit with no hardening scores 96.
    security = ["systemd-analyze", "security", "--offline=true", "--threshold=20", unit]
    review = subprocess.run(security, capture_output=True, text=True)
    assert review.returncode == 0, review.stdout + review.stderr
