"""An outage is logged once when it begins, and once when the database really answers again."""

import trio
from structlog.testing import capture_logs

from storage.connection.database import DatabaseUnavailable


async def test_work_that_needs_no_query_does_not_end_an_outage(database):
    async def fail_once(errors):
        await trio.lowlevel.checkpoint()
        if errors:
            raise errors.pop()

    with capture_logs() as logs:
        for _ in range(2):
            await database.retrying(fail_once, [DatabaseUnavailable("down")])
        assert [each["event"] for each in logs] == ["database unavailable"]

        await database.fetch("select")
    assert [each["event"] for each in logs[1:]] == ["database available again"]
