"""The real `tocsin run`, with a way to make any of its actors raise. The product has no hook.

    daemon = await daemons.start(program=CRASHING)
    await arm(daemon, "fanout", "after")
    …
    await daemon.wait_for_log("actor crashed", actor="fanout")

The moments:

    now      wherever the actor happens to be
    during   just as it begins its next step of work, which is cancelled half-way
    after    when that step has taken effect, but before the actor hears of it
"""

import sys
from contextvars import ContextVar
from functools import partial
from pathlib import Path

import trio

from actors.fanout import commit
from actors.transport.client import Transport
from commands.cli import main as cli
from storage.api import inbox
from storage.batches import releasing
from storage.connection import daemons
from storage.delivery import deliveries, tickets
from storage.erasure import purging, sweeps
from storage.fanout import events
from supervision.control import ask, claim_socket, serve_control
from supervision.supervisor import Actor, Supervisor

CRASHING = ("-m", "tests.support.crashing_daemon")
MOMENTS = ("now", "during", "after")
SOCKET = "crash.sock"
PIPELINES = ("push", "email", "sms", "slack", "telegram", "whatsapp", "webhooks")

# Each actor's step of work, and how to tell from its result that it had some.
# A sender's step is a request. The listener, the API and `still` have none.
STEPS = {
    **{f"{each}.claimer": (deliveries, "claim", bool) for each in PIPELINES},
    **{f"{each}.recorder": (deliveries, "record", lambda _: True) for each in PIPELINES},
    "push.receipts": (tickets, "claim", bool),
    "intake": (events, "claim", bool),
    "labeller": (events, "label", bool),
    "fanout": (commit, "commit", any),
    "releaser": (releasing, "work", lambda work: work[-1]),
    "purger": (purging.Erasure, "next_ids", bool),
    "sweeper": (sweeps, "rescue", lambda _: True),
    "takeover": (daemons, "absent", lambda _: True),
    "heartbeat": (daemons, "beat", lambda _: True),
    "control": (sweeps, "backlog", lambda _: True),
    "streams": (inbox, "news_of_many", lambda result: bool(result[1])),
}


class InjectedCrash(Exception):
    pass


async def arm(daemon, actor, moment):
    """Makes the actor crash once, at the next such moment."""
    path = daemon.config.with_name(SOCKET)
    reply = await trio.to_thread.run_sync(ask, path, f"{actor} {moment}")
    assert reply == {}, reply


class Fuse:
    """Runs one actor beside a task that raises when the fuse blows."""

    current = ContextVar("fuse", default=None)

    def __init__(self, actor):
        self.actor = actor
        self._moment = None
        self._blown = trio.Event()

    async def run(self, task_status):
        self.current.set(self)
        async with trio.open_nursery() as nursery:
            await nursery.start(self.actor.run)
            task_status.started()
            nursery.start_soon(self._raise_when_blown)

    async def arm(self, moment):
        self._moment = moment
        self.blows("now")
        return {}

    def blows(self, moment):
        if self._moment != moment:
            return False
        self._moment = None
        self._blown.set()
        return True

    async def _raise_when_blown(self):
        await self._blown.wait()
        self._blown = trio.Event()
        raise InjectedCrash(self.actor.name)


def _watch_step(name, module, function, had_work):
    real = getattr(module, function)

    async def step(*args, **kwargs):
        fuse = Fuse.current.get()
        if fuse is None or fuse.actor.name != name:
            return await real(*args, **kwargs)
        fuse.blows("during")
        result = await real(*args, **kwargs)
        if had_work(result) and fuse.blows("after"):
            await trio.sleep_forever()
        return result

    setattr(module, function, step)


def _watch_requests():
    real = Transport.submit

    def submit(transport, request, take):
        fuse = Fuse.current.get()
        fuse.blows("during")
        return real(transport, request, lambda reply: fuse.blows("after") or take(reply))

    Transport.submit = submit


def _fit_fuses(listener):
    real = Supervisor.run

    async def run(supervisor, task_status):
        handlers = {}
        for child in supervisor.children:
            fuse = Fuse(child.actor)
            child.actor = Actor(child.actor.name, fuse.run)
            handlers |= {f"{fuse.actor.name} {each}": partial(fuse.arm, each) for each in MOMENTS}
        trio.lowlevel.spawn_system_task(serve_control, listener, handlers)
        await real(supervisor, task_status)

    Supervisor.run = run


def main():
    config = Path(sys.argv[sys.argv.index("--config") + 1])
    for name, step in STEPS.items():
        _watch_step(name, *step)
    _watch_requests()
    with claim_socket(config.with_name(SOCKET)) as listener:
        _fit_fuses(listener)
        cli.main()


if __name__ == "__main__":
    main()
