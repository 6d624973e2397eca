"""What the hourly limit costs a campaign, in which it holds nothing back."""

import tempfile
import time
from functools import partial
from pathlib import Path

from tests.benchmarks.attachments import stand_ins
from tests.benchmarks.population import Population
from tests.benchmarks.processes import until
from tests.benchmarks.report import Result, expect, rate

EMAILS = 10_000
PEOPLE = """select tocsin.set_user('u' || n, jsonb_build_object('email', n || '@example.org'))
    from generate_series(1, $1) n"""
CATALOG = """
[[kinds.news.email]]
group = "everyone"
subject = "Our news"
text = "There is a great deal of it."
"""
# Resend's pace would hide any cost.
UNPACED = 10_000


async def hourly_limit(rig):
    """An email to each of 10,000 people, as fast as they go, with the limit and without."""
    count = rig.scaled(EMAILS)
    limited, unlimited = await rig.in_turns(
        partial(_campaign, rig, count), partial(_campaign, rig, count, hourly_limit=0)
    )
    figures = rate("with the default limit", count, limited), rate("with none", count, unlimited)
    return [Result(f"{count:,} emails", *figures, at_least=0.95)]


async def _campaign(rig, count, **email):
    with tempfile.TemporaryDirectory() as directory:
        (catalog := Path(directory, "catalog.toml")).write_text(CATALOG)
        async with stand_ins(Path(directory, "sandbox")) as (sandbox, _):
            sandbox.resend.rate, arrivals = UNPACED, []
            sandbox.resend.on_arrival = lambda _: arrivals.append(time.monotonic())
            settings = sandbox.configuration(email="resend") | {"catalog": catalog}
            settings["email"] |= email
            settings["email"]["resend"]["rate"] = UNPACED
            async with rig.trial(Population(), **settings) as trial:
                await trial.connection.execute(PEOPLE, count)
                started = time.monotonic()
                await trial.connection.execute("select tocsin.enqueue('news', '{}')")

                async def have_arrived():
                    trial.daemon.check_alive()
                    return len(arrivals) >= count

                await until("the emails to arrive", have_arrived)
                expect("emails that arrived", len(arrivals), count)
                return arrivals[-1] - started
