"""A process loads a large library only if it has a use for it."""

import subprocess
import sys

import pytest

from actors.media.email.replies import receiving
from actors.media.push import encryption
from tests.support.daemon import ROOT

FOR_SOME_FEATURES = {
    *("aiohttp", "babel", "botocore", "css_inline", "icalendar", "iso4217"),
    *("phonenumbers", "pywebpush", "requests"),
}
FOR_THE_DAEMON = {"asyncio", "asyncpg", "httpx", "jinja2", "pycurl", "storage", "structlog", "trio"}


def packages_after(code, *arguments):
    command = [sys.executable, "-c", f"import sys; {code}; print(*sys.modules)", *arguments]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split()
    return {name.partition(".")[0] for name in names}


def test_a_daemon_loads_nothing_for_features_that_are_off():
    packages = packages_after(
        "import commands.cli.run, actors.media.push.dispatcher, actors.media.webhooks.dispatcher"
    )
    assert packages >= FOR_THE_DAEMON
    assert not packages & FOR_SOME_FEATURES


@pytest.mark.parametrize("script", [encryption.WORKER, receiving.WORKER], ids=["push", "replies"])
def test_a_worker_loads_none_of_the_daemon(script):
    packages = packages_after("import runpy; runpy.run_path(sys.argv[1])", script)
    assert "supervision" in packages
    assert not packages & (FOR_SOME_FEATURES | FOR_THE_DAEMON)
