"""Pins what each kind of notification costs the application's database.

A change that makes one of these fail has a price for every user. If it is worth that price, change
the number here and in docs/performance.md. `./dev bench weight` prints them all.
"""

from collections import Counter

import pytest

from tests.support.weight import KINDS, weigh

# For each notification: bytes of WAL, and row versions by table.
WRITES = {
    "an inbox row in a broadcast": (470, {"notifications": 1}),
    "a push in a broadcast": (2170, {"notifications": 1, "deliveries": 3}),
    "a direct message with a push": (
        4890,
        {"events": 3, "contents": 1, "notifications": 1, "skipped": 1, "deliveries": 3},
    ),
    "an email in a campaign": (3850, {"deliveries": 4, "hourly_sends": 1, "attempts": 1}),
    "a text in a campaign": (2900, {"deliveries": 4, "hourly_sends": 1, "attempts": 1}),
    "an event with a webhook call": (
        3600,
        {"events": 4, "contents": 1, "deliveries": 3, "attempts": 1},
    ),
    "an event that opens a batch": (820, {"batches": 1, "batch_members": 1}),
}
# An update writes no index entries if its page has room, which depends on what was cleaned up.
WAL_TOLERANCE = 0.2
# The count of a text's attempt is such an update. Without room it adds a third, as an email's does.
WIDER_TOLERANCES = {"a text in a campaign": 0.35}

# Fan-out's statements for each event. A large one is routed twice, to learn its size.
SMALL = ["contexts", "advance"]
LARGE = [*SMALL, "audience_sizes", "move", "contexts", "add_rows"]
FANOUT = {
    "an inbox row in a broadcast": LARGE,
    "a push in a broadcast": [*LARGE, "add_to_devices"],
    "a direct message with a push": [*SMALL, "add_rows", "add_to_devices"],
    "an email in a campaign": ["label", *LARGE, "add_to_addresses"],
    "a text in a campaign": ["label", *LARGE, "add_to_addresses"],
    "an event with a webhook call": ["label", *SMALL, "add_calls"],
    "an event that opens a batch": ["label", *LARGE, "lock_open", "open"],
}
PINNED = ("fanout/", "batches/joining")

# Polls and hints decide how often these run, and they may find nothing.
POLLED = {
    *("fanout/events " + name for name in ("scan", "claim", "renew", "unlabelled", "blind_kinds")),
    *("delivery/deliveries " + name for name in ("scan", "claim")),
    *("begin isolation level read", "commit"),
}
# The first words of what a new connection runs. A slow machine opens more of them.
CONNECTING = {
    "SELECT current_setting('jit') AS cur,",
    "WITH RECURSIVE typeinfo_tree( oid,",
    "select set_config('search_path', 'tocsin, pg_temp',",
    "select null::bool[], null::int2[], null::int4[],",
    "select where pg_backend_pid() =",
    "begin; set local statement_timeout",
}
# The last check is repeated for a send that has had to wait. Fan-out shares two of its statements.
LAST_CHECK = {"delivery/hourly_limits admit", "delivery/deliveries obsolete"}
SHARED = {"fanout/facts recipients", "fanout/facts address_statuses"}
# These serve all the sends that are ready, which on a slow machine may be one at a time.
BATCHED = {
    "delivery/deliveries record",
    "delivery/unconfirmed count",
    "delivery/email_batches freeze",
}

INDEXES = {
    "events": """pkey by_addressee by_sender by_workspace failed_or_to_purge finished
        finished_with_secrets for_labeller for_later in_channel of_message under_message waiting
        with_expiring_rows with_key one_event_of_key one_event_of_message""",
    "notifications": "pkey by_own_text by_user by_xid kept snoozed unread_by_workspace",
    "deliveries": """pkey awaiting_receipts by_address by_batch by_event by_once_key by_provider_id
        by_text by_user due expiring failed failed_by_event held in_flight of_batch ready
        unfinished""",
    "contents": "pkey counted",
    "skipped": "by_address by_event by_user",
    "attempts": "by_delivery",
    "hourly_sends": "pkey by_age",
    "batches": "pkey closed due one_open_batch",
    "batch_members": "pkey by_batch by_text",
    "inbox_changes": "pkey by_user by_xid",
}


async def test_the_tables_that_each_notification_writes_have_only_these_indexes(app):
    query = "select indexname from pg_indexes where schemaname = 'tocsin' and tablename = $1"
    for table, names in INDEXES.items():
        found = {name.removeprefix(f"{table}_") for name in await app.column(query, table)}
        assert found == set(names.split()), table


@pytest.mark.parametrize("name", KINDS)
async def test_the_weight_of(name, cluster, app, sandbox, daemons):
    kind, (wal_bytes, row_versions) = KINDS[name], WRITES[name]

    weight = await weigh(kind, cluster, app, sandbox, daemons)

    # Each repeat of the last check moves a send's time in `hourly_sends`.
    del weight.updates["hourly_sends"], weight.wal_bytes["hourly_sends"]
    each = {table: round(n / kind.count) for table, n in (weight.inserts + weight.updates).items()}
    assert {table: n for table, n in each.items() if n} == row_versions
    tolerance = WIDER_TOLERANCES.get(name, WAL_TOLERANCE)
    assert weight.wal_bytes.total() / kind.count == pytest.approx(wal_bytes, rel=tolerance)

    calls = weight.statements
    shared = {name: calls.pop(name, 0) for name in SHARED}
    checks = sum(calls.pop(name, 0) for name in LAST_CHECK)
    assert max(shared.values()) <= FANOUT[name].count("contexts") * weight.events + checks
    assert max(calls.pop(name, 0) for name in BATCHED) <= kind.count
    for uncounted in POLLED | CONNECTING:
        del calls[uncounted]
    pinned = Counter({n.split()[1]: calls.pop(n) for n in list(calls) if n.startswith(PINNED)})
    assert pinned == Counter(FANOUT[name] * weight.events)
    # What is left runs once for a page, or on a timer of a second or more.
    most = kind.count / 2 + 2 * weight.seconds
    assert {name: n for name, n in calls.items() if n > most} == {}
