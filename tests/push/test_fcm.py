import json

import pytest
import trio

from commands.sandbox import Answer, Error, Hang, Reset, html_page
from storage.records import Priority, Verdict
from supervision.settings import SettingError
from tests.support.dispatchers import (
    Clock,
    health,
    push_dispatcher,
    send,
    send_all,
    to_android,
    to_browser,
)

SENT, RETRY, DROP, GONE, PAUSED, DEFERRED = (
    Verdict[name] for name in ("SENT", "RETRY", "DROP", "GONE", "PAUSED", "DEFERRED")
)
FCM_ERROR = "type.googleapis.com/google.firebase.fcm.v1.FcmError"


def coded(status, code, kind=FCM_ERROR):
    return Answer(status, {"error": {"details": [7, {"@type": kind, "errorCode": code}]}})


async def send_together(dispatcher, sandbox, batches=8):
    verdicts = []

    async def send_batch():
        batch = [to_android(sandbox.fcm.register()) for _ in range(3)]
        verdicts.extend(outcome.verdict for outcome in await send_all(dispatcher, batch))

    async with trio.open_nursery() as nursery:
        for _ in range(batches):
            nursery.start_soon(send_batch)
    return set(verdicts)


async def test_data_goes_as_strings_without_reserved_keys(sandbox):
    data = {"n": 4, "ok": True, "tags": ["é"], "from": "a", "google.x": "b", "gcm_y": "c"}
    push = to_android(sandbox.fcm.register(), data=data, url=None, priority=Priority.BULK)
    async with (dispatcher := push_dispatcher(sandbox, ttl=600)).connect():
        outcome = await send(dispatcher, push)
    [arrival] = sandbox.fcm.accepted
    assert arrival.id.endswith(f"/messages/{outcome.provider_id}")
    assert arrival.message == {
        "token": push.target.address,
        "notification": {"title": "Ada", "body": "Lunch?"},
        "data": {
            "id": str(push.notification_id),
            "event_id": "9",
            "user_id": "bob",
            "type": "dm_message",
            "n": "4",
            "ok": "true",
            "tags": '["é"]',
        },
        "android": {
            "priority": "normal",
            "ttl": "600s",
            "notification": {"tag": f"tocsin-{push.notification_id}"},
        },
    }


@pytest.mark.parametrize(
    ("answer", "verdict", "reason", "wait"),
    [
        (Error("UNREGISTERED"), GONE, "UNREGISTERED", 0),
        (Error("SENDER_ID_MISMATCH"), GONE, "SENDER_ID_MISMATCH", 0),
        (Error("INVALID_ARGUMENT"), DROP, "INVALID_ARGUMENT", 0),
        (Error("THIRD_PARTY_AUTH_ERROR"), DROP, "THIRD_PARTY_AUTH_ERROR", 0),
        (coded(401, "APNS_AUTH_ERROR"), DROP, "APNS_AUTH_ERROR", 0),
        (Error("QUOTA_EXCEEDED"), RETRY, "QUOTA_EXCEEDED", 60),
        (Error("QUOTA_EXCEEDED", {"retry-after": "2"}), RETRY, "QUOTA_EXCEEDED", 2),
        (Error("UNAVAILABLE"), RETRY, "UNAVAILABLE", 10),
        (Error("INTERNAL"), RETRY, "INTERNAL", 10),
        (Error("UNSPECIFIED_ERROR"), RETRY, "http_500", 10),
        (Error("UNAUTHENTICATED"), DEFERRED, "token_refused", 0),
        (Error("NOT_FOUND"), RETRY, "http_404", 10),
        (Error("PERMISSION_DENIED"), PAUSED, "FCM denies permission", 0),
        (Answer(400), DROP, "http_400", 0),
        (coded(500, "UNREGISTERED"), GONE, "UNREGISTERED", 0),
        (coded(400, "UNAVAILABLE"), RETRY, "UNAVAILABLE", 10),
        (coded(404, "UNREGISTERED", "another.Type"), RETRY, "http_404", 10),
        (coded(503, ["UNREGISTERED"]), RETRY, "http_503", 10),
        (Answer(500, {"error": "text"}), RETRY, "http_500", 10),
    ],
    ids=str,
)
async def test_what_each_answer_means(sandbox, answer, verdict, reason, wait):
    sandbox.fcm.inject(answer)
    async with (dispatcher := push_dispatcher(sandbox)).connect():
        outcome = await send(dispatcher, to_android(sandbox.fcm.register()))
    assert (outcome.verdict, outcome.retry_after) == (verdict, wait)
    assert outcome.reason.partition(" (")[0] == reason
    assert any(each.advice for each in dispatcher.health) == reason.endswith("AUTH_ERROR")


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (Error("invalid_grant"), PAUSED),
        (Error("invalid_scope"), PAUSED),
        (Error("invalid_client"), PAUSED),
        (Error("disabled_client"), PAUSED),
        (Answer(401, {"error": "deleted_client"}), PAUSED),
        (Answer(401, {"error": "unauthorized_client"}), PAUSED),
        (Error("internal_failure"), RETRY),
        (Error("temporarily_unavailable"), RETRY),
        (Answer(400, {"error": "server_error"}), RETRY),
        *[(Answer(status), RETRY) for status in (408, 429, 504)],
        (html_page(200), RETRY),
        (Answer(200, {"access_token": "a\r\nX: b"}), RETRY),
        (Reset(), RETRY),
    ],
    ids=str,
)
async def test_one_failed_exchange_answers_for_everyone_who_waited(sandbox, answer, verdict):
    sandbox.fcm.oauth.inject(answer)
    async with (dispatcher := push_dispatcher(sandbox)).connect():
        assert await send_together(dispatcher, sandbox) == {verdict}
    assert (sandbox.fcm.oauth.request_count, sandbox.fcm.request_count) == (1, 0)


async def test_one_token_serves_all_and_is_renewed_before_it_expires(sandbox):
    sandbox.fcm.oauth.expires_in, clock = 200, Clock()
    async with (dispatcher := push_dispatcher(sandbox, clock=clock)).connect():
        for seconds, exchanges in ((0, 1), (90, 1), (20, 2)):
            clock.now += seconds
            assert await send_together(dispatcher, sandbox) == {SENT}
            assert sandbox.fcm.exchanges == exchanges
        # A renewal that fails early leaves the old token in use.
        sandbox.fcm.oauth.inject(Error("internal_failure"))
        clock.now += 110
        assert await send_together(dispatcher, sandbox) == {SENT}


async def test_a_refused_token_is_renewed_once_for_all(sandbox):
    async with (dispatcher := push_dispatcher(sandbox)).connect():
        await send_together(dispatcher, sandbox)
        for exchanges in (2, 3):
            sandbox.fcm.expire_tokens()
            assert await send_together(dispatcher, sandbox) - {SENT} == {DEFERRED}
            assert await send_together(dispatcher, sandbox) == {SENT}
            assert sandbox.fcm.exchanges == exchanges


@pytest.mark.parametrize("cause", ["key revoked", "new token refused"])
async def test_refused_credentials_pause_fcm_alone_until_a_probe_passes(sandbox, cause):
    push, clock = to_android(sandbox.fcm.register()), Clock()
    async with (dispatcher := push_dispatcher(sandbox, clock=clock)).connect():
        await send(dispatcher, push)
        if cause == "key revoked":
            sandbox.fcm.revoke_key()
        else:
            sandbox.fcm.inject(Error("UNAUTHENTICATED"))
        assert [(await send(dispatcher, push)).verdict for _ in range(2)] == [DEFERRED, PAUSED]
        assert [provider.state for provider in dispatcher.health] == ["ok", "paused", "ok", "ok"]
        assert "push.fcm.service_account" in health(dispatcher, "fcm").reason
        assert dispatcher.allowance("android", "android") == 0

        sandbox.fcm.restore_key()
        sandbox.clear_faults()
        clock.now += 1
        assert dispatcher.allowance("android", "android") == 1
        assert (await send(dispatcher, push)).verdict is SENT
        assert dispatcher.allowance("android", "android") is None


async def test_a_slow_exchange_holds_up_no_other_provider(sandbox):
    sandbox.fcm.oauth.inject(hang := Hang())
    batch = [to_android(sandbox.fcm.register()), to_browser(sandbox.web_push.subscribe())]
    async with (dispatcher := push_dispatcher(sandbox)).connect(), trio.open_nursery() as nursery:
        nursery.start_soon(send_all, dispatcher, batch)
        await sandbox.web_push.wait_for(1)
        await hang.wait_for(1)
        hang.release()
    assert sandbox.fcm.accepted_count == 1


async def test_an_account_is_read_as_shells_and_editors_leave_it(sandbox):
    text = json.dumps(sandbox.fcm.service_account, indent=2)
    for saved in ("\ufeff" + text.replace("\n", "\r\n"), text.replace("\\n", "\n"), f"'{text}'"):
        dispatcher = push_dispatcher(sandbox, fcm={"service_account": saved})
        assert all(finding.ok for finding in await dispatcher.check_credentials())
    assert sandbox.fcm.exchanges == 3


async def test_an_unusable_account_is_refused_with_its_cause(sandbox):
    account = sandbox.fcm.service_account
    for text, cause in {
        "/etc/tocsin/fcm.json": "service_account_file",
        '{"project_info": {}}': "google-services.json",
        json.dumps(account | {"client_email": None}): "no client_email",
        json.dumps(account | {"private_key": "x"}): "not a private key",
        json.dumps(account | {"private_key": sandbox.apns.auth_key}): "not RSA",
    }.items():
        with pytest.raises(SettingError, match=f"^fcm.service_account: .*{cause}"):
            push_dispatcher(sandbox, fcm={"service_account": text})
