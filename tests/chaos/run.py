"""One chaos run, on durable servers of its own."""

from contextlib import AsyncExitStack, suppress

import trio

from commands.sandbox import open_sandbox
from tests.chaos.audit import audit, describe_traffic
from tests.chaos.email_reports import EmailReports
from tests.chaos.faults import Fleet
from tests.chaos.stage import SETTINGS, email_settings, settle, unplanned_errors
from tests.chaos.traffic import Traffic
from tests.chaos.weather import Weather
from tests.support.daemon import QUICK, merged, open_daemons
from tests.support.database import PATIENCE, connect
from tests.support.failover import running_pair
from tests.support.files import open_file_store
from tests.support.proxy import open_proxy
from tests.upgrade.release import NoHistory, Release

# The share of the broadcasts that release 1.0 is given.
BEFORE_UPGRADE = 0.05


async def run_chaos(
    directory, *, seed, seconds, notifications, faults=0, workspaces=1, tell=lambda line: None
):
    """Goes on until it has reached all three, and every fault has happened. Returns the report.

    The seed fixes each tenant's traffic and the order of faults. Where they meet is up to the
    machine. It begins on release 1.0, if git has that.
    """
    release = None
    with suppress(NoHistory):
        release = Release(directory / "release", "1.0")
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        pair = stack.enter_context(running_pair(directory / "postgres", durable=True))
        proxies = {server: await enter(open_proxy(server.url)) for server in pair.servers}
        sandbox = await enter(open_sandbox(directory / "sandbox"))
        sandbox.resend.rate = 50
        store = await enter(open_file_store(sandbox))
        traffic = Traffic(
            pair.primary_url,
            sandbox,
            seed,
            store=store,
            broadcast_rows=notifications,
            seconds=seconds,
            workspaces=workspaces,
        )
        scale = traffic.crowd.scale
        sizes = {
            "fanout": {"page_size": scale.page_size},
            "push": {"concurrency": scale.pushes_in_flight},
        }
        settings = merged(sandbox.configuration(email="resend"), QUICK, SETTINGS, sizes)
        daemons = await enter(open_daemons(directory, settings))
        fleet = Fleet(daemons, pair, proxies, traffic, seed)
        weather = Weather(sandbox, store, seed, web_calm=scale.web_calm)

        reports = EmailReports(sandbox, fleet, seed)
        if release:
            await fleet.start_released(release)
        daemons.settings = merged(settings, email_settings(sandbox))  # Release 1.0 lacks most.
        if not release:
            await fleet.start()
        weather.begin()
        async with (
            trio.open_nursery() as reporting,
            traffic.flowing(as_released=True),
            trio.open_nursery() as nursery,
        ):
            if release:
                while traffic.crowd.progress < BEFORE_UPGRADE:  # noqa: ASYNC110
                    await trio.sleep(0.1)
                await sandbox.web_push.wait_for(10, timeout=PATIENCE)
                await fleet.upgrade()
            tell("upgraded" if release else "no upgrade, since git lacks release 1.0")
            await traffic.use_everything()
            nursery.start_soon(traffic.ripen_meanwhile)
            nursery.start_soon(weather.fail_over_in_turn)
            reports.begin(reporting)
            so_far = 0
            while not fleet.rounds or traffic.crowd.progress < 1 or so_far < faults:
                await fleet.suffer_each_fault()
                so_far = fleet.done.total() + weather.done.total()
                sent, pushes = traffic.crowd.sent, sandbox.web_push.accepted_count
                tell(f"{so_far:,} faults, {sent:,} notifications broadcast, {pushes:,} web pushes")
            with trio.move_on_after(2 * PATIENCE):
                while not weather.has_done_everything:  # noqa: ASYNC110
                    await trio.sleep(0.1)
            nursery.cancel_scope.cancel()
            reports.end()
            sandbox.clear_faults()
            store.clear_faults()
        tell("settling")

        async with connect(pair.primary.url) as app:
            allowances = {"was_cut": weather.was_cut, "most_repeats": fleet.most_repeats}
            await settle(app, sandbox, 4 * PATIENCE)
            tell("auditing")
            report = await audit(app, traffic.model, sandbox, reports=reports.taken, **allowances)
            await describe_traffic(report, app)
        report.check(weather.has_done_everything, "some faults never happened", weather.done)
        for daemon in fleet.running:
            report.check(await daemon.stop() == 0, "unclean exit", daemon.logs[-3:])
        for entry in unplanned_errors(daemons):
            report.check(False, "exception", entry)
        for server in pair.servers:
            log = server.directory / "postgres.log"
            report.check("deadlock detected" not in log.read_text(), "deadlock", "see", log)

    report.counts["workers that their daemons found dead"] = sum(
        len(each.logged("worker failed")) for each in daemons.started
    )
    report.counts["most pushes in flight at those crashes"] = fleet.most_repeats
    report.counts["application transactions"] = traffic.transactions
    report.counts["longest application call, ms"] = round(traffic.longest_call * 1000)
    report.counts["faults"] = fleet.done.total() + weather.done.total()
    report.counts["faults of daemons and PostgreSQL"] = fleet.done.total()
    report.counts["upgrade from 1.0"] = 0
    report.counts.update(fleet.done)
    report.counts["faults of providers"] = weather.done.total()
    report.counts.update(dict(sorted(weather.done.items())))
    return report
