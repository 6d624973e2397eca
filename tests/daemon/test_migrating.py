"""A daemon that starts on a schema which is not its own."""

import socket

import trio

from storage.connection.migrate import MIGRATION_LOCK, migrate
from tests.support.daemon import tocsin
from tests.support.database import PATIENCE, connect
from tests.support.later_schema import NEXT, later_schema


async def test_a_newer_schema_is_refused(app, daemons, tmp_path):
    await migrate(app.url, later_schema(tmp_path))

    for command in "run", "migrate", "doctor":
        refused = await tocsin(command, "--config", daemons.configure(), check=False)
        assert refused.returncode == 1
        assert f"version {NEXT}, too new" in refused.stdout + refused.stderr


async def test_systemd_is_asked_to_wait_for_a_migration_and_may_still_stop_it(
    empty_database_url, daemons, tmp_path_factory
):
    address = str(tmp_path_factory.mktemp("sd") / "notify")
    with trio.socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        await manager.bind(address)
        async with connect(empty_database_url) as other:
            await other.execute(f"select pg_advisory_lock({MIGRATION_LOCK})")
            daemon = await daemons.start(
                {"database_url": empty_database_url}, env={"NOTIFY_SOCKET": address}, wait=False
            )
            said = []
            with trio.fail_after(PATIENCE):
                while said.count(b"EXTEND_TIMEOUT_USEC=30000000") < 2:
                    said.append(await manager.recv(4096))
            assert not [each for each in said if b"READY" in each]
            assert await daemon.stop() == 0
            await daemon.wait_for_log("(exited)")
            assert not daemon.logged("ready")
