"""Runs `tocsin demo` as a process, with a temporary folder of its own to leave things in."""

import contextlib
import os
import re
import select
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
PATIENCE = 90


class Demo:
    def __init__(self, process, temporary):
        self.process = process
        self.temporary = temporary

    def address(self):
        """Waits for the line that gives it."""
        assert select.select([self.process.stdout], [], [], PATIENCE)[0], "the demo says nothing"
        line = self.process.stdout.readline()
        found = re.search(r"http://127\.0\.0\.1:\d+", line)
        assert found, line or self.finish()
        return found[0]

    def finish(self):
        output, errors = self.process.communicate(timeout=PATIENCE)
        return self.process.returncode, output, errors

    def leftovers(self):
        return [*self.temporary.iterdir(), *self.processes()]

    def processes(self):
        """PostgreSQL's processes work in its data directory."""
        found = []
        for link in Path("/proc").glob("[0-9]*/cwd"):
            with contextlib.suppress(OSError):
                if link.readlink().is_relative_to(self.temporary):
                    found.append(link.parent.name)
        return found


@contextlib.contextmanager
def running_demo(*options, environ=None, cwd=ROOT, command=(sys.executable, ROOT / "run.py")):
    # Not pytest's folder, whose path is too long for a socket.
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as temporary,
        subprocess.Popen(
            [*command, "demo", *options],
            cwd=cwd,
            env=os.environ | {"TMPDIR": temporary} | (environ or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        ) as process,
    ):
        try:
            yield Demo(process, Path(temporary).resolve())
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE)
            finally:
                process.kill()
