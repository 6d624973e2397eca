"""Twilio's signed calls: delivery reports, STOP and START."""

import socket
import ssl
from itertools import permutations
from urllib.parse import parse_qsl

import httpx
import pytest
from attrs import evolve
from twilio.request_validator import RequestValidator

from commands.sandbox import Hang, LoseReply
from tests.sms.support import HOOK, HTTP, endings, number, skips, tell, text

OUTCOMES = "select outcome from tocsin.delivery_attempts order by at"


async def test_the_stand_in_reports_a_delivery(app, sandbox, daemons):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        listen = f"127.0.0.1:{spare.getsockname()[1]}"
    http = HTTP["http"] | {"listen": listen, "public_url": f"http://{listen}"}
    daemon = await daemons.start({"http": http})
    await text(app, "ana", number(1))
    await app.until(f"select array({OUTCOMES})", equals=["sent", "delivered"])

    assert await endings(app) == {"ana": ("sent", None)}
    async with httpx.AsyncClient(trust_env=False) as client:
        headers = {"authorization": f"Bearer {http['operator_key']}"}
        metrics = (await client.get(f"{daemon.url}/metrics", headers=headers)).text
    assert 'tocsin_delivery_receipts_total{medium="sms",outcome="delivered"} 1' in metrics


async def test_reports_come_in_any_order_and_again(app, sandbox, daemons):
    daemon = await daemons.start(HTTP)
    histories = [
        *((order, ("sent", None)) for order in permutations(["sent", 30003, "delivered"])),
        *((order, ("failed", "unreachable")) for order in permutations(["queued", 30003, "new"])),
    ]
    for index, (order, expected) in enumerate(histories):
        await text(app, "ana", number(index))
        await app.delivered()
        for status in order + order:
            report = sandbox.twilio.callback(sandbox.twilio.accepted[-1], status)
            assert await tell(daemon, report) == 200
        assert await endings(app) == {"ana": expected}, order
    repeats = (
        "select from tocsin.delivery_attempts group by delivery_id, outcome having count(*) > 1"
    )
    assert await app.tuples(repeats) == []

    await daemon.command("retry", "--medium", "sms")
    await app.delivered()
    report = sandbox.twilio.callback(sandbox.twilio.accepted[11], 30003)  # Of the failed copy.
    assert await tell(daemon, report) == 200
    assert await endings(app) == {"ana": ("sent", None)}

    fields = dict(parse_qsl(report.body.decode()))
    signature = report.headers["x-twilio-signature"]
    assert RequestValidator(sandbox.twilio.auth_token).validate(report.url, fields, signature)
    for forged, status in [
        (evolve(report, body=report.body.replace(b"30003", b"30006")), 401),
        (evolve(report, url=report.url.replace("send=", "send=1")), 401),
        (evolve(report, headers={}), 401),
        (evolve(report, headers={"x-twilio-signature": b"\xff"}), 401),
        (evolve(report, body=b"a=1&" * 10_000), 400),
        (sandbox.twilio.signed(HOOK, {}), 400),
        (sandbox.twilio.signed(HOOK, {"MessageSid": "S\0M", "MessageStatus": "failed"}), 200),
    ]:
        assert await tell(daemon, forged) == status
    assert await app.value("select count(*) from tocsin.suppressions") == 0


async def test_a_report_that_overtakes_the_reply_stands(app, sandbox, daemons):
    sandbox.twilio.inject(hang := Hang(accept_first=True))
    daemon = await daemons.start(HTTP)
    await text(app, "ana", number(1))
    [sent] = await sandbox.twilio.wait_for(1)
    assert await tell(daemon, sandbox.twilio.callback(sent, 30007)) == 200
    hang.release()
    await daemon.command("drain")

    assert await endings(app) == {"ana": ("failed", "filtered")}
    assert await app.column(OUTCOMES) == ["sent", "drop"]


async def test_a_report_settles_an_unknown_outcome(app, sandbox, daemons):
    sandbox.twilio.inject(LoseReply())
    daemon = await daemons.start(HTTP | {"sms": {"retry_base": 600, "retry_cap": 600}})
    await text(app, "ana", number(1))
    await app.until(f"select array({OUTCOMES})", equals=["retry"])
    await tell(daemon, sandbox.twilio.callback(sandbox.twilio.accepted[0], "sent"))
    assert await endings(app) == {"ana": ("sent", None)}  # So it is not repeated.

    await text(app, "ben", number(2))
    await app.until(f"select cardinality(array({OUTCOMES}))", equals=3)
    await app.execute("update tocsin.deliveries set due_at = now()")
    await app.delivered()
    _, first, second = sandbox.twilio.accepted
    for copy, status, expected in [
        (first, 30003, "failed"),
        (second, "sent", "sent"),
        (first, 30003, "sent"),
        (second, 30005, "failed"),
    ]:
        await tell(daemon, sandbox.twilio.callback(copy, status))
        assert (await endings(app))["ben"][0] == expected


async def test_stop_holds_until_start(app, sandbox, daemons):
    daemon = await daemons.start(HTTP)
    await app.call("set_user", "ana", {"phone": "+1 (415) 556-0001", "email": "ana@example.org"})
    stop = sandbox.twilio.reply(HOOK, number(1), " Stop\n")
    await tell(daemon, stop)
    await tell(daemon, sandbox.twilio.reply(HOOK, number(1), "When do we start?"))
    await text(app, "ana")
    assert await skips(app) == {"ana": "suppressed"}
    shown = (await daemon.command("explain", "--user", "ana")).stdout
    assert "has replied STOP" in shown
    assert "ana@example.org')" not in shown  # Restoring their mailbox would not help.

    await tell(daemon, sandbox.twilio.reply(HOOK, number(1), "start"))
    assert await tell(daemon, stop) == 200  # Twilio repeats the earlier call.
    await text(app, "ana")
    [sent] = await sandbox.twilio.wait_for(1)

    for word in "STOP", "START":
        await tell(daemon, sandbox.twilio.reply(HOOK, number(1), word))
    await tell(daemon, sandbox.twilio.callback(sent, 21610))  # The STOP caught it in the queue.
    assert await endings(app) == {"ana": ("failed", "stop")}
    assert await app.column("select reason from tocsin.suppressions") == []

    await tell(daemon, sandbox.twilio.reply(HOOK, number(1), "Arrêt", OptOutType="STOP"))
    await app.execute("update tocsin.heard_replies set at = '2000-01-01'")
    await app.until("select count(*) from tocsin.heard_replies", equals=0)
    assert await app.column("select reason from tocsin.suppressions") == ["stop"]


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"To": "4155550123"}, 21211),
        ({"From": "+14155550199"}, 21606),
        ({"Body": " "}, 21602),
        ({"Body": "😀" * 801}, 21617),
        ({"StatusCallback": "https://my_host.example.org/"}, 21609),
        ({"ValidityPeriod": "36001"}, 20001),
        ({"Text": "Hi"}, 20001),
    ],
)
async def test_the_stand_in_is_strict(sandbox, changes, code):
    twilio = sandbox.twilio
    url = f"{twilio.url}/2010-04-01/Accounts/{twilio.account_sid}/Messages.json"
    form = {"To": number(1), "From": twilio.number, "Body": "Hi"} | changes
    trust = ssl.create_default_context(cafile=sandbox.ca_file)
    async with httpx.AsyncClient(verify=trust, trust_env=False) as client:
        response = await client.post(url, data=form, auth=(twilio.account_sid, twilio.auth_token))
    assert (response.status_code, response.json()["code"]) == (400, code)


async def test_a_former_mexican_mobile_prefix_is_the_same_number(app, sandbox, daemons):
    daemon = await daemons.start(HTTP)
    await text(app, "ana", "+52 1 55 1234 5678")
    await app.delivered()
    assert [each.address for each in sandbox.twilio.accepted] == ["+525512345678"]

    assert await tell(daemon, sandbox.twilio.reply(HOOK, "+5215512345678", "STOP")) == 200
    await text(app, "bo", "+52 55 1234 5678")
    assert await skips(app) == {"bo": "suppressed"}
    await app.call("restore_address", "+52 1 55 1234 5678")
    assert await app.value("select count(*) from tocsin.suppressions") == 0
