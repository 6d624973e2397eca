"""What goes wrong with the daemons and their database."""

import itertools
import os
import random
import signal
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import trio

from storage.connection.daemons import LEASE
from supervision.control import ControlError
from tests.chaos.catalog import as_released, catalog
from tests.chaos.stage import LONGEST_OUTAGE
from tests.support.crashing_daemon import CRASHING, MOMENTS, arm
from tests.support.database import PATIENCE, connect

DAEMONS = 3
# These have a step of work only while a client asks for one, or none at all.
IDLE_ACTORS = ("api", "streams", "control", "listener", "still")

STATEMENT_TIMEOUT = "statement_timeout=2000"
STALLS = 5
STALLED_TABLES = (
    *("events", "notifications", "deliveries", "attempts"),
    *("batches", "batch_members", "email_batches", "attachments"),
)
# Counts in a sequence, since each stalled statement is rolled back.
STALL = f"""
    create sequence stalls minvalue 0 start {STALLS + 1};
    create function stall() returns trigger language plpgsql as $$ begin
        if nextval('public.stalls') <= {STALLS} then perform pg_sleep(60); end if;
        return null;
    end $$"""
STALL_WRITES = f"""
    create trigger stall after insert or update or delete on tocsin.{{}}
    when (current_setting('application_name') = 'tocsin' and random() < 0.2
        and pg_sequence_last_value('public.stalls') < {STALLS})
    execute function public.stall()"""


class Fleet:
    """Three daemons on one database, whose URL has two hosts. The first daemon's are proxies."""

    def __init__(self, daemons, pair, proxies, traffic, seed):
        self.done = Counter()
        self.rounds = 0
        self.most_repeats = 0
        self.running = [None] * DAEMONS
        self._daemons = daemons
        self._pair = pair
        self._proxies = proxies
        self._traffic = traffic
        self._in_flight = traffic.crowd.scale.pushes_in_flight
        self._edition = 0
        self._dice = random.Random(f"{seed} fleet")

    async def start_released(self, release):
        settings = {"database_url": self._pair.primary.url}
        self.running[0] = await release.start(self._daemons, settings, catalog=as_released())

    async def start(self):
        """All at once, so that they race to migrate."""
        async with trio.open_nursery() as nursery:
            for place in range(DAEMONS):
                nursery.start_soon(self._start, place)
        async with connect(self._pair.primary.url) as admin:
            await admin.execute(STALL)
            for table in STALLED_TABLES:
                await admin.execute(STALL_WRITES.format(table))

    async def upgrade(self):
        assert await self.running[0].stop() == 0
        await self.start()
        self.done["upgrade from 1.0"] += 1

    async def suffer_each_fault(self):
        self.rounds += 1
        faults = [self.kill, self.freeze, self.crash_postgres, self.crash_each_actor]
        faults += [self.silence_listener, self.restart_in_turn, self.slow_queries, self.kill_worker]
        faults += [self.reload] * DAEMONS
        if self.rounds.bit_count() == 1:  # Each copies the whole database, so they grow rarer.
            faults.append(self.fail_over)
        self._dice.shuffle(faults)
        for fault in faults:
            await trio.sleep(self._dice.uniform(0, 0.5))
            times = await fault() or 1
            self.done[fault.__name__] += times

    async def kill(self):
        place = await self._busy_place()
        await self.running[place].kill()
        self.most_repeats += self._in_flight
        await self._start(place)

    async def kill_worker(self):
        """Each is stopped during a broadcast, so that the pushes it is given die with it."""
        with ExitStack() as stack, trio.fail_after(2 * PATIENCE):
            while not (workers := [each for d in self.running for each in _workers_of(d, stack)]):
                self._traffic.crowd.is_hurried = True
                await trio.sleep(0.5)
            _signal_all(workers, signal.SIGSTOP)
            stack.callback(_signal_all, workers, signal.SIGKILL)
            self._traffic.crowd.is_hurried = True
            await trio.sleep(2)
        return len(workers)

    async def freeze(self):
        """For long enough that the others take over its claims."""
        process = self.running[await self._busy_place()].process
        process.send_signal(signal.SIGSTOP)
        await trio.sleep(LEASE.total_seconds() + self._dice.uniform(1.5, 3))
        process.send_signal(signal.SIGCONT)
        self.most_repeats += self._in_flight

    async def crash_postgres(self):
        await self._busy_place()
        with self._outage():
            await trio.to_thread.run_sync(self._pair.primary.crash)
            await trio.sleep(self._dice.uniform(0, LONGEST_OUTAGE))
            await trio.to_thread.run_sync(self._pair.primary.start)

    async def fail_over(self):
        """For a while only the standby answers."""
        with ExitStack() as stack:
            async with self._pair.standing_by():
                await self._busy_place()
                stack.enter_context(self._outage())
                await trio.to_thread.run_sync(self._pair.primary.crash)
                await trio.sleep(self._dice.uniform(0.5, LONGEST_OUTAGE))

    async def silence_listener(self):
        await self._proxies[self._pair.primary].silence_listeners()

    async def slow_queries(self):
        """Some of the daemons' next writes hang, with their locks, until they run out of time."""
        async with connect(self._pair.primary.url) as admin:
            await admin.execute("select setval('stalls', 0)")
            await admin.until(f"select last_value >= {STALLS} from stalls")
        self.most_repeats += DAEMONS * self._in_flight
        return STALLS

    async def reload(self):
        """One daemon is given a broken catalog and then the next edition, so the three differ."""
        daemon = self.running[await self._busy_place()]
        self._edition += 1
        for text, event in ("[kinds", "reload refused"), (catalog(self._edition), "reloaded"):
            count = len(daemon.logged(event)) + 1
            daemon.config.with_name("catalog.toml").write_text(text)
            daemon.process.send_signal(signal.SIGHUP)
            entry = await daemon.wait_for_log(event, count)
        assert entry["changed"]

    async def crash_each_actor(self):
        """Each is armed on every daemon, since any of them may be the next to get its work."""
        names = [actor["name"] for actor in (await self.running[0].status())["actors"]]
        before = self._crashes()
        for name in names:
            moment = "now" if name in IDLE_ACTORS else self._dice.choice(MOMENTS)
            for daemon in self.running:
                await arm(daemon, name, moment)
        with trio.move_on_after(2 * PATIENCE):
            while spared := set(names) - set(self._crashes() - before):  # noqa: ASYNC110
                await trio.sleep(0.1)
        assert not spared, f"these never got any work to crash in: {spared}"
        self.most_repeats += DAEMONS * self._in_flight
        return len(names)

    async def restart_in_turn(self):
        """Each daemon is told to stop as soon as its successor is ready."""

        async def replace(place, old):
            await self._start(place)
            assert await old.stop() == 0

        async with trio.open_nursery() as nursery:
            for place, old in enumerate(self.running):
                nursery.start_soon(replace, place, old)

    async def _start(self, place):
        url = f"{self._pair.url}&{STATEMENT_TIMEOUT}"
        if place == 0:
            hosts = ",".join(f"127.0.0.1:{proxy.port}" for proxy in self._proxies.values())
            url = f"postgresql://postgres@{hosts}/postgres?{STATEMENT_TIMEOUT}"
        daemon = await self._daemons.start(
            {"database_url": url}, catalog=catalog(self._edition), program=CRASHING, wait=False
        )
        with suppress(trio.TooSlowError):  # It competes with the others, so it gets twice as long.
            await daemon.wait_for_log("ready")
        await daemon.wait_for_log("ready")
        self.running[place] = daemon

    async def _busy_place(self):
        """A daemon that had work in flight a moment ago."""
        places = itertools.cycle(self._dice.sample(range(DAEMONS), DAEMONS))
        with trio.fail_after(PATIENCE):
            while True:
                with suppress(ControlError):
                    if (await self.running[place := next(places)].status())["in_flight"]:
                        return place
                await trio.sleep(0.02)

    def _crashes(self):
        return Counter(
            log["actor"] for each in self.running for log in each.logged("actor crashed")
        )

    @contextmanager
    def _outage(self):
        self._traffic.database_is_up = trio.Event()
        self._traffic.crashes += 1
        yield
        self._traffic.database_is_up.set()
        self.most_repeats += DAEMONS * self._in_flight


def _workers_of(daemon, stack):
    """Descriptors of those that are alive, which cannot come to mean another process."""
    for entry in daemon.logged("worker started"):
        with suppress(ProcessLookupError, FileNotFoundError):
            stack.callback(os.close, descriptor := os.pidfd_open(entry["pid"]))
            if f"PPid:\t{daemon.process.pid}\n" in Path(f"/proc/{entry['pid']}/status").read_text():
                yield descriptor


def _signal_all(descriptors, how):
    for descriptor in descriptors:
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(descriptor, how)
