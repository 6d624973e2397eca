"""An upgrade while an application goes on working."""

import itertools
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path

import asyncpg
import trio
from attrs import define, field

from tests.support.daemon import tocsin
from tests.support.database import PATIENCE, connect
from tests.support.traffic import subscribe
from tests.upgrade.release import IS_FINISHED

HISTORY = Path(__file__).with_name("history.sql").read_text()
USERS = ["ana", "bo", "cy"]
LONGEST_WAIT = 1.0
PAUSE_BETWEEN_ORDERS = 0.1
NO_HOURLY_LIMIT = {"email": {"hourly_limit": 0}}  # Each buyer gets an email for every order.
# The title tells whose catalog an event was run with.
CATALOG = """
[kinds."order.placed"]
dedup_key = "order:{{ order }}"
[[kinds."order.placed".in_app]]
user = "buyer"
title = "RELEASE"
body = "{{ order }}"
[[kinds."order.placed".email]]
user = "buyer"
subject = "{{ order }}"
text = "Thank you."
"""


@define
class Report:
    problems: list = field(factory=list)
    orders: list = field(factory=list)
    calls: int = 0
    slowest_call: float = 0
    migration_seconds: float = 0


class Shop:
    """The application: a connection for each user, which the server holds to `LONGEST_WAIT`."""

    def __init__(self, url):
        self.report = Report()
        self._url = url
        self._numbers = itertools.count()
        self._is_open = True
        self._ordered = trio.Event()

    @asynccontextmanager
    async def trading(self):
        async with trio.open_nursery() as nursery:
            for user in USERS:
                nursery.start_soon(self._serve, user)
            yield
            self._is_open = False

    async def takes_more_orders(self, count=15):
        wanted = len(self.report.orders) + count
        with trio.fail_after(PATIENCE):
            while len(self.report.orders) < wanted:
                await self._ordered.wait()

    async def _serve(self, user):
        settings = {"lock_timeout": f"{LONGEST_WAIT}s", "role": "busy_shop"}
        async with connect(self._url, server_settings=settings) as app:
            while self._is_open:
                try:
                    await self._order(app, user, str(next(self._numbers)))
                except asyncpg.PostgresError as error:
                    self.report.problems.append(f"the application got an error: {error}")
                    await app.execute("rollback")
                await trio.sleep(PAUSE_BETWEEN_ORDERS)

    async def _order(self, app, user, order):
        await app.execute("begin")
        await self._timed(app.call, "set_user", user, {"name": f"Buyer of {order}"})
        await self._timed(
            app.call, "set_channel", f"room-{user}", {"name": order, "workspace": "w"}
        )
        await self._timed(app.call, "set_member", f"room-{user}", f"guest-{order}")
        await self._timed(app.call, "add_to_group", "buyers", f"guest-{order}")
        await self._timed(app.call, "enqueue", "order.placed", {"order": order, "buyer": user})
        await self._timed(app.execute, "commit")
        self.report.orders.append(order)
        self._ordered.set()
        self._ordered = trio.Event()

        newest = "select id, title from tocsin.inbox where user_id = $1 order by id desc limit 5"
        rows = await self._timed(app.rows, newest, user)
        await self._timed(app.call, "mark_read", user, [row["id"] for row in rows[3:]])
        await self._timed(app.call, "retract", f"reminder:{order}")

    async def _timed(self, call, *args):
        started = trio.current_time()
        try:
            return await call(*args)
        finally:
            self.report.calls += 1
            self.report.slowest_call = max(self.report.slowest_call, trio.current_time() - started)


async def upgrade_in_use(app, sandbox, daemons, release, *, rows, patience=PATIENCE):
    """`app` is connected to a database that `release` has installed."""
    await app.execute(f"set history.rows = {rows}; {HISTORY}")
    if not await app.value("select to_regrole('busy_shop')"):
        await app.execute("create role busy_shop")
    await app.call("grant_access", "busy_shop")
    for user in USERS:
        await app.call("set_user", user, {"email": f"{user}@example.org"})
        await subscribe(app, sandbox, user)
    old = await release.start(daemons, {}, catalog=CATALOG.replace("RELEASE", "old"))
    shop = Shop(app.url)
    report = shop.report

    async with shop.trading():
        await sandbox.web_push.wait_for(5, timeout=PATIENCE)
        if code := await old.stop():
            report.problems.append(f"the old daemon exited with {code}")
        started = trio.current_time()
        await tocsin("migrate", "--config", daemons.configure(), patience=patience)
        report.migration_seconds = trio.current_time() - started
        await daemons.start(NO_HOURLY_LIMIT, catalog=CATALOG.replace("RELEASE", "new"))
        await shop.takes_more_orders()
    await app.until(IS_FINISHED, patience=patience)

    report.problems += await _losses_and_repeats(app, sandbox, report.orders, rows)
    logs = [entry for daemon in daemons.started for entry in daemon.logs]
    report.problems += [f"a daemon raised: {entry}" for entry in logs if "exception" in entry]
    return report


async def _orders_run_by(app, title):
    query = "select body from tocsin.inbox where user_id = any ($1) and title = $2"
    return await app.column(query, USERS, title)


async def _losses_and_repeats(app, sandbox, orders, rows):
    arrived = {
        "inbox rows": await _orders_run_by(app, "old") + await _orders_run_by(app, "new"),
        "pushes": [push.json["notification"]["body"] for push in sandbox.web_push.accepted],
        "emails": [email.subject for email in sandbox.resend.accepted],
    }
    wanted = Counter(orders)
    problems = [
        f"{what}: lost {list(wanted - got)}, doubled {list(got - wanted)}"
        for what, each in arrived.items()
        if (got := Counter(each)) != wanted
    ]
    kept = await app.value("select count(*) from tocsin.inbox where user_id <> all ($1)", USERS)
    return problems + ([] if kept == rows else [f"{kept} of {rows} past inbox rows are left"])
