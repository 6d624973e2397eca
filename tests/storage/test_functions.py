"""The SQL functions by themselves, with no daemon."""

import base64

import asyncpg
import pytest

POINT = b"\x04" + bytes(range(190, 254))
SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()
MESSAGE = {"channel": "c", "message_id": 1, "sender": "ana", "text": "hi"}


def web(endpoint="https://push.example/1", **extra):
    keys = {"p256dh": base64.urlsafe_b64encode(POINT).decode().rstrip("="), "auth": "A" * 22}
    return {"endpoint": endpoint, "expirationTime": None, "keys": keys} | extra


@pytest.mark.parametrize(
    ("call", "names"),
    [
        (("enqueue", "notify", [1]), "JSON object"),
        (("enqueue", "", {}), "kind"),
        (("enqueue", "anything", {"text": "x" * 2**20}), "1 MiB"),
        (("enqueue", "channel_message", MESSAGE | {"channel": None}), '"channel"'),
        (("enqueue", "dm_message", MESSAGE | {"text": 5}), '"text"'),
        (("enqueue", "dm_message", MESSAGE | {"sender": 1.5}), '"sender"'),
        (("enqueue", "dm_message", MESSAGE | {"message_id": "m" * 513}), '"message_id"'),
        (("enqueue", "thread_reply", MESSAGE), '"parent_id"'),
        (("enqueue", "reaction", MESSAGE), '"reaction"'),
        (("enqueue", "message_edited", {"message_id": 1}), '"text"'),
        (("enqueue", "notify", {"user": 1}), '"title"'),
        (("enqueue", "notify", {"title": "Hi"}), '"users"'),
        (("set_user", "ana", {"nmae": "Ana"}), '"nmae"'),
        (("set_user", "ana", {"is_bot": "yes"}), '"is_bot"'),
        (("set_user", "ana", {"email": "a@example.org"}, "acme"), '"email"'),
        (("set_user", "ana", {"name": "x" * 5000}), '"name"'),
        (("set_user", "", {}), "user id"),
        (("set_user", "ana", None), "JSON object"),
        (("set_channel", "c", {"is_dm": 1}), '"is_dm"'),
        (("set_member", "c", "ana", {"level": "some"}), '"level"'),
        (("set_member", "c", "ana", {"muted_until": "soon"}), '"muted_until"'),
        (("remove_from_group", "everyone", "ana"), "built in"),
        (("set_preferences", "ana", {"categories": {"messages": "no"}}), '"messages"'),
        (("set_preferences", "ana", {"highlight_words": [1]}), '"highlight_words"'),
        (("set_preferences", "ana", {"highlight_words": ["w"] * 201}), "200 entries"),
        (("set_preferences", "ana", {"quiet_hours": {"start": "22:00"}}), '"end"'),
        (("set_preferences", "ana", {"quiet_hours": {"start": "25:00", "end": "7:00"}}), '"start"'),
        (("register_device", "ana", web("ftp://push.example/1")), '"endpoint"'),
        (("register_device", "ana", web("https://push.example/a\r\nb: c")), '"endpoint"'),
        (("register_device", "ana", web("https://permanently-removed.invalid/x")), "placeholder"),
        (("register_device", "ana", web(keys={"p256dh": "AAAA", "auth": "A" * 22})), '"p256dh"'),
        (("register_device", "ana", web(keys=None)), '"keys"'),
        (("register_device", "ana", {"token": "abc"}), '"platform"'),
        (("register_device", "ana", {"platform": "ios"}), '"token"'),
        (("register_device", "ana", {"platform": "palm", "token": "a"}), '"platform"'),
        (("set_webhook", "w", {"url": "https://example.org"}), '"secret"'),
        (("set_webhook", "w", {"url": "https://example.org", "secret": "hunter2"}), "whsec_"),
        (("set_webhook", "w", {"url": "example.org", "secret": SECRET}), '"url"'),
        (("grant_access", "nobody_at_all"), "nobody_at_all"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
async def test_bad_input_is_refused_by_name(app, call, names):
    with pytest.raises(asyncpg.InvalidParameterValueError, match=names):
        await app.call(*call)


async def test_enqueue_takes_its_key_from_the_kind(app):
    await app.call("enqueue", "channel_message", MESSAGE | {"message_id": 42.0})
    await app.call("enqueue", "reaction", MESSAGE | {"message_id": "42", "reaction": "👍"})
    await app.call("enqueue", "dm_message", MESSAGE, dedup_key="k" * 10_000)
    await app.call("enqueue", "not_known_yet", {})

    assert await app.tuples("select dedup_key, status from tocsin.event_status order by id") == [
        ("message:42", "pending"),
        ("reaction:42:ana:👍", "pending"),
        ("k" * 10_000, "pending"),
        (None, "pending"),
    ]


async def test_enqueue_does_not_wait_for_another_transaction_with_the_same_key(app):
    await app.execute("set lock_timeout = '1s'")
    async with app.transaction() as other:
        first = await other.call("enqueue", "channel_message", MESSAGE)
        assert await app.call("enqueue", "channel_message", MESSAGE) > first


async def test_a_setter_that_changes_nothing_waits_for_nobody(app):
    await app.channel("c", ["ana"])
    await app.execute("set lock_timeout = '1s'")
    async with app.transaction() as other:
        await other.call("set_user", "ana", {"locale": "fr"})
        await other.call("set_channel", "c", {"is_dm": True})
        await app.channel("c", ["ana", "bo"])
        await app.call("set_member", "d", "ana")

    assert await app.value("select count(*) from tocsin.members") == 3


async def test_fields_are_a_patch(app):
    await app.call("set_member", "c", "ana", {"level": "Mentions", "is_muted": True})
    await app.call("set_member", "c", "ana", {"muted_until": "2030-01-01T00:00:00Z"})
    await app.call("set_member", "c", "ana", {"is_muted": None})
    await app.call("set_member", "c", "ana")

    [member] = await app.rows("select * from tocsin.members")
    assert (member["level"], member["is_muted"]) == ("mentions", False)
    assert member["muted_until"].year == 2030


async def test_preferences_merge_categories_and_keep_workspaces_apart(app):
    night = {"start": "22:00", "end": "7:30"}
    await app.call(
        "set_preferences", "ana", {"categories": {"a": False, "b": False}, "push": False}
    )
    await app.call("set_preferences", "ana", {"categories": {"a": None, "c": True}})
    await app.call("set_preferences", "ana", {"quiet_hours": night, "highlight_words": [" x ", ""]})
    await app.call("set_preferences", "ana", {"quiet_hours": {"mode": "suppress"}})
    await app.call("set_preferences", "ana", {"push": True}, "acme")

    stored = """select user_id, workspace, categories, push, email, highlight_words, quiet_hours
        from tocsin.preferences order by workspace nulls first"""
    assert await app.tuples(stored) == [
        (
            *("ana", None, {"b": False, "c": True}, False, None, ["x"]),
            {"start": "22:00", "end": "07:30", "mode": "suppress"},
        ),
        ("ana", "acme", None, True, None, None, None),
    ]


async def test_an_unusable_address_or_zone_is_stored(app):
    await app.call("set_user", "ana", {"email": "not an address", "timezone": "Mars/Olympus"})
    assert await app.tuples("select email, timezone from tocsin.users") == [
        ("not an address", "Mars/Olympus")
    ]


async def test_an_address_has_one_owner(app):
    first = await app.call("register_device", "ana", web(installation_id="laptop"))
    assert await app.call("register_device", "ana", web()) == first
    second = await app.call("register_device", "bo", web())

    assert second != first
    assert await app.tuples("select id, user_id, installation_id from tocsin.device_status") == [
        (second, "bo", None)
    ]


async def test_a_new_address_replaces_the_installations_old_one(app):
    await app.call("register_device", "ana", web("https://push.example/1", installation_id="a"))
    await app.call("register_device", "ana", web("https://push.example/2", installation_id="a"))
    assert await app.column("select address from tocsin.device_status") == [
        "https://push.example/2"
    ]


async def test_keys_and_tokens_are_taken_as_people_send_them(app):
    keys = {"p256dh": base64.b64encode(POINT).decode(), "auth": "A" * 22 + "==\n"}
    await app.call("register_device", "ana", web(keys=keys))
    await app.call("register_device", "ana", {"platform": "iOS", "token": "<AB12 cd34>"})

    assert await app.tuples(
        "select address, p256dh, concurrency_key from tocsin.devices order by id"
    ) == [
        ("https://push.example/1", POINT, "https://push.example"),
        ("ab12cd34", None, "ios:production"),
    ]


@pytest.mark.parametrize("address", ["fcm-token", "phone"])
async def test_only_the_owner_removes_a_device(app, address):
    phone = {"platform": "android", "token": "fcm-token", "installation_id": "phone"}
    await app.call("register_device", "ana", phone)
    await app.call("remove_device", "bo", address)
    assert await app.value("select count(*) from tocsin.device_status") == 1
    await app.call("remove_device", "ana", address)
    assert await app.value("select count(*) from tocsin.device_status") == 0


async def test_a_user_has_at_most_a_hundred_devices(app):
    for number in range(100):
        await app.call("register_device", "ana", {"platform": "android", "token": f"t{number}"})
    await app.call("register_device", "ana", {"platform": "android", "token": "t0"})
    with pytest.raises(asyncpg.InvalidParameterValueError, match="100 active devices"):
        await app.call("register_device", "ana", {"platform": "android", "token": "one-more"})


async def test_a_webhook_is_patched_and_its_secrets_tidied(app):
    await app.call("set_webhook", "w", {"url": "https://example.org/a", "secret": SECRET})
    untidy = SECRET.rstrip("=") + "\n"
    await app.call("set_webhook", "w", {"secret": [untidy, SECRET], "channel": 7, "kinds": ["a"]})

    assert await app.tuples("select url, secrets, channel, kinds from tocsin.webhooks") == [
        ("https://example.org/a", [SECRET, SECRET], "7", ["a"])
    ]


async def test_only_a_granted_role_gets_in_and_only_to_the_public_surface(app):
    await app.execute("create role visitor; create role granted")
    await app.call("grant_access", "granted")
    await app.execute("grant usage on schema tocsin to visitor; set role visitor")
    for statement in ("select tocsin.set_user('a', '{}')", "select from tocsin.inbox"):
        with pytest.raises(asyncpg.InsufficientPrivilegeError):
            await app.execute(statement)

    await app.execute("set role granted")
    assert (await app.call("summary", await app.call("enqueue", "x", {})))["status"] == "pending"
    for view in [
        "inbox",
        "event_status",
        "delivery_status",
        "delivery_attempts",
        "device_status",
        "webhook_status",
        "skips",
        "preferences",
        "members",
    ]:
        await app.execute(f"select * from tocsin.{view}")
    for statement in (
        "select from tocsin.webhooks",
        "select from tocsin.live_webhooks",
        "select tocsin.ensure_user('a')",
        "select tocsin.grant_access('visitor')",
    ):
        with pytest.raises(asyncpg.InsufficientPrivilegeError):
            await app.execute(statement)


async def test_functions_that_run_as_the_owner_pin_their_search_path(app):
    settings = await app.column(
        "select distinct array_remove(proconfig, 'jit=off') from pg_proc"
        " where pronamespace = 'tocsin'::regnamespace and prosecdef"
    )
    assert settings == [["search_path=tocsin, pg_temp"]]
