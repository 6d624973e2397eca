import pytest
import trio

from actors.media.push.apns import CONNECTIONS
from commands.sandbox import Answer, Error, Hang
from storage.records import Priority, Verdict
from supervision.settings import SettingError
from tests.support.dispatchers import Clock, health, push_dispatcher, send, send_all, to_ios

SENT, RETRY, DROP, GONE, PAUSED, DEFERRED = (
    Verdict[name] for name in ("SENT", "RETRY", "DROP", "GONE", "PAUSED", "DEFERRED")
)
REASONS = {
    GONE: "BadDeviceToken DeviceTokenNotForTopic ExpiredToken Unregistered",
    DROP: "BadCollapseId BadExpirationDate BadMessageId BadPriority DuplicateHeaders Forbidden "
    "InvalidPushType MissingDeviceToken PayloadEmpty BadPath MethodNotAllowed PayloadTooLarge",
    PAUSED: "BadTopic MissingTopic TopicDisallowed InvalidProviderToken MissingProviderToken "
    "BadCertificate BadCertificateEnvironment BadEnvironmentKeyIdInToken",
    DEFERRED: "ExpiredProviderToken",
    RETRY: "IdleTimeout UnrelatedKeyIdInToken TooManyRequests Shutdown "
    "TooManyProviderTokenUpdates InternalServerError ServiceUnavailable",
}
VERDICTS = {reason: verdict for verdict, names in REASONS.items() for reason in names.split()}


def pushes(sandbox, count):
    return [to_ios(sandbox.apns.register()) for _ in range(count)]


async def test_each_device_is_reached_in_its_own_environment(sandbox):
    live = to_ios(sandbox.apns.register(), data={"thread": 42, "aps": "theirs"})
    debug = to_ios(sandbox.apns.register(environment="sandbox"), "sandbox", priority=Priority.BULK)
    async with (
        dispatcher := push_dispatcher(sandbox, ttl=600, clock=(clock := Clock()))
    ).connect():
        outcome = await send(dispatcher, live)
        await send(dispatcher, debug)
    first, second = sandbox.apns.accepted
    assert (first.environment, second.environment) == ("production", "sandbox")
    assert first.json == {
        "aps": {"alert": {"title": "Ada", "body": "Lunch?"}, "sound": "default"},
        "id": live.notification_id,
        "event_id": 9,
        "user_id": "bob",
        "type": "dm_message",
        "url": "/c/7",
        "thread": 42,
    }
    assert outcome.provider_id == first.id
    assert first.headers["apns-expiration"] == str(int(clock.now) + 600)
    assert first.headers["apns-collapse-id"] == f"tocsin-{live.notification_id}"
    assert [push.headers["apns-priority"] for push in (first, second)] == ["10", "5"]


async def test_base_url_alone_serves_both_environments(sandbox):
    async with (dispatcher := push_dispatcher(sandbox, apns={"sandbox_base_url": None})).connect():
        assert (await send(dispatcher, to_ios(sandbox.apns.register(), "sandbox"))).verdict is SENT


@pytest.mark.parametrize(("reason", "verdict"), VERDICTS.items())
async def test_what_each_reason_means(sandbox, reason, verdict):
    assert VERDICTS.keys() == sandbox.apns.errors.keys()
    sandbox.apns.inject(Error(reason))
    push = to_ios(sandbox.apns.register())
    await trio.sleep(0.002)  # A 410's timestamp is cut down to whole milliseconds.
    async with (dispatcher := push_dispatcher(sandbox)).connect():
        outcome = await send(dispatcher, push)
    assert outcome.verdict is verdict
    assert reason in outcome.reason if verdict is PAUSED else reason == outcome.reason
    assert any(each.advice for each in dispatcher.health) == (reason == "Forbidden")


@pytest.mark.parametrize(
    ("status", "verdict"), [(400, DROP), (403, RETRY), (404, RETRY), (410, GONE), (502, RETRY)]
)
async def test_an_unknown_reason_goes_by_the_status(sandbox, status, verdict):
    sandbox.apns.inject(Answer(status, {"reason": "Novel", "timestamp": None}))
    async with (dispatcher := push_dispatcher(sandbox)).connect():
        outcome = await send(dispatcher, to_ios(sandbox.apns.register()))
    assert (outcome.verdict, outcome.reason) == (verdict, f"http_{status}")


@pytest.mark.parametrize(("seconds", "verdict"), [(-1, DROP), (1, GONE)])
async def test_a_410_from_before_the_latest_registration_keeps_the_device(
    sandbox, seconds, verdict
):
    push = to_ios(token := sandbox.apns.register())
    sandbox.apns.unregister(token, at=push.target.registered_at.timestamp() + seconds)
    async with (dispatcher := push_dispatcher(sandbox)).connect():
        assert (await send(dispatcher, push)).verdict is verdict


async def test_the_token_is_renewed_inside_apples_window(sandbox):
    clock = Clock(offset=-55 * 60)
    async with (dispatcher := push_dispatcher(sandbox, clock=clock)).connect():
        for minutes, tokens in ((0, 1), (21, 1), (34, 2)):
            clock.now += minutes * 60
            assert {sent.verdict for sent in await send_all(dispatcher, pushes(sandbox, 3))} == {
                SENT
            }
            assert len(sandbox.apns.provider_tokens) == tokens


async def test_an_expired_token_is_renewed_once_and_then_the_clock_is_blamed(sandbox):
    batch = pushes(sandbox, 10)
    async with (dispatcher := push_dispatcher(sandbox)).connect():
        for expire, verdict in ((False, SENT), (True, DEFERRED), (False, SENT), (True, PAUSED)):
            if expire:
                sandbox.apns.expire_tokens()
            assert {sent.verdict for sent in await send_all(dispatcher, batch)} == {verdict}
    assert len(sandbox.apns.provider_tokens) == 2
    assert "clock" in health(dispatcher, "apns").reason


async def test_a_key_refused_in_one_environment_leaves_the_other_open(sandbox):
    debug = to_ios(sandbox.apns.register(environment="sandbox"), "sandbox")
    sandbox.apns.inject(Error("BadEnvironmentKeyIdInToken"), times=1)
    async with (dispatcher := push_dispatcher(sandbox, clock=(clock := Clock()))).connect():
        await send(dispatcher, debug)
        await send_all(dispatcher, pushes(sandbox, 1))
        assert dispatcher.allowance("ios", "ios:production") is None
        assert dispatcher.allowance("ios", "ios:sandbox") == 0
        assert health(dispatcher, "apns").reason.startswith("ios:sandbox: ")
        clock.now += 1
        assert dispatcher.allowance("ios", "ios:sandbox") == 1
        await send(dispatcher, debug)
    assert health(dispatcher, "apns").state == "ok"


async def test_a_burst_on_a_new_connection_arrives_whole_over_few_connections(sandbox):
    async with (dispatcher := push_dispatcher(sandbox)).connect():
        outcomes = await send_all(dispatcher, pushes(sandbox, 256))
        assert len(sandbox.apns.http2_connections) <= CONNECTIONS
    assert [outcome for outcome in outcomes if outcome.verdict is not SENT] == []
    assert sandbox.apns.accepted_count == 256


@pytest.mark.parametrize("upset", ["lower_limit", "go_away"])
async def test_a_lower_stream_limit_or_a_goaway_loses_nothing(sandbox, upset):
    apns = sandbox.apns

    async def send_some():
        outcomes = await send_all(dispatcher, pushes(sandbox, 30))
        assert [outcome for outcome in outcomes if outcome.verdict is not SENT] == []

    async with (dispatcher := push_dispatcher(sandbox)).connect(), trio.open_nursery() as nursery:
        await send_all(dispatcher, pushes(sandbox, 1))
        apns.inject(hang := Hang())
        nursery.start_soon(send_some)
        await hang.wait_for(30)
        apns.set_stream_limit(1) if upset == "lower_limit" else apns.go_away()
        nursery.start_soon(send_some)
        hang.release()
    assert len({push.address for push in apns.accepted}) == apns.accepted_count == 61


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("auth_key", "AuthKey_ABC.p8"),
        ("key_id", None),
        ("team_id", ""),
        ("topic", "org.example\r\nx: y"),
        ("base_url", "api.push.example"),
    ],
)
async def test_a_missing_or_unusable_setting_is_named(sandbox, key, value):
    with pytest.raises(SettingError, match=f"^apns.{key}: "):
        push_dispatcher(sandbox, apns={key: value})


@pytest.mark.parametrize(
    ("fault", "settings", "wait"),
    [
        (Error("InternalServerError"), {}, 900),
        (Error("ServiceUnavailable"), {"retry_base": 60}, 900),
        (Answer(502), {"retry_base": 1}, 90),
        (Error("Shutdown", {"retry-after": "30"}), {}, 30),
        (Error("TooManyRequests"), {}, 0),
    ],
)
async def test_a_server_error_waits_as_long_as_apple_asks(sandbox, fault, settings, wait):
    sandbox.apns.inject(fault)
    async with (dispatcher := push_dispatcher(sandbox, **settings)).connect():
        outcome = await send(dispatcher, *pushes(sandbox, 1))
    assert (outcome.verdict, outcome.retry_after) == (RETRY, wait)
