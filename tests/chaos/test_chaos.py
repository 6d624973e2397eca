"""The short chaos run. `./dev chaos` is the long one."""

import pytest

from tests.chaos.run import run_chaos


@pytest.mark.timeout(400)
async def test_every_fault_once_loses_nothing(tmp_path_factory):
    report = await run_chaos(tmp_path_factory.mktemp("chaos"), seed=1)

    assert report.problems == []
    media = ["web_push pushes", "fcm pushes", "apns pushes", "emails", "digests", "webhook calls"]
    assert all(report.counts[each] for each in media), report.counts
