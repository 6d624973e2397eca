"""A provider that is one file gets its settings, hook, reports, failover and limits for free."""

import json

import httpx
import trio

from tests.support.api import API_KEY
from tests.support.daemon import tocsin

POSTBOX = ("-m", "tests.media.postbox")
ENDING = "select status, provider, error from tocsin.delivery_status where event_id = $1"


async def test_a_provider_is_one_file_and_one_line(app, sandbox, daemons, tmp_path):
    async def mail(title):
        event = await app.call("enqueue", "notify", {"user": "ada", "title": title, "email": True})
        ended = (
            "select status in ('sent', 'failed') from tocsin.delivery_status where event_id = $1"
        )
        await app.until(ended, event)
        return event, *(await app.tuples(ENDING, event))[0]

    def posted():
        return [json.loads(line) for line in box.read_text().splitlines()]

    box = tmp_path / "box"
    box.touch()
    email = {"postbox": {"path": str(box), "password": "sesame"}, "retry_base": 0.01}
    http = {"listen": "127.0.0.1:0", "api_key": API_KEY}
    daemon = await daemons.start({"email": email, "http": http}, program=POSTBOX)
    await app.call("set_user", "ada", {"email": "ada@example.org"})
    doctor = await tocsin("doctor", "--config", daemon.config, program=POSTBOX, check=False)
    assert "looked for the box" in doctor.stdout

    first, *ending = await mail("Hello")
    assert ending == ["sent", "postbox", None]
    bounce = posted()[-1]

    # What it may have sent is never given to another provider, and is tried three times at most.
    _, *ending = await mail("Unanswered")
    assert ending == ["failed", "postbox", "outcome_unknown: no_answer (it may have arrived)"]
    assert (len(posted()), sandbox.resend.accepted) == (4, [])

    box.unlink()
    with trio.fail_after(30):  # It is failing, so only a probe finds that the box has gone.
        while (report := (await daemon.status())["providers"]["postbox"])["state"] == "ok":
            assert (await mail("Again"))[1:] == ("sent", "resend", None)
    assert (report["state"], report["check"]) == ("paused", "email.postbox.path")

    async with httpx.AsyncClient(base_url=daemon.url, trust_env=False) as client:
        assert "/v1/hooks/postbox" in (await client.get("/openapi.json")).json()["paths"]
        for password, status in ("guess", 401), ("sesame", 200), ("sesame", 200):
            headers = {"X-Password": password}
            response = await client.post("/v1/hooks/postbox", json=bounce, headers=headers)
            assert response.status_code == status
    assert await app.tuples(ENDING, first) == [("failed", "postbox", "bounced")]
    assert await app.column("select reason from tocsin.suppressions") == ["bounce"]
