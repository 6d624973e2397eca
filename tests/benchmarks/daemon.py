"""A daemon process. It logs to a file, so that nothing need keep up with it."""

import asyncio
import json
import subprocess
import sys
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

from supervision.control import ask
from tests.benchmarks.processes import until
from tests.benchmarks.report import BenchmarkError
from tests.support.daemon import ROOT, as_toml, clean_environment


class Daemon:
    def __init__(self, directory, settings, catalog_text):
        self._directory = directory
        if catalog_text:
            (catalog := directory / "catalog.toml").write_text(catalog_text)
            settings = settings | {"catalog": catalog}
        config = directory / "tocsin.toml"
        config.write_text(as_toml(settings | {"state_dir": directory}))
        with (directory / "log").open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, ROOT / "run.py", "run", "--config", config],
                stderr=log,
                env=clean_environment(),
            )

    def logs(self):
        lines = (self._directory / "log").read_text().split("\n")[:-1]
        return [json.loads(line) if line.startswith("{") else {"event": line} for line in lines]

    def check_alive(self):
        if self.process.poll() is not None:
            raise BenchmarkError(f"the daemon exited: {self.logs()[-5:]}")

    async def is_ready(self):
        self.check_alive()
        return any(entry["event"] == "ready" for entry in self.logs())

    async def drain(self):
        await asyncio.to_thread(ask, self._directory / "control.sock", "drain")

    def complaints(self):
        return [
            entry
            for entry in self.logs()
            if entry.get("level") != "info" and entry["event"] != "provider not configured"
        ]


@asynccontextmanager
async def running_daemon(settings, catalog_text=None):
    with tempfile.TemporaryDirectory() as directory:  # Short, for the control socket's sake.
        daemon = Daemon(Path(directory), settings, catalog_text)
        try:
            await until("the daemon to start", daemon.is_ready)
            yield daemon
            daemon.check_alive()
        finally:
            daemon.process.kill()
            daemon.process.wait()
            for entry in daemon.complaints()[:10]:
                print(f"  the daemon logged {entry}", file=sys.stderr)
