"""The claim-send-record pipeline, through the real daemon."""

import json

from commands.sandbox import Answer, Error, Hang
from tests.support.traffic import crowd, message, skipped, subscribe

STATUSES = "select medium, status, attempts from tocsin.delivery_status order by medium, id"
HELLO = {"user": "bo", "title": "Hello"}


async def android(app, sandbox, user_id="bo"):
    token = sandbox.fcm.register()
    await app.call("register_device", user_id, {"platform": "android", "token": token})
    return token


async def webhook(app, sandbox, webhook_id, **fields):
    endpoint = sandbox.webhooks.endpoint()
    await app.call(
        "set_webhook", webhook_id, {"url": endpoint.url, "secret": endpoint.secret} | fields
    )
    return endpoint


async def test_each_active_device_gets_one_push(app, sandbox, daemons):
    await subscribe(app, sandbox, "bo")
    await android(app, sandbox)
    for environment in "production", "sandbox":
        token = sandbox.apns.register(environment=environment)
        await app.call(
            "register_device", "bo", {"platform": "ios", "token": token, "environment": environment}
        )
    await daemons.start()

    await app.send("notify", HELLO)
    await app.delivered()

    assert [len(each.accepted) for each in (sandbox.web_push, sandbox.fcm, sandbox.apns)] == [
        1,
        1,
        2,
    ]
    assert await app.value("select count(*) from tocsin.delivery_attempts") == 0


async def test_a_failed_push_is_retried_with_the_same_tag_and_not_before_retry_after(
    app, sandbox, daemons
):
    await subscribe(app, sandbox, "bo")
    sandbox.web_push.inject(Answer(503, body=b"busy\0now"), times=1)
    sandbox.web_push.inject(Answer(429, headers={"retry-after": "1"}), times=1)
    await daemons.start()

    await app.send("notify", HELLO)
    await app.delivered()

    assert await app.tuples(STATUSES) == [("web", "sent", 3)]
    assert await app.column("select outcome from tocsin.delivery_attempts") == ["retry"] * 2
    assert await app.value(
        """select d.sent_at >= a.at + interval '0.99 seconds'
        from tocsin.delivery_status d, tocsin.delivery_attempts a where a.error like '%429%'"""
    )


async def test_a_push_fails_after_its_attempts_and_a_bad_one_at_once(app, sandbox, daemons):
    for status in 500, 413:
        subscription = await subscribe(app, sandbox, "bo")
        sandbox.web_push.inject(Answer(status), address=subscription.endpoint)
    await daemons.start({"push": {"max_attempts": 3}})

    await app.send("notify", HELLO)
    await app.delivered()

    assert sorted(await app.tuples(STATUSES)) == [("web", "failed", 1), ("web", "failed", 3)]
    assert await app.column("select active from tocsin.device_status") == [True, True]


async def test_a_dead_subscription_is_deactivated_until_it_registers_again(app, sandbox, daemons):
    subscription = await subscribe(app, sandbox, "bo")
    sandbox.web_push.inject(Answer(410), times=1)
    await daemons.start()
    device = "select active, deactivated_reason from tocsin.device_status"

    await app.send("notify", HELLO)
    await app.delivered()
    assert await app.tuples(device) == [(False, "http_410")]
    await app.send("notify", HELLO)
    assert await app.tuples(STATUSES) == [("web", "failed", 1)]

    await app.call("register_device", "bo", subscription.to_json())
    await app.send("notify", HELLO)
    await sandbox.web_push.wait_for(1)


async def test_a_verdict_on_an_earlier_registration_does_not_deactivate(app, sandbox, daemons):
    subscription = await subscribe(app, sandbox, "bo")
    sandbox.web_push.inject(hang := Hang(), times=1)
    await daemons.start()
    await app.send("notify", HELLO)
    await hang.wait_for(1)

    await app.call("register_device", "bo", subscription.to_json())
    sandbox.web_push.unsubscribe(subscription.endpoint)
    hang.release()
    await app.delivered()

    assert "410" in await app.value("select error from tocsin.delivery_status")
    assert await app.value("select active from tocsin.device_status")


async def test_removing_or_reassigning_a_device_cancels_its_unsent_pushes(app, sandbox, daemons):
    removed, reassigned = [await subscribe(app, sandbox, "bo") for _ in range(2)]
    sandbox.web_push.inject(Answer(503, headers={"retry-after": "3600"}), times=2)
    await daemons.start()
    await app.send("notify", HELLO)
    await app.until("select count(*) from tocsin.delivery_attempts", equals=2)

    await app.call("remove_device", "bo", removed.endpoint)
    await app.call("register_device", "cy", reassigned.to_json())

    assert await app.tuples(STATUSES) == [("web", "cancelled", 1)] * 2
    await app.execute("update tocsin.deliveries set due_at = now()")
    await app.delivered()
    assert await app.tuples(STATUSES) == [("web", "cancelled", 1)] * 2
    assert len(sandbox.web_push.requests) == 2


async def test_without_credentials_there_is_one_warning_and_the_inbox_fills(app, sandbox, daemons):
    await subscribe(app, sandbox, "bo")
    await subscribe(app, sandbox, "cy")
    await android(app, sandbox, "cy")
    await app.call("set_user", "di", {"email": "di@example.org"})
    daemon = await daemons.start({"push": {"web": None}, "email": None})

    summary = await app.send("notify", {"users": ["bo", "cy"], "title": "Hi"})
    mailed = await app.send("notify", {"user": "di", "title": "Hi", "email": True})
    await app.delivered()

    assert summary["in_app"]["inserted"] == 2
    assert await skipped(app, summary) == dict.fromkeys(["bo", "cy"], "provider_unconfigured")
    assert await skipped(app, mailed) == {"di": "provider_unconfigured"}
    assert await app.tuples(STATUSES) == [("android", "sent", 1)]
    assert len(daemon.logged("provider not configured", provider="web")) == 1
    assert (await daemon.status())["providers"]["web"]["state"] == "unconfigured"


async def test_private_addresses_are_refused_unless_allowed(app, sandbox, daemons):
    await subscribe(app, sandbox, "bo")
    await webhook(app, sandbox, "hook")
    await android(app, sandbox)
    await daemons.start({"outbound": {"allow_networks": None}})

    await app.send("notify", HELLO)
    await app.delivered()

    assert await app.tuples(
        "select medium, status, error ~ 'allow_networks' from tocsin.delivery_status order by 1"
    ) == [("android", "sent", None), ("web", "failed", True), ("webhook", "failed", True)]
    assert not sandbox.web_push.requests
    assert not sandbox.webhooks.requests


async def test_rejected_credentials_pause_one_provider_and_spend_no_attempts(app, sandbox, daemons):
    await subscribe(app, sandbox, "bo")
    await android(app, sandbox)
    sandbox.fcm.oauth.inject(Error("invalid_grant"))
    daemon = await daemons.start({"push": {"max_attempts": 1}})

    for _ in range(3):
        await app.send("notify", HELLO)
    await sandbox.web_push.wait_for(3)
    await daemon.wait_for_log("provider paused", provider="fcm")
    providers = (await daemon.status())["providers"]
    assert (providers["fcm"]["state"], providers["web"]["state"]) == ("paused", "ok")
    assert "invalid_grant" in providers["fcm"]["reason"]

    sandbox.fcm.oauth.clear_faults()
    await app.delivered()
    assert await app.tuples(STATUSES) == [("android", "sent", 1)] * 3 + [("web", "sent", 1)] * 3
    assert (await daemon.status())["providers"]["fcm"]["state"] == "ok"


async def test_status_warns_when_most_sends_find_a_dead_token(app, sandbox, daemons):
    for _ in range(12):
        await android(app, sandbox)
    sandbox.fcm.inject(Error("SENDER_ID_MISMATCH"))
    daemon = await daemons.start()

    await app.send("notify", HELLO)
    await app.delivered()

    assert "tocsin revive" in (await daemon.command("status")).stdout


async def test_a_direct_push_passes_a_broadcast_that_is_stuck(app, sandbox, daemons):
    await crowd(app, 60)
    for user_id in await app.column("select user_id from tocsin.members"):
        await subscribe(app, sandbox, user_id)
    direct = await subscribe(app, sandbox, "bo")
    hang = Hang()
    sandbox.web_push.inject(lambda request: None if direct.endpoint in request.addresses else hang)
    await daemons.start({"push": {"concurrency": 32}, "fanout": {"page_size": 20}})
    await app.send("channel_message", message())
    await hang.wait_for(10)

    await app.send("notify", HELLO)

    [push] = await sandbox.web_push.wait_for(1)
    assert push.address == direct.endpoint
    assert len(sandbox.web_push.requests) <= 16  # Half of the slots, for one host.


async def test_webhooks_get_their_own_events_once_whatever_the_members_want(app, sandbox, daemons):
    await app.channel("general", ["ana", "bo"])
    await app.channel("other", ["ana"])
    await app.call("set_member", "general", "bo", {"level": "none"})
    chat = await webhook(app, sandbox, "chat", channel="general")
    reactions = await webhook(app, sandbox, "reactions", channel="general", kinds=["reaction"])
    domain = await webhook(app, sandbox, "domain")
    await daemons.start()
    reaction = {"message_id": "m1", "sender": "bo", "reaction": "🎉"}

    for _ in range(2):
        await app.send("channel_message", message())
    await app.send("reaction", reaction)
    await app.send("notify", HELLO)
    elsewhere = await app.send("channel_message", message(message_id="m2", channel="other"))
    await app.delivered()

    calls = [
        (call.address, call.json["type"], call.json["data"]) for call in sandbox.webhooks.accepted
    ]
    assert sorted(calls, key=str) == sorted(
        [
            (chat.url, "channel_message", message()),
            (chat.url, "reaction", reaction),
            (reactions.url, "reaction", reaction),
            (domain.url, "notify", HELLO),
        ],
        key=lambda call: str((*call[:2], json.loads(json.dumps(call[2])))),
    )
    assert not await app.rows("select from tocsin.contents where event_id = $1", elsewhere["id"])


async def test_a_webhook_retry_repeats_its_id_and_body_even_after_an_edit(app, sandbox, daemons):
    await app.channel("general", ["ana"])
    await webhook(app, sandbox, "hook", channel="general", kinds=["channel_message"])
    sandbox.webhooks.inject(Answer(500, headers={"retry-after": "3600"}), times=1)
    await daemons.start()
    await app.send("channel_message", message())
    await app.until("select count(*) from tocsin.delivery_attempts", equals=1)

    await app.send("message_edited", {"message_id": "m1", "text": "changed"})
    await app.execute("update tocsin.deliveries set due_at = now()")
    await app.delivered()

    first, second = sandbox.webhooks.requests
    assert (first.headers["webhook-id"], first.body) == (second.headers["webhook-id"], second.body)
    assert await app.column("select outcome from tocsin.delivery_attempts order by at") == [
        "retry",
        "sent",
    ]


async def test_410_disables_a_webhook_until_it_is_set_again(app, sandbox, daemons):
    await webhook(app, sandbox, "hook")
    sandbox.webhooks.inject(Answer(410), times=1)
    await daemons.start()

    await app.send("notify", HELLO)
    await app.delivered()
    await app.send("notify", HELLO)
    assert await app.tuples(STATUSES) == [("webhook", "failed", 1)]
    assert await app.value("select active from tocsin.webhook_status") is False

    await app.call("set_webhook", "hook", {})
    await app.send("notify", HELLO)
    await sandbox.webhooks.wait_for(1)


async def test_hundreds_of_calls_to_a_hanging_endpoint_delay_nothing_else(app, sandbox, daemons):
    await app.channel("general", ["ana"])
    stuck = await webhook(app, sandbox, "stuck", channel="general")
    await webhook(app, sandbox, "fine")
    await subscribe(app, sandbox, "bo")
    sandbox.webhooks.inject(hang := Hang(), address=stuck.url)
    await daemons.start({"outbound": {"timeout": 300}})
    await app.execute(
        """select tocsin.enqueue(
            'channel_message', $1::jsonb || jsonb_build_object('message_id', n)
        ) from generate_series(1, 400) n""",
        message(),
    )
    await app.until("select count(*) from tocsin.delivery_status", equals=400)
    await hang.wait_for(2)

    await app.send("notify", HELLO)

    await sandbox.webhooks.wait_for(1)
    await sandbox.web_push.wait_for(1)
    await app.call("delete_webhook", "stuck")
    hang.release()
    await app.delivered()
    assert len(sandbox.webhooks.requests) <= 9
