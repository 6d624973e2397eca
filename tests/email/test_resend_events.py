"""Resend's later word that an email which it took did not arrive."""

import httpx
import pytest

from actors.rules.parsing.addresses import address_hash
from tests.support.api import API_KEY

ENDING = "select status, error from tocsin.delivery_status"
SENT = "select status = 'sent' from tocsin.delivery_status"
SUPPRESSIONS = "select address_hash, reason from tocsin.suppressions"
HTTP = {"http": {"listen": "127.0.0.1:0", "api_key": API_KEY}}
CATALOG = """
[[kinds.to_address.email]]
address = "to"
cc = "cc"
subject = "Invoice"
text = "Please pay."
"""


async def start_and_mail(app, daemons):
    daemon = await daemons.start(HTTP)
    await app.call("set_user", "ada", {"email": "ada@example.org"})
    await app.call("enqueue", "notify", {"user": "ada", "title": "Hi", "email": True})
    return daemon


async def tell(daemon, hook):
    async with httpx.AsyncClient(base_url=daemon.url, trust_env=False) as client:
        response = await client.post("/v1/hooks/resend", content=hook.body, headers=hook.headers)
    return response.status_code


@pytest.mark.parametrize(
    ("kind", "data", "why"),
    [
        ("email.failed", {"failed": {"reason": "reached_daily_quota\0"}}, "reached_daily_quota"),
        ("email.suppressed", {"suppressed": {"type": "A", "message": "Listed"}}, "Listed"),
    ],
)
async def test_it_fails_once_and_can_be_retried(app, sandbox, daemons, kind, data, why):
    daemon = await start_and_mail(app, daemons)
    await app.until(SENT)
    assert await tell(daemon, sandbox.resend.hook(kind, "ada@example.org")) == 200  # Not ours.
    assert await app.value(SENT)

    hook = sandbox.resend.hook(kind, *sandbox.resend.accepted, **data)
    assert [await tell(daemon, hook) for _ in range(2)] == [200, 200]
    assert await app.tuples(ENDING) == [("failed", f"{kind}: {why}")]
    outcomes = await app.column("select outcome from tocsin.delivery_attempts order by at")
    assert outcomes == ["sent", "drop"]

    await daemon.command("retry", "--reason", kind)
    await sandbox.resend.wait_for(2)
    await app.until(SENT)
    assert await tell(daemon, hook) == 200
    assert await app.value(SENT)


async def test_a_retry_sends_nothing_to_an_address_that_bounced(app, sandbox, daemons):
    daemon = await daemons.start(HTTP, catalog=CATALOG)
    copies = {f"{name}@example.org": name for name in ("bounced", "complained", "suppressed")}
    event = await app.call("enqueue", "to_address", {"to": "Ada@Example.org", "cc": list(copies)})
    await app.until(SENT)
    [email] = sandbox.resend.accepted

    for copy, name in copies.items():
        hook = sandbox.resend.hook(f"email.{name}", email, recipient=copy)
        assert await tell(daemon, hook) == 200
    soft = sandbox.resend.hook("email.bounced", email, bounce={"type": "Transient"})
    assert await tell(daemon, soft) == 200
    await daemon.command("retry", "--medium", "email")
    assert await app.tuples(ENDING) == [("sent", None)]
    assert await app.column("select reason from tocsin.skips") == ["copy_refused"]
    suppressed = {
        address_hash("bounced@example.org"): "bounce",
        address_hash("complained@example.org"): "complaint",
    }
    assert dict(await app.tuples(SUPPRESSIONS)) == suppressed

    assert await tell(daemon, sandbox.resend.hook("email.bounced", email)) == 200
    await daemon.command("retry", "--medium", "email")
    assert await app.tuples(ENDING) == [("failed", "bounced")]
    assert dict(await app.tuples(SUPPRESSIONS)) == suppressed | {
        address_hash("ada@example.org"): "bounce"
    }
    assert "sent it back" in (await daemon.command("explain", str(event))).stdout
    assert sandbox.resend.accepted_count == 1


@pytest.mark.parametrize(
    ("kind", "copies"), [("bounced", None), ("suppressed", None), ("failed", ["bo@example.org"])]
)
async def test_a_retry_leaves_out_the_copies_that_have_had_it(app, sandbox, daemons, kind, copies):
    daemon = await daemons.start(HTTP, catalog=CATALOG)
    await app.call("enqueue", "to_address", {"to": "ada@example.org", "cc": "bo@example.org"})
    await app.until(SENT)
    assert await tell(daemon, sandbox.resend.hook(f"email.{kind}", *sandbox.resend.accepted)) == 200

    await app.call("restore_address", "ada@example.org")
    await daemon.command("retry", "--medium", "email")
    first, second = await sandbox.resend.wait_for(2)
    assert first.json["cc"] == ["bo@example.org"]
    assert (second.json["to"], second.json.get("cc")) == (["ada@example.org"], copies)
