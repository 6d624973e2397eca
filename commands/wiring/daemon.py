"""The daemon as a whole: its start, its status, and its orderly end."""

import os
import signal
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

import structlog
import trio
from attrs import asdict
from attrs.filters import exclude
from starlette.routing import BaseRoute

from actors.liveness.heartbeat import Heartbeat
from actors.media import all_platforms
from actors.reports.outages import read_accounts, read_outages, with_outages, without_past_outages
from actors.reports.troubles import verdict
from actors.rules.catalog.current import CurrentCatalog
from actors.runtime.peers import Peers
from commands.config.settings import Config
from commands.wiring.pools import Pools
from commands.wiring.reloading import Reloader, read_catalog
from commands.wiring.tree import RESTART_POLICY, build_tree
from storage.connection import daemons
from storage.connection.daemons import ListedDaemon, Process
from storage.connection.database import DatabaseFailure
from storage.delivery import deliveries, hourly_limits
from storage.erasure import sweeps
from storage.reports import diagnostics, faults
from supervision import systemd
from supervision.control import Handler, serve_control
from supervision.drain import Drain
from supervision.supervisor import Supervisor
from supervision.version import VERSION

log = structlog.get_logger()

# Longer than a send may take by default, and shorter than systemd's patience.
LONGEST_FINAL_DRAIN = 75
STATUS_QUERY_TIMEOUT = 3
PROGRESS_INTERVAL = 0.2


class Daemon:
    def __init__(
        self,
        config: Config,
        pools: Pools,
        control: socket.socket,
        extra_routes: Sequence[BaseRoute] = (),
    ) -> None:
        """Reads files, but contacts nobody. Raises `ConfigError`."""
        self.pools = pools
        self._fence = config.fence
        self.drain = Drain()
        pools.main.pool.has_work = self.drain.has_work
        self._started = time.monotonic()
        self._is_stopping = False
        catalog, _ = read_catalog(config)
        peers = Peers(pools.main, CurrentCatalog(catalog))
        process = Process(
            peers.own_id, socket.gethostname(), os.getpid(), VERSION, datetime.now(UTC)
        )
        self._heartbeat = Heartbeat(
            pools.heartbeat, pools.main, process, peers, self.drain, self._providers
        )
        self.reloader = Reloader(config, pools.operator, peers.catalog, self._heartbeat.beat_now)
        handlers: dict[str, Handler] = {
            "status": self.status,
            "drain": self._begin_drain,
            "progress": self._progress,
            "resume": self._resume,
            "reload": self.reloader.reload,
            "force-reload": partial(self.reloader.reload, force=True),
            "check-reload": self.reloader.check,
        }
        tree = build_tree(
            config,
            pools,
            self.drain,
            peers,
            control=partial(self._control, control, handlers),
            heartbeat=self._heartbeat.run,
            status=self.status,
            extra_routes=extra_routes,
        )
        self._media, self.api = tree.media, tree.api
        self.supervisor = Supervisor(tree.actors, RESTART_POLICY)

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """Returns after `shut_down`. Raises `GaveUp`."""
        if self._fence.is_up:
            log.warning("not production", environment=self._fence.environment)
        for health in self._media.missing:
            log.warning("provider not configured", provider=health.name, reason=health.reason)
        await self.supervisor.run(task_status)
        await self._heartbeat.leave()

    async def _control(
        self,
        control: socket.socket,
        handlers: dict[str, Handler],
        task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
    ) -> None:
        async with trio.open_nursery() as nursery:
            await nursery.start(self.reloader.watch)
            await serve_control(control, handlers, task_status)

    async def shut_down(self) -> None:
        """Finishes the work in flight, if it can, and stops the actors."""
        self._is_stopping = True
        self.drain.request()
        with trio.move_on_after(LONGEST_FINAL_DRAIN):
            await self.drain.settled()
        if self.drain.in_flight:
            log.warning("stopping with work in flight", claims=self.drain.in_flight)
        self.supervisor.stop()

    async def status(self) -> dict[str, Any]:
        """What it reads from the database is None while that does not answer."""
        backlog = overdue = held = limited = unmended = listed = failures = ambiguous = None
        can_retry = accounts = None
        providers = self._providers()
        with trio.move_on_after(STATUS_QUERY_TIMEOUT), suppress(DatabaseFailure):
            queues = await sweeps.backlog(self.pools.main, all_platforms())
            backlog = {name: asdict(queue) for name, queue in queues.items()}
            overdue = await diagnostics.overdue_batches(self.pools.main)
            held = [asdict(each) for each in await deliveries.held(self.pools.main)]
            limited = [asdict(each) for each in await hourly_limits.waiting(self.pools.main)]
            unmended = [asdict(each) for each in await faults.unmended(self.pools.main)]
            listed = [self._described(each) for each in await daemons.listed(self.pools.main)]
            accounts = await read_accounts(self.pools.main)
            reports = [providers, *(each["providers"] for each in listed)]
            found = await read_outages(self.pools.main, backlog, reports)
            providers = with_outages(providers, found)
            ambiguous = await diagnostics.ambiguous_erasures(self.pools.main)
            can_retry = await diagnostics.can_retry(self.pools.main)
            failures = await diagnostics.recent_failures(self.pools.main)
        status = {
            "state": self.drain.state,
            "in_flight": self.drain.in_flight,
            "version": VERSION,
            "environment": self._fence.environment,
            "fence": self._fence.in_words if self._fence.is_up else None,
            "pid": os.getpid(),
            "uptime": round(time.monotonic() - self._started, 3),
            "http_url": self.api.url if self.api else None,
            "actors": [
                {
                    "name": child.actor.name,
                    "state": child.state,
                    "restarts": child.restarts,
                    "last_error": child.last_error,
                }
                for child in self.supervisor.children
            ],
            "backlog": backlog,
            "overdue_batch_age": overdue,
            "held": held,
            "limited": limited,
            "faults": unmended,
            "slow": [
                report
                for database in self.pools
                for batch_size in database.batch_sizes.values()
                if (report := batch_size.report())
            ],
            "providers": providers,
            "accounts": accounts,
            "catalog": self.reloader.report(),
            "daemons": listed,
            "failures": failures,
            "can_retry": can_retry,
            "ambiguous_erasures": ambiguous,
        }
        status = without_past_outages(status)
        return status | {"verdict": verdict(status)}

    def _providers(self) -> dict[str, Any]:
        return self._media.provider_reports()

    def _described(self, daemon: ListedDaemon) -> dict[str, Any]:
        described = asdict(daemon, filter=exclude("id"), value_serializer=_as_json)
        return described | {"is_this_one": daemon.id == self._heartbeat.process.id}

    async def _begin_drain(self) -> dict[str, Any]:
        log.info("draining")
        systemd.notify(status="drained, or draining")
        self.drain.request()
        await self._heartbeat.beat_now()
        return await self._progress()

    async def _resume(self) -> dict[str, Any]:
        if not self._is_stopping:
            log.info("resumed")
            systemd.notify(status="running")
            self.drain.resume()
            await self._heartbeat.beat_now()
        return await self._progress()

    async def _progress(self) -> dict[str, Any]:
        with trio.move_on_after(PROGRESS_INTERVAL):
            await self.drain.settled()
        return {"state": self.drain.state, "in_flight": self.drain.in_flight}


def _as_json(_owner: object, _field: object, value: object) -> object:
    return value.isoformat() if isinstance(value, datetime) else value


async def run_until_signalled(
    daemon: Daemon,
    prepare: Callable[[], Awaitable[object]],
    hangups: AsyncIterator[int],
    task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
) -> None:
    """The first SIGTERM or SIGINT ends `prepare`, or drains and stops. A second stops at once.

    Each of the `hangups` reloads the catalog. One that comes during `prepare` waits for its end.
    """
    preparing = trio.CancelScope()

    async def watch(signals: AsyncIterator[int]) -> None:
        await anext(signals)
        log.info("stopping")
        systemd.notify(stopping=1, status="draining")
        preparing.cancel()
        nursery.start_soon(daemon.shut_down)
        await anext(signals)
        daemon.supervisor.stop()

    async def reload_on_hangup() -> None:
        async for _ in hangups:
            await daemon.reloader.reload()

    with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(watch, signals)
            nursery.start_soon(systemd.feed_watchdog)
            with preparing:
                await prepare()
            if preparing.cancelled_caught:  # The actors cannot run on half a migration.
                nursery.cancel_scope.cancel()
                return
            async with trio.open_nursery() as running:
                await running.start(daemon.run)
                log.info("ready", version=VERSION)
                systemd.notify(ready=1, status="running")
                nursery.start_soon(reload_on_hangup)
                task_status.started()
            nursery.cancel_scope.cancel()
