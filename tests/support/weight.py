"""Weighs each kind of notification: what a daemon writes, and asks of PostgreSQL, to deliver it.

Writes are read from the WAL, and statements from the server's log. Only the records of Tocsin's
tables and indexes in one database count. Commits, full-page images and cleaning up are left out,
since they depend on timing and on whatever else the server is doing.
"""

import re
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import cache

import trio
from attrs import field, frozen

from storage.sql import load_queries
from tests.support.daemon import ROOT
from tests.support.traffic import message

CATALOG = """
[[kinds.letter.email]]
group = "crowd"
subject = "The release is out"
text = "Please read the notes before Thursday."

[[kinds.text.sms]]
group = "crowd"
text = "Please read the notes before Thursday."

[[kinds.roundup.email]]
group = "crowd"
batch = { window = 3600 }
subject = "{{ batch.count }} releases"
text = "Please read the notes before Thursday."

[kinds.order]
"""
# The defaults, but for the lease. A renewal would write to whatever was held just then.
SETTINGS = {"poll_interval": None, "sweeper": {"interval": None, "stuck_after": 86_400}}
PEOPLE = """
select tocsin.set_user(id, jsonb_build_object(
    'email', id || '@example.org', 'phone', '+1415555' || (1000 + n)
)), tocsin.set_member('general', id), tocsin.add_to_group('crowd', id)
from generate_series(1, $1) n, concat('member-', lpad(n::text, 4, '0')) id"""
TABLES = """
select concat((select oid from pg_database where datname = current_database()), '/', relfilenode),
    (select relname::text from pg_class t where t.oid = coalesce(indrelid, c.oid))
from pg_class c left join pg_index on indexrelid = c.oid
where relnamespace = 'tocsin'::regnamespace and relkind in ('r', 'i')"""
WAL_RECORD = re.compile(
    r"^rmgr: (Heap|Btree|Gin) +len \(rec/tot\): *(\d+)/.*?desc: (\w+).*? rel \d+/(\d+/\d+)", re.M
)
CLEANING = {"DELETE", "VACUUM"}  # Of an index's dead entries.
STATEMENT = re.compile(r"LOG:  (?:statement|execute [^:]*): (.*(?:\n\t.*)*)")


@frozen
class Weight:
    """The totals for all of a `Kind`'s notifications. The last three are by table."""

    events: int
    seconds: float
    statements: Counter = field(factory=Counter)
    wal_bytes: Counter = field(factory=Counter)
    inserts: Counter = field(factory=Counter)
    updates: Counter = field(factory=Counter)


@frozen
class Kind:
    """`send` makes `count` notifications, and waits for them to be delivered."""

    count: int
    send: Callable[..., Awaitable[None]]
    has_devices: bool = False
    has_webhook: bool = False


def _to_all(kind):
    async def send(app, _count):
        await app.send(kind, message() if kind == "channel_message" else {})
        await app.delivered()

    return send


def _one_by_one(kind):
    """Each waits for the last, so that none shares a statement with another."""

    async def send(app, count):
        for number in range(count):
            await app.send(kind, message(message_id=number, channel="direct"))
            await app.delivered()

    return send


KINDS = {
    "an inbox row in a broadcast": Kind(300, _to_all("channel_message")),
    "a push in a broadcast": Kind(300, _to_all("channel_message"), has_devices=True),
    "a direct message with a push": Kind(40, _one_by_one("dm_message"), has_devices=True),
    "an email in a campaign": Kind(100, _to_all("letter")),
    "a text in a campaign": Kind(100, _to_all("text")),
    "an event with a webhook call": Kind(40, _one_by_one("order"), has_webhook=True),
    "an event that opens a batch": Kind(300, _to_all("roundup")),
}


async def weigh(kind, cluster, app, sandbox, daemons):
    """Starts a daemon on the application's database, which must be new."""
    await _prepare(kind, app, sandbox)
    database = await app.value("select current_database()")
    await app.execute(f"alter database {database} set log_statement = 'all'")  # Not for `app`.
    await app.execute(f"alter database {database} set log_parameter_max_length = 0")
    await daemons.start(SETTINGS, catalog=CATALOG)

    log = cluster.directory / "postgres.log"
    logged_before = log.stat().st_size
    # The slot keeps a checkpoint from removing the WAL.
    await app.execute("select pg_create_physical_replication_slot($1, true, true)", database)
    start = await app.value("select pg_current_wal_insert_lsn()::text")
    started = trio.current_time()
    await kind.send(app, kind.count)
    end = await app.value("select pg_switch_wal()::text")
    logged = log.read_bytes()[logged_before:].decode()
    assert not await app.value("select count(*) from tocsin.deliveries where status <> 'sent'")

    statements = Counter(map(_name_of, STATEMENT.findall(logged)))
    events = await app.value("select count(*) from tocsin.events")
    weight = Weight(events, trio.current_time() - started, statements)
    tables = {file: name for file, name in await app.tuples(TABLES) if name != "daemons"}
    for manager, size, action, file in WAL_RECORD.findall(await _wal(cluster, start, end)):
        if (table := tables.get(file)) and (manager == "Heap" or action not in CLEANING):
            weight.wal_bytes[table] += int(size)
            weight.inserts[table] += (manager, action) == ("Heap", "INSERT")
            weight.updates[table] += manager == "Heap" and action.endswith("UPDATE")
    return weight


async def _prepare(kind, app, sandbox):
    await app.call("set_channel", "general", {"workspace": "acme"})
    await app.call("set_channel", "direct", {"workspace": "acme", "is_dm": True})
    await app.execute(PEOPLE, kind.count)
    members = await app.column("select id from tocsin.users order by id")
    for user in "ana", members[0]:
        await app.call("set_member", "direct", user)
    for user in members if kind.has_devices else ():
        await app.call("register_device", user, sandbox.web_push.subscribe().to_json())
    if kind.has_webhook:
        hook = sandbox.webhooks.endpoint()
        await app.call("set_webhook", "hook", {"url": hook.url, "secret": hook.secret})


async def _wal(cluster, start, end):
    folder = cluster.directory / "data/pg_wal"
    command = [cluster.programs / "pg_waldump", "-p", folder, "-s", start, "-e", end]
    return (await trio.run_process(command, capture_stdout=True)).stdout.decode()


def _name_of(statement):
    """Such as `fanout/pages advance`, or else its first words."""
    words = statement.split()
    return _names().get(" ".join(words), " ".join(words[:4]))


@cache
def _names():
    topics = (f"{path.parent.name}/{path.stem}" for path in ROOT.glob("storage/*/*.sql"))
    return {
        " ".join(query.split()): f"{topic} {name}"
        for topic in topics
        for name, query in load_queries(topic).items()
    }
