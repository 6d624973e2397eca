"""Starts all the stand-ins together, and says how to point a daemon at them."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import trio

from commands.sandbox.network import Authority
from commands.sandbox.web_push import WebPushService


class Sandbox:
    def __init__(self, directory: Path) -> None:
        self.authority = Authority(directory)
        self.ca_file = self.authority.ca_file
        self.web_push = WebPushService()
        self.stand_ins = (self.web_push,)

    def configuration(self) -> dict[str, Any]:
        return {
            "outbound": {"ca_file": str(self.ca_file), "allow_networks": ["127.0.0.0/8"]},
            "push": {
                "web": {"subject": self.web_push.subject, "private_key": self.web_push.private_key},
            },
        }


@contextlib.asynccontextmanager
async def open_sandbox(directory: Path, *, keep: int | None = None) -> AsyncIterator[Sandbox]:
    """Runs the stand-ins, each retaining its last `keep` records. The CA goes in `directory`."""
    sandbox = Sandbox(directory)
    async with trio.open_nursery() as nursery:
        for stand_in in sandbox.stand_ins:
            stand_in.keep = keep
            await stand_in.start(nursery, sandbox.authority)
        yield sandbox
        nursery.cancel_scope.cancel()
