"""An export has all that erasure deletes. The two are compared over every table of the schema."""

import base64
import json

import asyncpg
import pytest

from tests.people.support import payloads_dropped
from tests.sms.support import HTTP, PUBLIC_URL, tell
from tests.support.batches import person, ripen
from tests.support.daemon import tocsin
from tests.support.traffic import message, purged, subscribe

ZED, ADDRESS, OLD_ADDRESS, PHONE = "zed", "zed@example.org", "zed@old.example.org", "+14155550123"
CATALOG = """
[kinds.letter]
dedup_key = "letter:{{ to }}"
throttle = { limit = 1, per = 3600, key = "all" }
email = [{ address = "to", subject = "Dear {{ to }}", text = "{{ words }}" }]

[kinds.text]
sms = [{ phone = "to", text = "{{ words }}" }]

[[kinds.change.email]]
address = "to"
bcc = "bcc"
attachments = "files"
batch = { key = "{{ words }}" }
subject = "{{ batch.count }} changes"
text = "{{ words }}"

[[kinds.liked.in_app]]
users = "to"
batch = {}
title = "{{ recipient.name }} has {{ batch.count }} {{ what }}"

[[kinds.liked.email]]
users = "to"
delay = 3600
subject = "For {{ recipient.name }}"
markdown = "*{{ what }}*"

[kinds.reset]
sensitive = true
sender = "by"
in_app = [{ user = "user", title = "{{ secret }}" }]
"""
UNSEEN = """
[kinds.either]
in_app = [
    { user = "order.by", title = "Yours" },
    { user = "other", when = "is_shared", title = "Theirs" },
]

[kinds.gift]
sender = "by"
in_app = [{ user = "user", title = "A gift" }]

[kinds.announce]
in_app = [{ user = "user", title = "You" }, { group = "admins", title = "Admins" }]
"""
LATER = "select tocsin.enqueue($1, $2, $3, now() + interval '1 day')"

# A new table must either lose something when `live_a_life` is erased, or be named here.
NOT_ERASED = {
    "about no person": """ambiguous_erasures batch_leftovers channel_records daemons dead_webhooks
        installation invitations last_restore media migration_steps migrations stored_catalog
        used_names webhook_nonces webhooks wording_records workspace_settings account_records
        account_states providers""",
    "hashes that outlive a person": """deleted_users erased_addresses heard_replies hourly_sends
        replacements suppressions token_revocations unsubscribes workspace_unsubscribes
        workspace_suppressions""",
    "a provider's verdict on a device, by its number": "dead_devices",
    "gone within moments": "email_batches hold_reviews overlapped_deletions tombstones",
}
# Text that erasure deletes and an export leaves out.
NOT_EXPORTED = {
    "credentials": "devices.p256dh devices.auth",
    "Tocsin's own bookkeeping": """batches.envelope batch_payloads.shown_fields
        deliveries.concurrency_key deliveries.provider_workspace devices.concurrency_key
        inbox_changes.change""",
    "another spelling of what is exported": "user_records.phone_key",
    "hashes": """batch_members.recipient batches.recipient events.addressee
        events.fingerprint former_recipients.recipient throttles.recipient""",
}
TEXT_COLUMNS = """
    select c.relname::text, array_agg(a.attname::text) filter (
        where t.typcategory in ('S', 'E') or t.typname in ('json', 'jsonb', 'bytea', '_text')
    )
    from pg_class c join pg_attribute a on a.attrelid = c.oid and a.attnum > 0
    join pg_type t on t.oid = a.atttypid
    where c.relnamespace = 'tocsin'::regnamespace and c.relkind in ('r', 'p') group by 1"""


def named(reasons):
    return set(" ".join(reasons.values()).split())


async def live_as_an_address(app):
    for _ in range(2):  # The second is skipped.
        await app.send("letter", {"to": ADDRESS, "words": "a letter"})
    await app.execute("set search_path = tocsin")  # A private function has none of its own.
    await app.execute(
        """select tocsin.add_feedback('replied', '{"text": "Thanks"}', null, delivery_id => id)
        from tocsin.deliveries where address = $1""",
        ADDRESS,
    )
    file = {"filename": "plan.txt", "content": base64.b64encode(b"the plan").decode()}
    await app.send("change", {"to": ADDRESS, "words": "a change", "files": [file]})
    await app.value(LATER, "letter", {"to": ADDRESS, "words": "a later letter"}, "later")


async def live_a_life(app, sandbox):
    """Leaves something of Zed's in every table that can hold it."""
    await person(app, "bo", sandbox)
    await app.channel("general", [ZED, "bo"], workspace="acme")
    await app.channel("left", [ZED])
    await app.call("remove_member", "left", ZED)
    await app.call("set_user", ZED, {"email": OLD_ADDRESS})
    await app.send("letter", {"to": OLD_ADDRESS, "words": "an old letter"})
    fields = {"email": ADDRESS, "phone": PHONE, "locale": "en-GB", "timezone": "Europe/London"}
    await app.call("set_user", ZED, fields | {"attributes": {"plan": "gold"}, "avatar_url": "/z"})
    await app.call("set_user", ZED, {"name": "Doctor Z", "handle": "doc"}, "acme")
    await app.call("set_preferences", ZED, {"highlight_words": ["zebra"]})
    await app.call("set_preferences", ZED, {"categories": {"spam": False}}, "acme")
    await app.call("add_to_group", "admins", ZED, "acme")
    await subscribe(app, sandbox, ZED)
    await app.call("set_contact", ZED, "telegram", sandbox.telegram.chat().address, "acme")
    await app.execute(
        "insert into tocsin.contact_links values ($1, 'telegram', null, gen_random_uuid())", ZED
    )
    await app.execute(
        "insert into tocsin.past_messages values ('m0', null, 'general', $1, 'acme')", ZED
    )

    await app.send("channel_message", message("Hello @bo", sender=ZED))
    await app.send("reaction", {"message_id": "m1", "sender": ZED, "reaction": "wave"})
    notice = {"user": ZED, "title": "Notice", "body": "Words", "url": "/n", "data": {"d": "datum"}}
    await app.send("notify", notice | {"email": True}, dedup_key="notice:zed")
    await app.send("notify", notice | {"title": "Mistake"}, dedup_key="mistake:zed")
    await app.delivered()
    await app.call("retract", "mistake:zed")
    await app.send("notify", {"workspace": "acme", "user": ZED, "title": "Also by Telegram"})
    await app.send("text", {"to": PHONE, "words": "a text"})
    for what in "hearts", "stars":
        await app.send("liked", {"to": [ZED], "what": what})
    await app.send("notify", {"user": ZED, "title": "Failed", "misspelt": "key"})
    await app.value(LATER, "notify", {"user": ZED, "title": "Tomorrow"}, "tomorrow")
    await live_as_an_address(app)
    await app.call("mark_active", ZED)


async def snapshot(app):
    """Every table's rows, once the daemon has nothing left to do."""
    await app.until(
        """select not exists (select from tocsin.events where finished_at is null
                and (needs_label or due_at <= now()))
            and not exists (select from tocsin.deliveries where finished_at is null)
            and not exists (select from tocsin.overlapped_deletions)"""
    )
    await purged(app)
    return {
        table: await app.column(f"select to_jsonb(t) from tocsin.{table} t")
        for table, _ in await app.tuples(TEXT_COLUMNS)
    }


def texts_in(value):
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from texts_in(each)
    elif isinstance(value, str) and value:
        is_bytes = value.startswith("\\x")
        yield base64.b64encode(bytes.fromhex(value[2:])).decode() if is_bytes else value


async def erase_and_compare(app, erase, **who):
    """Returns the tables that lost something, and each text that went but was not exported."""
    before = await snapshot(app)
    export = await app.call("export_person", **who)
    await app.call(erase, *who.values())
    assert not any((await app.call("export_person", **who)).values())
    await purged(app)
    after = await snapshot(app)
    assert not any((await app.call("export_person", **who)).values())

    exported, changed, missed = set(texts_in(export)), set(), set()
    for table, columns in await app.tuples(TEXT_COLUMNS):
        if gone := [row for row in before[table] if row not in after[table]]:
            changed.add(table)
        for column in columns or ():
            if f"{table}.{column}" not in named(NOT_EXPORTED):
                lost = set(texts_in([row[column] for row in gone]))
                lost -= set(texts_in([row[column] for row in after[table]]))
                missed |= {(table, column, text) for text in lost - exported}
    missed = {each for each in missed if each[0] not in named(NOT_ERASED)}
    return changed, missed, after


async def test_a_users_export_has_all_that_their_deletion_erases(app, sandbox, daemons):
    end = sandbox.webhooks.endpoint()
    await app.call("set_webhook", "all", {"url": end.url, "secret": end.secret})
    await daemons.start(catalog=CATALOG)
    await live_a_life(app, sandbox)

    changed, missed, after = await erase_and_compare(app, "delete_user", user_id=ZED)

    assert missed == set()
    assert after.keys() - changed - named(NOT_ERASED) == set()
    assert named(NOT_ERASED) <= after.keys()
    assert [table for table, rows in after.items() if ZED in json.dumps(rows).lower()] == []


async def test_an_addresss_export_has_all_that_its_erasure_deletes(app, sandbox, daemons):
    await daemons.start(catalog=CATALOG)
    await live_as_an_address(app)
    await app.send("text", {"to": PHONE, "words": "a text"})

    changed, missed, after = await erase_and_compare(app, "erase_address", address=ADDRESS.upper())
    assert (missed, "attachments" in changed) == (set(), True)
    assert [table for table, rows in after.items() if ZED in json.dumps(rows)] == []

    _, missed, after = await erase_and_compare(app, "erase_address", address="1 (415) 555-0123")
    assert missed == set()
    assert [table for table, rows in after.items() if PHONE in json.dumps(rows)] == []


async def test_what_a_contact_said_before_any_message_is_exported_and_erased(app, sandbox, daemons):
    stranger = "+14155550124"
    await app.call("set_contact", ZED, "whatsapp", PHONE, "acme")
    daemon = await daemons.start(HTTP)
    for number in PHONE, stranger:
        stop = sandbox.twilio.reply(f"{PUBLIC_URL}/v1/hooks/whatsapp", f"whatsapp:{number}", "STOP")
        assert await tell(daemon, stop) == 200

    for erase, who, number in (
        ("delete_user", {"user_id": ZED}, PHONE),
        ("erase_address", {"address": "1 415 555 0124"}, stranger),
    ):
        export = await app.call("export_person", **who)
        [said], [suppression] = export["feedback"], export["suppressions"]
        assert (said["address"], said["data"]) == (number, {"medium": "whatsapp"})
        assert suppression["reason"] == "stop"
        await app.call(erase, *who.values())
        assert [name for name, rows in (await snapshot(app)).items() if number in str(rows)] == []


async def test_an_export_has_the_scheduled_events_that_no_daemon_has_seen(app, daemons):
    await tocsin("migrate", "--config", daemons.configure(catalog=CATALOG + UNSEEN))
    await app.call("set_user", "7", {"email": ADDRESS})
    theirs = [
        ("notify", {"user": 7, "title": "Tomorrow"}),
        ("notify", {"users": ["7", 7], "title": "Tomorrow"}),
        ("letter", {"to": [{"email": ADDRESS.upper()}], "words": "Later"}),
        ("either", {"order": {"by": 7}, "other": 8, "is_shared": False}),
        ("gift", {"by": 7, "user": 8}),
    ]
    others = [
        ("notify", {"users": [7, 8], "title": "Both"}),
        ("notify", {"user": 8, "title": "7", "data": {"user": 7}}),
        ("letter", {"to": [ADDRESS, "bo@example.org"], "words": "Both"}),
        ("announce", {"user": 7}),
        ("unknown", {"user": 7}),
    ]
    secret = "reset", {"by": 7, "user": 8, "secret": "8's code"}
    ids = [await app.value(LATER, *each, None) for each in (*theirs, secret, *others)]
    exported = (await app.call("export_person", "7"))["events"]
    by_address = (await app.call("export_person", address=ADDRESS))["events"]

    assert [each.get("payload") for each in exported] == [*(each[1] for each in theirs), None]
    assert [each["id"] for each in by_address] == [ids[2]]
    await app.call("delete_user", "7")
    assert (await app.call("export_person", "7"))["events"] == []
    await daemons.start(catalog=CATALOG + UNSEEN)
    await purged(app)
    erased = await app.column("select id from tocsin.events where payload = '{}' order by id")
    assert erased == [each["id"] for each in exported]


async def test_an_export_has_nothing_of_other_peoples(app, api, sandbox, daemons):
    await daemons.start(catalog=CATALOG)
    await person(app, ZED)
    await person(app, "yolanda")
    await app.send("liked", {"to": [ZED, "yolanda"], "what": "hearts"})
    await app.send("reset", {"by": ZED, "user": "yolanda", "secret": "yolanda's code"})
    shared = {"to": [ADDRESS, "yolanda@example.org"], "words": "for both", "files": None}
    await app.send("change", shared)
    blind = {"to": ADDRESS, "bcc": "yolanda@example.org", "words": "blind", "files": None}
    await app.send("change", blind)
    await ripen(app)
    await payloads_dropped(app, "payload ? 'bcc'")

    by_id = (await api.get(f"/v1/users/{ZED}/export")).json()
    by_address = (await api.get(f"/v1/addresses/{ADDRESS}/export")).json()

    assert "yolanda" not in json.dumps([by_id, by_address]).lower()
    assert {"Zed has 1 hearts", "For Zed", "for both", "blind"} <= set(texts_in(by_id))
    assert [each["address"] for each in by_address["deliveries"]] == [ADDRESS, ADDRESS]
    assert by_address["users_with_address"] == [ZED]

    assert (await api.delete(f"/v1/addresses/{ADDRESS}")).status_code == 204
    await purged(app)
    left = await app.call("export_person", ZED)
    assert (left["user"]["email"], len(left["deliveries"]), len(left["inbox"])) == (ADDRESS, 1, 1)


async def test_what_names_nobody_is_refused(app, api):
    for who in {}, {"user_id": ZED, "address": ADDRESS}, {"address": "user-42"}, {"user_id": ""}:
        with pytest.raises(asyncpg.InvalidParameterValueError):
            await app.call("export_person", **who)
    refused = await api.delete("/v1/addresses/zed")
    assert (refused.status_code, "must be an email address" in refused.text) == (422, True)
