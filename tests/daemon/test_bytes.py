"""Claims and pages are bounded in bytes, and lose nothing by it."""

import json

from actors.media.webhooks.medium import BYTES_PER_SLOT
from actors.runtime.claims import BEGINNING
from storage.delivery import deliveries
from storage.fanout import events
from storage.records import DeliveryQueue, EventQueue, Priority, Share

MEGABYTE = "x" * 1_000_000
# A transaction commits at most one page of an event.
LARGEST_PAGE = """select max(count) from (
    select count(*) from tocsin.notifications group by xid
) pages"""
LONG_LETTERS = """
[[kinds.letter.in_app]]
group = "everyone"
title = "Hello"
body = "{{ recipient.id }} {{ text }}"
"""


async def test_a_page_ends_when_its_preferences_fill_it(app, daemons):
    words = [f"{number:03}" + "w" * 197 for number in range(200)]
    await app.channel("general", ["ana", *(f"u{number}" for number in range(200))])
    await app.execute(
        "select tocsin.set_preferences(id, $1) from tocsin.users", {"highlight_words": words}
    )
    await daemons.start()

    sent = await app.send("notify", {"group": "everyone", "title": "Hello"})

    assert sent["in_app"]["inserted"] == 201
    assert 50 < await app.value(LARGEST_PAGE) < 110


async def test_a_page_ends_when_its_personal_texts_fill_it(app, daemons):
    await app.execute("insert into tocsin.user_records (id) select 'u' || generate_series(1, 300)")
    await daemons.start(catalog=LONG_LETTERS)

    await app.send("letter", {"text": "x" * 40_000})

    own = "select count(*) from tocsin.inbox where starts_with(body, user_id || ' ')"
    assert await app.value(own) == 300
    assert 50 < await app.value(LARGEST_PAGE) < 110


async def test_one_claim_takes_few_large_events_however_many_partitions_offer_one(app, database):
    for number in range(20):
        payload = {"workspace": number, "user": "bo", "title": "Hi", "data": {"x": MEGABYTE}}
        await app.call("enqueue", "notify", payload)
    partitions = await app.column("select distinct partition from tocsin.events")
    shares = [Share(EventQueue("direct", each), (BEGINNING, 0), 4) for each in partitions]

    assert len(await events.claim(database, shares, ())) == 2


async def queue_sends(app, medium, concurrency_keys, *, body, device_id=None, data=None):
    event_id = await app.call("enqueue", "notify", {"user": "bo", "title": "Hi", "data": data})
    await app.execute(
        """with text as (insert into tocsin.contents values ($1, 0, 'notify', null, '', $4))
        insert into tocsin.deliveries (event_id, variant, medium, concurrency_key, priority,
            device_id)
        select $1, 0, $2::text::tocsin.medium, unnest($3::text[]), 1, $5""",
        *(event_id, medium, concurrency_keys, body, device_id),
    )


def shares_of(medium, concurrency_keys, quota):
    queues = [
        DeliveryQueue(medium, concurrency_key, Priority.DIRECT)
        for concurrency_key in concurrency_keys
    ]
    return [Share(queue, (BEGINNING, 0), quota) for queue in queues]


async def test_a_large_call_takes_several_slots_and_the_largest_not_all(app, database):
    await queue_sends(app, "webhook", ["a"] * 8 + list("bcdefghi"), body=MEGABYTE)
    await queue_sends(app, "webhook", ["j"], body=14 * MEGABYTE)

    async def weights(keys, quota):
        shares = shares_of("webhook", keys, quota)
        claimed = await deliveries.claim(database, shares, bytes_per_slot=BYTES_PER_SLOT)
        return [each.claim.weight for each in claimed]

    assert await weights("a", 25) == await weights("bcdefghi", 3) == [16, 16]
    assert await weights("j", 1) == [128]


async def test_a_broadcast_takes_one_slot_whatever_its_payload(app, daemons):
    await daemons.start()
    users = [f"u{number}" for number in range(300)]
    await app.send("notify", {"users": users, "title": "Hi", "data": {"x": MEGABYTE}})
    assert await app.tuples("select size_class::text, weight from tocsin.events") == [
        ("broadcast", 1)
    ]


async def test_a_push_is_claimed_with_only_the_lightest_of_its_data(app, database):
    data = {f"key{number}": "x" * 4000 for number in range(200)} | {"zzz": "light"}
    await queue_sends(app, "web", ["a"], body="Hi", device_id=1, data=data)

    [claimed] = await deliveries.claim(database, shares_of("web", "a", 1))

    assert claimed.delivery.data["zzz"] == "light"
    assert len(json.dumps(claimed.delivery.data)) < 20_000


async def test_large_calls_that_fill_a_claim_leave_no_other_waiting(app, sandbox, daemons):
    for number in range(40):
        endpoint = sandbox.webhooks.endpoint()
        await app.call(
            "set_webhook", f"w{number}", {"url": endpoint.url, "secret": endpoint.secret}
        )
    await daemons.start({"poll_interval": 60})

    await app.send("notify", {"user": "bo", "title": "Hi", "data": {"x": MEGABYTE}})

    await app.delivered()
    assert await app.column("select status from tocsin.delivery_status") == ["sent"] * 40
