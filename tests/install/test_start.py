"""docs/start.md, typed into one shell as it is written."""

import os
import re
import shlex
import signal
import subprocess
from contextlib import suppress

import trio

from tests.support.daemon import ROOT, clean_environment
from tests.support.database import PATIENCE

PAGE = (ROOT / "docs" / "start.md").read_text()
END = "(the step has ended)"


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


async def typed(shell, commands):
    await shell.stdin.send_all(f"{commands}\necho '{END}'\n".encode())
    printed = b""
    with trio.fail_after(4 * PATIENCE):
        while END.encode() not in printed:
            more = await shell.stdout.receive_some()
            assert more, printed.decode()
            printed += more
    return printed.decode()


async def test_the_page_prints_what_it_shows(installation, app, database_url, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")  # Short, because a socket's path has a limit.
    path = f"{installation.tocsin.parent}:{os.environ['PATH']}"
    (folder / "catalog.toml").write_text(*blocks("toml"))
    await app.execute("drop schema tocsin cascade")
    shell = await trio.lowlevel.open_process(
        ["bash", "-e"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=folder,
        env=clean_environment(PATH=path, XDG_STATE_HOME=f"{folder}/s"),
        start_new_session=True,
    )
    printed = ""
    try:
        for block in blocks("sh"):
            ours = block.replace("postgresql://localhost/shop", shlex.quote(database_url))
            printed += await typed(shell, ours)
            if "enqueue" in block:
                await app.delivered()  # A reader is slower than the daemon.
        await typed(shell, "kill %1 %2; wait")
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        await shell.stdin.aclose()
        await shell.stdout.aclose()
        await shell.wait()

    assert "Track it: https://shop.example.org/orders/1042" in printed
    assert re.search(r"resend +accepted +ana@example.org .*Order 1042 is on its way", printed)
    words = " ".join(printed.split())
    assert [line for line in "".join(blocks("text")).splitlines() if line not in words] == []
