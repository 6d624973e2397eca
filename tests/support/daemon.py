"""Real daemon processes, and the commands that go with them.

async def test_something(app, sandbox, daemons):
    daemon = await daemons.start({"fanout": {"page_size": 10}})
    await daemon.command("drain")

A daemon gets the test's database and every stand-in. A setting of None removes what it names.
"""

import itertools
import json
import os
import signal
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest_trio
import trio

from supervision.control import ask
from tests.support.database import PATIENCE

ROOT = Path(__file__).parents[2]
QUICK = {
    "poll_interval": 0.1,
    "sweeper": {"interval": 0.2},
    "push": {"retry_base": 0.05, "retry_cap": 0.2},
    "email": {"retry_base": 0.05, "retry_cap": 0.2},
    "sms": {"retry_base": 0.05, "retry_cap": 0.2},
    "slack": {"retry_base": 0.05, "retry_cap": 0.2},
    "telegram": {"retry_base": 0.05, "retry_cap": 0.2},
    "webhooks": {"retry_base": 0.05, "retry_cap": 0.2},
}
_AMBIENT = ("TOCSIN_", "VAPID_", "FCM_", "APNS_", "RESEND_", "DATABASE_URL", "NOTIFY_SOCKET")


def merged(base, *patches):
    result = dict(base)
    for key, value in itertools.chain.from_iterable(patch.items() for patch in patches):
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict):
            result[key] = merged(result.get(key, {}), value)
        else:
            result[key] = value
    return result


def as_toml(settings, prefix=""):
    return "".join(
        as_toml(value, f"{prefix}{key}.")
        if isinstance(value, dict)
        else f"{prefix}{key} = {json.dumps(value, default=str, ensure_ascii=False)}\n"
        for key, value in settings.items()
    )


def clean_environment(**extra):
    """Without the developer's settings, and with bytecode cached, since each test starts Python."""
    unwanted = (*_AMBIENT, "PYTHONDONTWRITEBYTECODE")
    return {k: v for k, v in os.environ.items() if not k.startswith(unwanted)} | extra


async def tocsin(
    *args, check=True, env=None, cwd=ROOT, program=(ROOT / "run.py",), patience=PATIENCE
):
    """Runs a command to its end. The result's stdout and stderr are text."""
    with trio.fail_after(2 * patience):
        done = await trio.run_process(
            [sys.executable, *program, *map(str, args)],
            capture_stdout=True,
            capture_stderr=True,
            check=False,
            cwd=cwd,
            env=clean_environment(**env or {}),
        )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


class Daemon:
    def __init__(self, directory, process):
        self.config = directory / "tocsin.toml"
        self.control_socket = directory / "control.sock"
        self.process = process
        self.logs = []  # A dict for each line; one that is not JSON has only "event".
        self.url = None  # Of the HTTP server, if there is one.
        self._logged = trio.Event()

    async def read_logs(self):
        pending = b""
        async with self.process.stderr as stream:
            async for chunk in stream:
                *lines, pending = (pending + chunk).split(b"\n")
                for line in lines:
                    self._log(
                        json.loads(line) if line.startswith(b"{") else {"event": line.decode()}
                    )
        self._log({"event": "(exited)"})

    def _log(self, entry):
        print(entry, file=sys.stderr)  # pytest shows it when a test fails.
        self.logs.append(entry)
        self._logged.set()
        self._logged = trio.Event()

    def logged(self, event, **fields):
        return [each for each in self.logs if each.items() >= ({"event": event} | fields).items()]

    async def wait_for_log(self, event, count=1, **fields):
        with trio.fail_after(PATIENCE):
            while len(found := self.logged(event, **fields)) < count:
                assert not self.logged("(exited)"), f"the daemon exited: {self.logs[-6:]}"
                await self._logged.wait()
        return found[-1]

    async def ask(self, request):
        return await trio.to_thread.run_sync(ask, self.control_socket, request)

    async def status(self):
        return await self.ask("status")

    async def command(self, name, *args, check=True):
        return await tocsin(name, "--config", self.config, *args, check=check)

    async def exit_code(self):
        with trio.fail_after(PATIENCE):
            return await self.process.wait()

    async def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return await self.exit_code()

    async def kill(self):
        await self.stop(signal.SIGKILL)


class Daemons:
    def __init__(self, nursery, directory, settings):
        self.settings = settings
        self.started = []
        self._nursery = nursery
        self._directory = directory
        self._numbers = itertools.count()

    def configure(self, settings=None, *, catalog=None):
        """Writes a configuration file, for a daemon or for a command alone."""
        directory = self._directory / f"d{next(self._numbers)}"
        directory.mkdir()
        own = {"state_dir": directory}
        if catalog is not None:
            own["catalog"] = directory / "catalog.toml"
            own["catalog"].write_text(catalog)
        path = directory / "tocsin.toml"
        path.write_text(as_toml(merged(self.settings, own, settings or {})))
        return path

    async def start(
        self,
        settings=None,
        *,
        catalog=None,
        env=None,
        python=sys.executable,
        program=("run.py",),
        wait=True,
    ):
        config = self.configure(settings, catalog=catalog)
        process = await trio.lowlevel.open_process(
            [python, *program, "run", "--config", config],
            stderr=subprocess.PIPE,
            cwd=ROOT,
            env=clean_environment(**env or {}),
        )
        daemon = Daemon(config.parent, process)
        self.started.append(daemon)
        self._nursery.start_soon(daemon.read_logs)
        if wait:
            await daemon.wait_for_log("ready")
            daemon.url = next((each["url"] for each in daemon.logged("listening")), None)
        return daemon


@asynccontextmanager
async def open_daemons(directory, settings):
    async with trio.open_nursery() as nursery:
        daemons = Daemons(nursery, directory, settings)
        try:
            yield daemons
        finally:
            with trio.CancelScope(shield=True):
                for daemon in daemons.started:
                    await daemon.kill()


@pytest_trio.trio_fixture
async def daemons(tmp_path_factory, database_url, sandbox):
    """Set `daemons.expects_faults` in a test that means to make an actor raise."""
    settings = merged(sandbox.configuration(email="resend"), QUICK, {"database_url": database_url})
    # A short directory, because a socket's path has a limit.
    async with open_daemons(tmp_path_factory.mktemp("run"), settings) as daemons:
        daemons.expects_faults = False
        yield daemons
    faults = [entry for daemon in daemons.started for entry in daemon.logs if "exception" in entry]
    assert daemons.expects_faults or not faults
