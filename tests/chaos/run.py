"""One chaos run, on a durable cluster of its own."""

from contextlib import AsyncExitStack

import trio

from commands.sandbox import open_sandbox
from storage.cluster import running_cluster
from tests.chaos.faults import Fleet, Weather
from tests.chaos.stage import settle_and_audit, unplanned_errors
from tests.chaos.traffic import Traffic
from tests.support.daemon import QUICK, merged, open_daemons
from tests.support.database import PATIENCE, connect
from tests.support.proxy import open_proxy


async def run_chaos(directory, *, seed, seconds=0):
    """Goes on for `seconds`, and until every fault has happened. Returns the audit's report.

    The seed fixes the traffic and the order of faults. Where they meet is up to the machine.
    """
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        cluster = stack.enter_context(running_cluster(directory / "postgres", durable=True))
        sandbox = await enter(open_sandbox(directory / "sandbox"))
        proxy = await enter(open_proxy(cluster.url))
        settings = merged(sandbox.configuration(email="resend"), QUICK)
        daemons = await enter(open_daemons(directory, settings | {"database_url": cluster.url}))
        traffic = Traffic(cluster.url, sandbox, seed)
        fleet, weather = Fleet(daemons, cluster, proxy, traffic, seed), Weather(sandbox, seed)

        await fleet.start()  # All at once, so that they race to migrate.
        weather.begin()
        end = trio.current_time() + seconds
        async with traffic.flowing():
            while not fleet.done or trio.current_time() < end:
                await fleet.suffer_each_fault()
            with trio.move_on_after(2 * PATIENCE):
                while not weather.has_done_everything:  # noqa: ASYNC110
                    await trio.sleep(0.1)
        sandbox.clear_faults()

        async with connect(cluster.url) as app:
            report = await settle_and_audit(
                app, traffic, sandbox, was_cut=weather.was_cut, most_repeats=fleet.most_repeats
            )
        report.check(weather.has_done_everything, "some faults never happened", weather.done)
        for daemon in fleet.running:
            report.check(await daemon.stop() == 0, "unclean exit", daemon.logs[-3:])
        for entry in unplanned_errors(daemons):
            report.check(False, "exception", entry)
        log = (cluster.directory / "postgres.log").read_text()
        report.check("deadlock detected" not in log, "deadlock", "see postgres.log")

    report.counts["most pushes in flight at those crashes"] = fleet.most_repeats
    report.counts["application transactions"] = traffic.transactions
    report.counts["longest application call, ms"] = round(traffic.longest_call * 1000)
    report.counts.update(fleet.done + weather.done)
    return report
