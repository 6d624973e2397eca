"""Each actor of the tree crashes in the middle of its work, and nothing is lost."""

import json

import pytest
import trio

from commands.wiring.tree import RESTART_POLICY
from supervision.control import ControlError
from tests.chaos.catalog import CATALOG
from tests.chaos.stage import PUSHES_IN_FLIGHT, SETTINGS, settle_and_audit, unplanned_errors
from tests.chaos.traffic import Traffic
from tests.support.api import Client
from tests.support.crashing_daemon import CRASHING, arm
from tests.support.database import PATIENCE


async def start_crashing(daemons, settings=None):
    daemons.expects_faults = True
    return await daemons.start(settings, catalog=CATALOG, program=CRASHING)


async def restarted(daemon, name, times=1):
    await daemon.wait_for_log("actor crashed", count=times, actor=name)
    with trio.fail_after(PATIENCE):
        while True:
            actor = next(each for each in (await daemon.status())["actors"] if each["name"] == name)
            if (actor["state"], actor["restarts"]) == ("running", times):
                return
            await trio.sleep(0.02)


@pytest.mark.parametrize("moment", ["during", "after"])
async def test_each_actor_crashes_at_work_and_loses_nothing(app, sandbox, daemons, moment):
    daemon = await start_crashing(daemons, SETTINGS)
    names = [actor["name"] for actor in (await daemon.status())["actors"]]

    async with Traffic(app.url, sandbox, seed=moment).flowing() as traffic:
        await arm(daemon, "control", moment)
        with pytest.raises(ControlError, match="no daemon answers"):
            await daemon.status()
        async with Client(daemon.url) as client, client.follow("a-r1"):
            for name in set(names) - {"control", "api"}:
                await arm(daemon, name, "now" if name in ("listener", "still") else moment)
            await restarted(daemon, "streams")  # It has work only while the stream is open.
            await arm(daemon, "api", "now")
            for name in names:
                await restarted(daemon, name)

    report = await settle_and_audit(app, traffic, sandbox, most_repeats=PUSHES_IN_FLIGHT)
    assert report.problems == []
    assert unplanned_errors(daemons) == []
    status = json.loads((await daemon.command("status", "--json")).stdout)
    assert status["actors"] == [
        {"name": name, "state": "running", "restarts": 1, "last_error": f"InjectedCrash: {name}"}
        for name in names
    ]
    await daemon.command("drain", "--timeout", PATIENCE)  # No crash left a claim on the books.


async def test_a_stream_resumes_with_the_row_that_the_hub_crashed_on(app, daemons):
    await app.call("set_user", "ana", {})
    daemon = await start_crashing(daemons, SETTINGS)
    async with Client(daemon.url) as client:
        async with client.follow("ana") as stream:
            await arm(daemon, "streams", "after")
            await app.send("notify", {"user": "ana", "title": "Missed"})
            await restarted(daemon, "streams")
        assert not daemon.logged("actor crashed", actor="api")
        async with client.follow("ana", after=stream.ready.id) as stream:
            assert (await stream.expect("notification")).data["title"] == "Missed"


async def test_what_was_sent_is_recorded_after_the_recorder_crashes(app, sandbox, daemons):
    await app.call("register_device", "ana", sandbox.web_push.subscribe().to_json())
    daemon = await start_crashing(daemons, {"sweeper": {"stuck_after": 3600}})
    await arm(daemon, "push.recorder", "during")

    await app.send("notify", {"user": "ana", "title": "Once"})

    await restarted(daemon, "push.recorder")
    await app.delivered()
    assert await app.tuples("select status, attempts from tocsin.delivery_status") == [("sent", 1)]
    assert len(sandbox.web_push.accepted) == 1


async def test_a_spent_restart_budget_ends_the_process(daemons):
    daemon = await start_crashing(daemons)
    for times in range(1, RESTART_POLICY.restarts + 1):
        await arm(daemon, "fanout", "now")
        await restarted(daemon, "fanout", times)

    await arm(daemon, "fanout", "now")

    assert await daemon.exit_code() == 1
    await daemon.wait_for_log("(exited)")
    assert "fanout keeps crashing: InjectedCrash" in str(daemon.logs[-4:])
