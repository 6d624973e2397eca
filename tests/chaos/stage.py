"""How the daemons are set up for mixed traffic, and how a run of it ends."""

import trio

from tests.chaos.audit import audit
from tests.chaos.audit_emails import SPARE_FILES, retry_what_never_arrived
from tests.chaos.model import APP_URL
from tests.support.api import API_KEY, TOKEN_SECRET
from tests.support.daemon import merged
from tests.support.database import PATIENCE

LONGEST_OUTAGE = 3
TIMEOUT = 6
PUSHES_IN_FLIGHT = 64  # Fewer would never make a job large enough for a worker.
# Faults come thousands of times as often as in life, so the limits on attempts are out of the way.
RETRIES = {"max_attempts": 100}
# Sends are counted, but none waits an hour.
HOURLY = {"hourly_limit": 100_000}

SETTINGS = {
    "app_url": APP_URL,
    "poll_interval": 0.5,
    "fanout": {"page_size": 4},  # So that most events have pages to be interrupted between.
    "sweeper": {"interval": 15, **RETRIES},  # The default, in place of the tests' quick one.
    "outbound": {"timeout": TIMEOUT},
    "push": {
        "concurrency": PUSHES_IN_FLIGHT,
        "workers": 1,
        "expo": {"receipt_delay": 1},
        **RETRIES,
    },
    "sms": {**RETRIES, **HOURLY},
    "email": {"unread_after": 0.5, **RETRIES, **HOURLY},
    "webhooks": RETRIES,
    "http": {"listen": "127.0.0.1:0", "api_key": API_KEY, "user_token_secret": TOKEN_SECRET},
}
# With the usual timeout, a slow machine is no reason to repeat a push.
CALM_SETTINGS = merged(SETTINGS, {"outbound": {"timeout": None}})

# Email goes by these, in this order. The SMTP server stands for that of the `RELAY`, which reports.
MAILERS, RELAY = ("resend", "ses", "postmark", "sendgrid", "smtp"), "mailgun"

IS_SETTLED = f"""
    select not exists (
        select from tocsin.events where finished_at is null or needs_purge
        union all select from tocsin.deliveries where finished_at is null
        union all select from tocsin.batches where due_at is not null
        union all select from tocsin.tombstones
        union all select from ({SPARE_FILES}) files
        union all select from tocsin.notifications where snoozed_until is not null
    )"""
RIPEN = """
    update tocsin.batches
    set ready_at = ready_at - interval '32 days', due_at = due_at - interval '32 days'
    where id in (
        select id from tocsin.batches b
        where due_at > now() + interval '1 hour'
          and ($1 or recipient in (
              select user_id from tocsin.group_members where group_id = 'resolved'
          ))
          and not exists (
              select from tocsin.events e
              where status in ('pending', 'processing')
                and b.recipient in (payload ->> 'patient', payload ->> 'follower')
          )
        for update skip locked
    )"""


def email_settings(sandbox):
    sections = {name: sandbox.configuration(email=name)["email"][name] for name in MAILERS}
    relay = {"webhook_signing_key": getattr(sandbox, RELAY).webhook_signing_key}
    return {"email": {**sections, RELAY: relay}}


async def ripen(app, *, has_ended=False):
    """Stands for the passing of a day, for each batch and digest that no more events will join."""
    await app.execute(RIPEN, has_ended)


async def settle(app, sandbox, patience):
    """What has not settled in time is left for the audit to name."""
    deadline = trio.current_time() + patience
    while trio.current_time() < deadline:
        if await app.value(IS_SETTLED) and not await retry_what_never_arrived(app, sandbox):
            break
        await ripen(app, has_ended=True)
        await trio.sleep(0.1)


async def settle_and_audit(app, traffic, sandbox, *, patience=2 * PATIENCE, **allowances):
    await settle(app, sandbox, patience)
    return await audit(app, traffic.model, sandbox, **allowances)


def unplanned_errors(daemons):
    """The exceptions in the daemons' logs that no test put there."""
    logs = [entry for daemon in daemons.started for entry in daemon.logs]
    return [
        each for each in logs if "InjectedCrash" not in str(each.get("exception", "InjectedCrash"))
    ]
