"""Starting, draining and stopping, and the commands that an operator runs beside the daemon."""

import json
import signal
import socket
import stat
import subprocess
import sys
from functools import partial

import trio

from commands.sandbox import Hang
from tests.support.daemon import ROOT, clean_environment, tocsin
from tests.support.database import PATIENCE, connect
from tests.support.traffic import (
    SOMEONE_IS_BLOCKED,
    block_page,
    crowd,
    message,
    quiet_now,
    subscribe,
)

HELLO = {"user": "bo", "title": "Hello"}


async def push_in_flight(app, sandbox):
    await subscribe(app, sandbox, "bo")
    sandbox.web_push.inject(hang := Hang(), times=1)
    await app.send("notify", HELLO)
    await hang.wait_for(1)
    return hang


async def test_drain_waits_for_what_is_in_flight_and_takes_nothing_until_resume(
    app, sandbox, daemons
):
    daemon = await daemons.start()
    hang = await push_in_flight(app, sandbox)

    impatient = await daemon.command("drain", "--timeout", "0.5", check=False)
    assert impatient.returncode == 1
    assert "Draining: 1 in flight" in impatient.stderr
    assert (await daemon.status())["state"] == "draining"
    waiting = await app.call("enqueue", "notify", HELLO)
    hang.release()
    await daemon.command("drain")

    status = json.loads((await daemon.command("status", "--json")).stdout)
    assert status["state"] == "drained"
    assert status["backlog"]["events"]["due"] == 1
    assert status["backlog"]["events"]["oldest_age"] > 0
    assert await app.value("select status from tocsin.delivery_status") == "sent"
    await daemon.command("resume")
    assert (await app.finished(waiting))["status"] == "done"


async def test_a_drain_stops_a_broadcast_after_its_page_at_no_cost(app, daemons):
    await crowd(app, 50)
    event_id = await app.call("enqueue", "channel_message", message())
    async with connect(app.url) as blocker:
        await blocker.execute("begin")
        await block_page(blocker, "u00015", event_id)
        daemon = await daemons.start({"fanout": {"page_size": 10}})
        await app.until(SOMEONE_IS_BLOCKED)
        await daemon.ask("drain")

    await daemon.command("drain")

    assert await app.tuples("select status, attempts from tocsin.event_status") == [("pending", 0)]
    assert await app.value("select count(*) from tocsin.inbox") == 20
    await daemon.ask("resume")
    assert (await app.finished(event_id))["in_app"]["inserted"] == 50


async def test_sigterm_drains_tells_systemd_and_exits_0(app, sandbox, daemons, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("sd") / "notify")
    with trio.socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        await systemd.bind(path)
        daemon = await daemons.start(env={"NOTIFY_SOCKET": path, "WATCHDOG_USEC": "600000000"})
        hang = await push_in_flight(app, sandbox)

        daemon.process.send_signal(signal.SIGTERM)
        await daemon.wait_for_log("stopping")
        hang.release()

        assert await daemon.exit_code() == 0
        with trio.fail_after(PATIENCE):
            said = [(await systemd.recv(200)).split(b"\n")[0] for _ in range(3)]
    assert said == [b"WATCHDOG=1", b"READY=1", b"STOPPING=1"]
    assert await app.value("select status from tocsin.delivery_status") == "sent"
    assert not daemon.control_socket.exists()


async def test_the_control_socket_is_private_and_only_a_stale_one_is_replaced(daemons):
    first = await daemons.start()
    assert stat.S_IMODE(first.control_socket.stat().st_mode) == 0o600
    same_socket = {"control_socket": first.control_socket}

    rival = await tocsin("run", "--config", daemons.configure(same_socket), check=False)
    assert rival.returncode == 1
    assert "already running" in rival.stderr
    assert "status" in (await first.ask("nonsense"))["error"]

    await first.kill()
    unanswered = await first.command("status", check=False)
    assert unanswered.returncode == 1
    assert "no daemon answers" in unanswered.stderr
    second = await daemons.start(same_socket)
    assert (await first.status())["pid"] == second.process.pid


async def test_what_stops_start_up_is_named_without_a_traceback(app, cluster, daemons):
    async def refused(settings):
        done = await tocsin("run", "--config", daemons.configure(settings), check=False)
        assert "Traceback" not in done.stderr
        return done.returncode, done.stderr.splitlines()[-1]

    code, error = await refused({"push": {"web": {"private_key": "nonsense"}}})
    assert (code, "push.web.private_key" in error) == (2, True)
    for path in "absent.pem", ROOT / "run.py":
        code, error = await refused({"outbound": {"ca_file": path}})
        assert (code, "outbound.ca_file" in error) == (2, True)
    code, error = await refused({"database_url": cluster.url_for("absent")})
    assert (code, '"absent" does not exist' in error) == (1, True)
    await app.execute("insert into tocsin.migrations (version) values (99)")
    code, error = await refused({})
    assert (code, "upgrade Tocsin" in error) == (1, True)


async def test_with_no_configuration_it_runs_a_private_database(tmp_path):
    environment = {"XDG_STATE_HOME": str(tmp_path), "TOCSIN_CONTROL_SOCKET": "control.sock"}
    process = await trio.lowlevel.open_process(
        [sys.executable, ROOT / "run.py", "run"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=tmp_path,
        env=clean_environment(**environment),
    )
    async with process.stdout, process.stderr:
        try:
            with trio.fail_after(2 * PATIENCE):
                url = (await process.stdout.receive_some()).decode().split()[-1]
                while b'"ready"' not in (logged := await process.stderr.receive_some()):
                    assert logged
            async with connect(url) as app:
                await app.call("set_user", "bo", {})
            sent = await tocsin(
                "send", "notify", json.dumps(HELLO), "--wait", env=environment, cwd=tmp_path
            )
        finally:
            process.terminate()
            code = await process.wait()

    assert json.loads(sent.stdout)["in_app"]["inserted"] == 1
    assert code == 0


async def test_migrate_installs_the_schema_once(daemons, empty_database_url):
    config = daemons.configure({"database_url": empty_database_url})
    assert "now at version" in (await tocsin("migrate", "--config", config)).stdout
    assert "already at version" in (await tocsin("migrate", "--config", config)).stdout


async def test_send_enqueues_waits_and_reports_failure(app, daemons):
    await app.call("set_user", "bo", {})
    daemon = await daemons.start()

    event_id = int(
        (await daemon.command("send", "notify", json.dumps(HELLO), "--dedup-key", "k")).stdout
    )
    again = await daemon.command("send", "notify", json.dumps(HELLO), "--dedup-key", "k", "--wait")
    unknown = await daemon.command("send", "nothing", "{}", "--wait", check=False)
    refused = await daemon.command("send", "notify", "{}", check=False)
    garbled = await daemon.command("send", "notify", "{user: bo}", check=False)

    assert (await app.finished(event_id))["in_app"]["inserted"] == 1
    assert json.loads(again.stdout)["in_app"]["duplicates"] == 1
    assert (unknown.returncode, "unknown kind" in unknown.stderr) == (1, True)
    assert (refused.returncode, '"title"' in refused.stderr) == (1, True)
    assert (garbled.returncode, "not valid JSON" in garbled.stderr) == (2, True)


async def test_send_shows_its_progress_while_it_waits(app, daemons):
    await crowd(app, 50)
    send = [sys.executable, ROOT / "run.py", "send", "channel_message", json.dumps(message())]
    send += ["--wait", "--config", daemons.configure()]

    async def wait_for(progress):
        shown = b""
        with trio.fail_after(PATIENCE):
            while progress not in shown:
                more = await process.stderr.receive_some()
                assert more, shown
                shown += more

    async with trio.open_nursery() as nursery, connect(app.url) as blocker:
        run = partial(trio.run_process, send, stderr=subprocess.PIPE, env=clean_environment())
        process = await nursery.start(run)
        await wait_for(b"waiting for the daemon")
        await blocker.execute("begin")
        await block_page(blocker, "u00015", await app.value("select id from tocsin.event_status"))
        await daemons.start({"fanout": {"page_size": 10}})
        await wait_for(b" 10 recipients so far")

    assert await app.value("select status from tocsin.event_status") == "done"


async def test_a_dry_run_foretells_the_real_one_and_writes_nothing(app, sandbox, daemons):
    await app.channel("general", ["ana", "bo", "cy", "di", "ed"])
    await app.call("set_user", "ana", {"name": "Ana\x1b[2J"})
    await app.call("set_member", "general", "cy", {"is_muted": True})
    await app.call("set_user", "di", {"timezone": "UTC"})
    await app.call("set_preferences", "di", quiet_now("hold"))
    for user_id in "bo", "di":
        await subscribe(app, sandbox, user_id)
    hook = sandbox.webhooks.endpoint()
    await app.call(
        "set_webhook", "hook", {"url": hook.url, "secret": hook.secret, "channel": "general"}
    )
    config = daemons.configure({"fanout": {"page_size": 2}})
    dry_run = (
        "send",
        "--config",
        config,
        "channel_message",
        json.dumps(message("@bo")),
        "--dry-run",
    )
    before = await app.dump()

    shown = (await tocsin(*dry_run)).stdout
    foretold = json.loads((await tocsin(*dry_run, "--json")).stdout)

    assert await app.dump() == before
    assert "held until" in shown
    assert "3 in_app, 2 push, 0 email, 3 skipped" in shown
    assert foretold["webhooks"] == ["hook"]
    await daemons.start()
    await app.send("channel_message", message("@bo"))
    prospects = foretold["prospects"]
    assert {(each["user_id"], each["reason"]) for each in prospects if each["reason"]} == set(
        await app.tuples("select user_id, reason from tocsin.skips")
    )
    assert {
        (each["user_id"], each["content"]["title"]) for each in prospects if each["content"]
    } == set(await app.tuples("select user_id, title from tocsin.inbox"))
