"""How the daemons are set up for mixed traffic, and how a run of it ends."""

from tests.chaos.audit import APP_URL, IS_SETTLED, audit
from tests.support.api import API_KEY, TOKEN_SECRET
from tests.support.daemon import merged
from tests.support.database import PATIENCE

LEASE = 2
TIMEOUT = 6
PUSHES_IN_FLIGHT = 32
# Faults come thousands of times as often as in life, so the limits on attempts are out of the way.
RETRIES = {"max_attempts": 100}

SETTINGS = {
    "app_url": APP_URL,
    "poll_interval": 0.5,
    "fanout": {"page_size": 4},  # So that most events have pages to be interrupted between.
    "sweeper": {"interval": 0.5, "stuck_after": LEASE, **RETRIES},
    "outbound": {"timeout": TIMEOUT},
    "push": {"concurrency": PUSHES_IN_FLIGHT, **RETRIES},
    "email": {"unread_after": 0.5, **RETRIES},
    "webhooks": RETRIES,
    "http": {"listen": "127.0.0.1:0", "api_key": API_KEY, "user_token_secret": TOKEN_SECRET},
}
# With the usual lease and timeout, a slow machine is no reason to repeat a push.
CALM_SETTINGS = merged(SETTINGS, {"sweeper": {"stuck_after": None}, "outbound": {"timeout": None}})


async def settle_and_audit(app, traffic, sandbox, **allowances):
    await app.until(IS_SETTLED, patience=2 * PATIENCE)
    return await audit(app, traffic.model, sandbox, **allowances)


def unplanned_errors(daemons):
    """The exceptions in the daemons' logs that no test put there."""
    logs = [entry for daemon in daemons.started for entry in daemon.logs]
    return [
        each for each in logs if "InjectedCrash" not in str(each.get("exception", "InjectedCrash"))
    ]
