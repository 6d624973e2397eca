"""Takes back the claims of daemons that have died, as soon as their heartbeats show it."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from uuid import UUID

from attrs import frozen

from actors.runtime.messages import Due
from actors.runtime.rescue import WORK, rescue
from storage.connection import daemons
from storage.connection.database import Database
from storage.erasure import sweeps
from supervision.mailbox import Mailbox


@frozen
class Takeover:
    """A daemon that was only frozen is fenced off by its claims' tokens when it comes back."""

    database: Database
    own_id: UUID
    max_attempts: int
    claimers: Sequence[Mailbox[Due]]

    async def look(self) -> bool:
        """True if there may be more."""
        dead = [
            each.id
            for each in await daemons.absent(self.database, self.own_id)
            if each.is_dead or (each.local_pid and _has_exited(each.local_pid))
        ]
        if not dead:
            return False
        most = 0
        for work in WORK:
            step = partial(rescue, self.database, work, self.max_attempts, dead=dead)
            stride = self.database.stride(f"abandoned {work}", sweeps.BATCH_SIZE)
            most = max(most, await stride.take(step))
        if most:
            for claimer in self.claimers:
                claimer.offer(Due(is_anywhere=True))
        return most > 0


def _has_exited(pid: int) -> bool:
    """Our own id counts, since each run in a container tends to get the same one."""
    try:
        with suppress(PermissionError):
            os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return pid == os.getpid()
