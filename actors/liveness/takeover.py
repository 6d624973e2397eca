"""Takes back the claims of daemons that have died, as soon as their heartbeats show it."""

import os
from collections.abc import Sequence
from contextlib import suppress
from uuid import UUID

from attrs import frozen

from actors.runtime.messages import Due
from actors.runtime.rescue import rescue
from storage.connection import daemons
from storage.connection.database import Database
from supervision.mailbox import Mailbox


@frozen
class Takeover:
    """A daemon that was only frozen is fenced off by its claims' tokens when it comes back."""

    database: Database
    own_id: UUID
    max_attempts: int
    claimers: Sequence[Mailbox[Due]]

    async def step(self, size: int) -> bool:
        dead = [
            each.id
            for each in await daemons.absent(self.database, self.own_id)
            if each.is_dead or (each.local_pid and _has_exited(each.local_pid))
        ]
        if not (dead and await rescue(self.database, self.max_attempts, size, dead=dead)):
            return False
        for claimer in self.claimers:
            claimer.offer(Due(is_anywhere=True))
        return True


def _has_exited(pid: int) -> bool:
    """Our own id counts, since each run in a container tends to get the same one."""
    try:
        with suppress(PermissionError):
            os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return pid == os.getpid()
