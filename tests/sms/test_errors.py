"""Each of Twilio's documented errors, and sends whose outcome is unknown."""

import pytest

from commands.sandbox import Answer, Error, Hang, LoseReply, html_page, redirect
from tests.sms.support import HTTP, endings, number, skips, tell, text

SUPPRESSED = "select count(*) from tocsin.suppressions"
# What Twilio answers once, how the text ends, and the outcome of each attempt.
REPLIES = {
    "21610": (Error("21610"), "stop", ["gone"]),
    "21211": (Error("21211"), "invalid_number", ["gone"]),
    "21614": (Error("21614"), "not_mobile", ["gone"]),
    "21635": (Error("21635"), "landline", ["gone"]),
    "21408": (Error("21408"), "country_not_enabled", ["drop"]),
    "21608": (Error("21608"), "trial_account", ["drop"]),
    "21612": (Error("21612"), "no_route", ["drop"]),
    "21602": (Error("21602"), "empty_text", ["drop"]),
    "21617": (Error("21617"), "too_long", ["drop"]),
    "new code": (Answer(400, {"code": 29999, "message": "a\0b"}), "http_400", ["drop"]),
    "empty 400": (Answer(400), "http_400", ["drop"]),
    "empty 201": (Answer(201), None, ["sent"]),
    "21703": (Error("21703"), "no_route", ["drop"]),
    "20429": (Error("20429"), None, ["retry", "sent"]),
    "empty 429": (Answer(429), None, ["retry", "sent"]),
    "20500": (Error("20500"), None, ["retry", "sent"]),
    "html 502": (html_page(502), None, ["retry", "sent"]),
    "html 200": (html_page(200), None, ["retry", "sent"]),
}
PAUSING_CODES = "20003 20404 21212 21606 21659 21660 21661 21701 21704 21609 30002 63038"
PAUSES = {code: Error(code) for code in PAUSING_CODES.split()}
PAUSES |= {"html 401": html_page(401), "redirect": redirect("/elsewhere")}
CALLBACKS = {
    30001: ("queue_full", "drop"),
    30003: ("unreachable", "drop"),
    30005: ("unknown_number", "drop"),
    30008: ("undelivered", "drop"),
    30036: ("expired_in_queue", "drop"),
    30006: ("landline_or_unreachable_carrier", "drop"),
    30007: ("filtered", "drop"),
    30450: ("suspected_pumping", "drop"),
    30032: ("toll_free_not_verified", "drop"),
    30034: ("sender_not_registered", "drop"),
    21610: ("stop", "gone"),
    21606: ("bad_sender", "drop"),
    39999: ("undelivered", "drop"),
}


async def text_all(app, users):
    for index, user in enumerate(users):
        await app.call("set_user", str(user), {"phone": number(index)})
    await app.send("notify", {"users": list(users), "title": "Hi", "sms": True})
    await app.delivered()


async def attempts(app):
    return dict(
        await app.tuples(
            "select user_id, array_agg(outcome order by at) from tocsin.delivery_attempts"
            " join tocsin.delivery_status on id = delivery_id group by 1"
        )
    )


async def test_every_error_in_a_reply(app, sandbox, daemons):
    daemon = await daemons.start()
    for index, (fault, _, _) in enumerate(REPLIES.values()):
        sandbox.twilio.inject(fault, times=1, address=number(index))
    await text_all(app, REPLIES)

    assert await endings(app) == {
        name: ("failed" if reason else "sent", reason) for name, (_, reason, _) in REPLIES.items()
    }
    assert await attempts(app) == {name: outcomes for name, (_, _, outcomes) in REPLIES.items()}
    assert not daemon.logged("provider paused")
    assert "Geo permissions" in (await daemon.status())["providers"]["twilio"]["warning"]
    assert sandbox.twilio.auth_token not in str(daemon.logs)
    assert "+1415" not in str(daemon.logs)

    assert await app.value(SUPPRESSED) == 4
    assert "Revived 3" in (await daemon.command("revive", "--medium", "sms")).stdout
    await app.send("notify", {"users": ["21610", "21211", "21614"], "title": "Hi", "sms": True})
    assert await skips(app) == {"21610": "suppressed"}
    await app.call("restore_address", "+1 (415) 556-0000")
    assert await app.value(SUPPRESSED) == 0


async def test_every_error_that_pauses(app, sandbox, daemons):
    daemon = await daemons.start()
    # One at a time, since each refused probe doubles the wait for the next.
    for index, (name, fault) in enumerate(PAUSES.items()):
        sandbox.twilio.inject(fault, times=1)
        await text(app, name, number(index))
        await app.delivered()

    assert await endings(app) == dict.fromkeys(PAUSES, ("sent", None))
    assert await attempts(app) == {name: ["paused", "sent"] for name in PAUSES}
    assert len(daemon.logged("provider paused", provider="twilio")) == len(PAUSES)
    assert sandbox.twilio.auth_token not in str(daemon.logs)
    assert "+1415" not in str(daemon.logs)


async def test_a_number_that_the_sender_cannot_reach_does_not_keep_sms_paused(
    app, sandbox, daemons
):
    daemon = await daemons.start()
    sandbox.twilio.inject(Error("21606"), address=number(1))
    await text(app, "abroad", number(1))
    await daemon.wait_for_log("provider paused", provider="twilio")
    await text(app, "ana", number(2))
    await app.delivered()

    assert await endings(app) == {"abroad": ("failed", "no_route"), "ana": ("sent", None)}
    report = (await daemon.status())["providers"]["twilio"]
    assert (report["state"], "can reach that country" in report["warning"]) == ("ok", True)


async def test_every_error_in_a_callback(app, sandbox, daemons):
    daemon = await daemons.start(HTTP)
    await text_all(app, CALLBACKS)
    sent = {each.address: each for each in sandbox.twilio.accepted}
    for index, code in enumerate(CALLBACKS):
        assert await tell(daemon, sandbox.twilio.callback(sent[number(index)], code)) == 200

    expected = {str(code): ending for code, ending in CALLBACKS.items()}
    assert await endings(app) == {code: ("failed", why) for code, (why, _) in expected.items()}
    assert await attempts(app) == {code: ["sent", how] for code, (_, how) in expected.items()}
    assert await app.column("select reason from tocsin.suppressions") == ["stop"]
    assert "10DLC" in (await daemon.status())["providers"]["twilio"]["warning"]
    assert "twilio refuses some sends" in (await daemon.command("status", check=False)).stdout


async def test_texts_wait_out_the_daily_limit_and_spend_no_attempt(app, sandbox, daemons):
    sandbox.twilio.quota = 1
    daemon = await daemons.start({"sms": {"max_attempts": 1}})
    for index, user in enumerate(["ana", "ben"]):
        await text(app, user, number(index))
    await daemon.wait_for_log("provider paused", provider="twilio", reason="daily_limit")
    assert "limit" in (await daemon.status())["providers"]["twilio"]["check"]
    sandbox.twilio.quota = None
    await app.delivered()

    assert await endings(app) == {"ana": ("sent", None), "ben": ("sent", None)}


@pytest.mark.parametrize(("code", "reason"), [(30002, "account_suspended"), (63038, "daily_limit")])
async def test_a_text_that_the_account_could_not_send_goes_again(
    app, sandbox, daemons, code, reason
):
    daemon = await daemons.start(HTTP | {"sms": {"max_attempts": 1}})
    await text_all(app, ["ana"])
    reports = []
    for _ in range(3):  # More than its attempts, and than the repeats of an unknown outcome.
        reports.append(sandbox.twilio.callback(sandbox.twilio.accepted[-1], code))
        assert await tell(daemon, reports[-1]) == 200
        await app.execute("update tocsin.deliveries set due_at = now()")
        await app.delivered()
    for report in reports:
        assert await tell(daemon, report) == 200

    assert await endings(app) == {"ana": ("sent", None)}
    assert await attempts(app) == {"ana": ["sent", "paused"] * 3 + ["sent"]}
    assert await app.value("select attempts from tocsin.delivery_status") == 1
    assert len(daemon.logged("provider paused", provider="twilio", reason=reason)) == 3


async def test_a_send_of_unknown_outcome_is_repeated_once(app, sandbox, daemons):
    await daemons.start()
    sandbox.twilio.offer_only_http1()  # On which libcurl would repeat a request by itself.
    faults = {"warm": None, "lost": LoseReply(), "500": Error("20500")}
    for index, (user, fault) in enumerate(faults.items()):
        if fault:
            sandbox.twilio.inject(fault, address=number(index))
        await text(app, user, number(index))
        await app.delivered()

    unknown = ("failed", "outcome_unknown")
    assert await endings(app) == {"warm": ("sent", None), "lost": unknown, "500": unknown}
    assert [each.addresses[0] for each in sandbox.twilio.requests] == [
        number(index) for index in (0, 1, 1, 2, 2)
    ]


async def test_crashes_count_as_copies(app, sandbox, daemons):
    sandbox.twilio.inject(Hang(accept_first=True))
    await app.call("set_user", "ana", {"phone": number(1)})
    await app.call("enqueue", "notify", {"user": "ana", "title": "Hi", "sms": True})
    for copies in 1, 2:
        daemon = await daemons.start()
        await sandbox.twilio.wait_for(copies)
        await daemon.kill()
        await app.execute("update tocsin.deliveries set touched_at = now() - interval '1 day'")
    await daemons.start()
    await app.delivered()

    assert await endings(app) == {"ana": ("failed", "outcome_unknown")}
    assert sandbox.twilio.request_count == 2


async def test_doctor_and_status_name_wrong_credentials(app, sandbox, daemons):
    daemon = await daemons.start({"sms": {"twilio": {"auth_token": "wrong"}}})
    assert "bad_credentials: 20003" in (await daemon.command("doctor", check=False)).stdout
    await text(app, "ana", number(1))
    await daemon.wait_for_log("provider paused", provider="twilio")
    report = (await daemon.status())["providers"]["twilio"]
    assert report["check"] == "sms.twilio.account_sid and auth_token"
    await app.call("delete_user", "ana")
    await app.delivered()

    sandbox.twilio.auth_token = "wrong"
    shown = (await daemon.command("doctor")).stdout
    assert "auth token are accepted" in shown
    assert "START go unheard" in shown
    assert sandbox.twilio.accepted == []
