"""An application at work: a connection for each tenant, in multi-statement transactions."""

import itertools
import time
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime, timedelta
from string import ascii_lowercase

import asyncpg
import trio

from tests.chaos.crowd import Crowd
from tests.chaos.model import Model
from tests.chaos.stage import ripen
from tests.chaos.tenant import Tenant
from tests.chaos.tracker import Tracker
from tests.support.database import connect

# Enough for every action of a tenant to come up.
FEWEST_ACTIONS = 50
LOST = (
    OSError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InterfaceError,
    asyncpg.TargetServerAttributeNotMatched,
)
LAST_COMMIT = "select highlight_words[1]::integer from tocsin.preferences where user_id = $1"


class Traffic:
    """Any error ends the run, but for a connection that was lost while `crashes` went up."""

    def __init__(
        self, url, sandbox, seed, *, store=None, broadcast_rows=0, seconds=0, workspaces=1
    ):
        """Without a `store`, every attachment is in its payload. One tenant has no workspace."""
        self.model = Model()
        self.transactions = 0
        self.longest_call = 0.0
        self.crashes = 0
        self.database_is_up = trio.Event()
        self.database_is_up.set()
        self._url = url
        self._workspaces = ascii_lowercase[1 : 1 + workspaces]
        self._hook = sandbox.webhooks.endpoint()
        self._common = seed, self.model, sandbox, store, self._hook
        self.crowd = Crowd(*self._common, rows=broadcast_rows, seconds=seconds)
        self._is_ending = False

    @asynccontextmanager
    async def flowing(self, *, as_released=False):
        """With `as_released`, it keeps to what release 1.0 has until `use_everything`."""
        async with self._connect() as app:
            await app.call(
                "set_webhook", "domain", {"url": self._hook.url, "secret": self._hook.secret}
            )
        async with trio.open_nursery() as self._nursery:
            await self._begin(Tenant("a", *self._common))
            if self.crowd.wanted:
                await self._begin(self.crowd)
            if not as_released:
                await self.use_everything()
            yield self
            self._is_ending = True

    async def use_everything(self):
        self.crowd.has_batches = True
        for name in self._workspaces:
            kind = Tracker if name == "b" else Tenant
            await self._begin(kind(name, *self._common, has_workspace=True))

    async def ripen_meanwhile(self):
        """It needs a role that may change the private tables."""
        while True:
            await self.database_is_up.wait()
            with self._unless_crashed():
                async with self._connect() as app:
                    await ripen(app)
            await trio.sleep(2)

    @contextmanager
    def _unless_crashed(self):
        crashes = self.crashes
        try:
            yield
        except LOST:
            if self.crashes == crashes:
                raise

    async def _begin(self, tenant):
        async with self._connect() as app:
            for call in tenant.set_up():
                await _make(app, *call)
        self._nursery.start_soon(self._work, tenant)

    def _connect(self):
        return connect(self._url, statement_cache_size=0)  # As a pooler needs.

    def _transactions(self, tenant):
        actions = 0
        for number in itertools.count():
            if self._is_ending and actions >= FEWEST_ACTIONS:
                return
            size = tenant.dice.randint(2, 5)
            actions += size
            calls = [call for _ in range(size) for call in tenant.next_calls()]
            # A receipt, which tells after a crash whether the transaction committed.
            receipt = "set_preferences", f"{tenant.name}-clerk", {"highlight_words": [str(number)]}
            yield number, [*calls, receipt], tenant.dice.uniform(0.1, 0.5)

    async def _work(self, tenant):
        transactions, current = self._transactions(tenant), None
        while True:
            await self.database_is_up.wait()
            with self._unless_crashed():
                async with self._connect() as app:
                    last = await app.value(LAST_COMMIT, f"{tenant.name}-clerk")
                    if current and current[0] != last:
                        await self._commit(app, *current)
                    for current in transactions:
                        await self._commit(app, *current)
                    return

    async def _commit(self, app, number, calls, pause):
        if number % 7 == 3:  # The model knows nothing of this one, so nobody may hear of it.
            await app.execute("begin")
            await app.call("enqueue", "notify", {"group": "everyone", "title": "Rolled back"})
            await app.execute("rollback")
        await app.execute("begin")
        took = []
        for call in calls:
            began = time.monotonic()
            await _make(app, *call)
            took.append(time.monotonic() - began)
        self.longest_call = max(self.longest_call, *took)
        await trio.sleep(pause / 4)  # Holds its locks a while, and lets later ids commit first.
        await app.execute("commit")
        self.transactions += 1
        await trio.sleep(pause + min(5 * sum(took), 2))  # A slow machine gets less traffic.


async def _make(app, function_or_query, *arguments):
    call = app.execute if " " in function_or_query else app.call
    await call(function_or_query, *map(_from_now, arguments))


def _from_now(argument):
    return datetime.now(UTC) + argument if isinstance(argument, timedelta) else argument
