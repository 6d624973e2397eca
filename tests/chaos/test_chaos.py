"""The short chaos run. `./dev chaos` is the long one."""

import pytest

from tests.chaos.run import run_chaos
from tests.chaos.stage import MAILERS


@pytest.mark.timeout(600)
async def test_every_fault_once_loses_nothing(tmp_path_factory):
    report = await run_chaos(
        tmp_path_factory.mktemp("chaos"), seed=1, seconds=40, notifications=3000
    )

    assert report.problems == []
    media = ["web_push pushes", "fcm pushes", "apns pushes", "emails", "digests", "webhook calls"]
    media += ["expo pushes", "texts", "slack posts", "discord posts", "teams posts"]
    media += ["slack_api messages sent", "telegram messages sent", "of them by WhatsApp"]
    media += ["inbox rows that are batches", "emails that are batches or daily digests"]
    media += ["emails with attachments", "inbox rows back from a snooze"]
    media += [f"emails by {name}" for name in MAILERS] + ["reports of emails delivered"]
    assert report.counts["inbox rows"] > 3000
    assert report.counts["% of them have a device or an address"] >= 10
    assert all(report.counts[each] for each in media), report.counts
