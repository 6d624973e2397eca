"""Expo through the daemon: its tokens, and the receipts that come later."""

import asyncpg
import pytest

from commands.sandbox import Error
from tests.support.api import Client
from tests.support.traffic import expire_rows
from tests.upgrade.release import HTTP, OPERATOR_KEY

SOON = {"push": {"max_attempts": 2, "expo": {"receipt_delay": 0.1}}}
ENDINGS = """select user_id, status, attempts, split_part(error, ':', 1)
    from tocsin.delivery_status where medium = 'expo'"""
INACTIVE = "select user_id, deactivated_reason from tocsin.device_status where not active"
NONE_AWAITED = """select not exists (
    select from tocsin.deliveries where receipt_due_at is not null or finished_at is null)"""
CATALOG = """
[kinds.code]
sensitive = true
in_app = [{ user = "user", title = "Your code is 123456" }]

[kinds.delayed]
in_app = [{ user = "user", title = "Later", delay = 0.1 }]

[kinds.counted]
in_app = [{ user = "user", title = "{{ batch.count }} new", batch = { window = 1 } }]

[kinds.mistake]
dedup_key = "mistake"
in_app = [{ user = "user", title = "Oops" }]
"""


async def install(app, sandbox, user, platform="expo", **errors):
    token = sandbox.expo.register(**errors)
    await app.call("register_device", user, {"platform": platform, "token": token})
    return token


async def endings(app):
    return {user: tuple(rest) for user, *rest in await app.tuples(ENDINGS)}


async def test_every_receipt_is_heeded_by_a_daemon_that_did_not_send(app, sandbox, daemons):
    table = {
        "DeviceNotRegistered": 1,
        "MessageTooBig": 1,
        "InvalidCredentials": 1,
        "MismatchSenderId": 1,
        "DeveloperError": 1,
        "MessageRateExceeded": 2,
        "ExpoError": 2,
        "ProviderError": 2,
    }
    tokens = {error: await install(app, sandbox, error, receipt_error=error) for error in table}
    await install(app, sandbox, "fine", "android")
    back = await install(app, sandbox, "back", "ios", receipt_error="DeviceNotRegistered")
    first = await daemons.start()
    event = await app.send("notify", {"users": [*table, "fine", "back"], "title": "Hello"})
    await app.delivered()
    await first.kill()
    assert set((await endings(app)).values()) == {("sent", 1, None)}
    assert (sandbox.expo.request_count, sandbox.fcm.request_count) == (1, 0)

    await app.call("register_device", "back", {"platform": "expo", "token": back})
    await app.execute("update tocsin.deliveries set receipt_due_at = now()")
    sandbox.expo.most_receipts = 4
    sandbox.expo.inject(Error("INTERNAL_SERVER_ERROR"), times=1)
    daemon = await daemons.start(SOON | {"http": HTTP})
    await app.until(NONE_AWAITED)

    assert await endings(app) == {
        "fine": ("sent", 1, None),
        "back": ("failed", 1, "DeviceNotRegistered"),
        **{error: ("failed", attempts, error) for error, attempts in table.items()},
    }
    assert await app.tuples(INACTIVE) == [("DeviceNotRegistered", "DeviceNotRegistered")]
    assert "eas credentials" in (await daemon.status())["providers"]["expo"]["warning"]
    explained = (await daemon.command("explain", event["id"], "--user", "MessageTooBig")).stdout
    assert "Expo push" in explained
    assert "MessageTooBig: " in explained
    assert "PushToken" not in explained + str(daemon.logs)
    async with Client(daemon.url) as api:
        headers = {"Authorization": f"Bearer {OPERATOR_KEY}"}
        metrics = (await api.request("GET", "/metrics", headers=headers)).text
    assert 'tocsin_delivery_receipts_total{medium="expo",outcome="gone"} 2.0' in metrics

    sandbox.expo.installations[tokens["InvalidCredentials"]].receipt_error = None
    await daemon.command("retry", "--medium", "expo", "--reason", "InvalidCredentials")
    await sandbox.expo.wait_for(lambda push: push.address == tokens["InvalidCredentials"])


async def test_a_repeat_sends_nothing_that_has_been_erased_since(app, sandbox, daemons):
    kinds = {kind: kind for kind in ("code", "delayed", "counted", "mistake")} | {"gone": "notify"}
    sandbox.expo.has_receipts_ready = False
    for user in kinds:
        await install(app, sandbox, user, receipt_error="MessageRateExceeded")
    await daemons.start(SOON, catalog=CATALOG)
    for user, kind in kinds.items():
        await app.send(kind, {"user": user, "title": "Hello"})
    await sandbox.expo.wait_for_refusals(len(kinds))
    await app.delivered()
    await app.call("retract", "mistake")
    await app.call("delete_user", "gone")
    await expire_rows(app)
    await app.until("select count(*) from tocsin.contents where title like '%123456'", equals=0)

    for installation in sandbox.expo.installations.values():
        installation.receipt_error = None
    sandbox.expo.has_receipts_ready = True
    await app.until(NONE_AWAITED)
    assert sorted(each.json["title"] for each in sandbox.expo.accepted) == ["1 new", "Later"]
    assert (await endings(app))["code"] == ("cancelled", 1, "erased")


async def test_more_receipts_than_fit_a_reply_and_one_that_never_comes(app, sandbox, daemons):
    users = [f"u{number}" for number in range(4)]
    devices = [
        {"platform": "expo", "token": sandbox.expo.register(receipt_error="DeviceNotRegistered")}
        for _ in range(400)
    ]
    await app.execute(
        """select tocsin.register_device('u' || number % 4, device)
        from jsonb_array_elements($1) with ordinality as given (device, number)""",
        devices,
    )
    await daemons.start({"push": {"expo": {"receipt_delay": 3600}}})
    await app.send("notify", {"users": users, "title": "Hello"})
    await app.delivered()
    lost, _ = sandbox.expo.receipts.popitem()
    await app.execute(
        "update tocsin.deliveries set finished_at = now() - interval '25h' where provider_id = $1",
        lost,
    )
    await app.execute("update tocsin.deliveries set receipt_due_at = now()")
    await daemons.start(SOON)
    await app.until(NONE_AWAITED)
    assert len(await app.tuples(INACTIVE)) == 399
    assert await app.column("select provider_id from tocsin.deliveries where status = 'sent'") == [
        lost
    ]


async def test_an_expo_token_is_expos_whatever_its_platform(app):
    for platform, token in [
        ("android", "ExponentPushToken[aB-1]"),
        ("ios", " ExpoPushToken[aB-2]\n"),
        ("Expo", "ExponentPushToken[aB-3]"),
    ]:
        device = {"platform": platform, "token": token, "environment": "sandbox"}
        await app.call("register_device", "ana", device)
        stored = "select platform, address, environment from tocsin.device_status"
        assert await app.tuples(stored) == [("expo", token.strip(), None)]
        await app.call("remove_device", "ana", token)
    with pytest.raises(asyncpg.PostgresError, match="getExpoPushTokenAsync"):
        await app.call("register_device", "ana", {"platform": "expo", "token": "ab" * 32})
