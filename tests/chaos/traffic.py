"""An application at work: a connection for each tenant, in multi-statement transactions."""

import itertools
import time
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import asyncpg
import trio

from tests.chaos.model import Model
from tests.chaos.tenant import Tenant
from tests.support.database import connect

TENANTS = ("a", "b")
# Enough for every action of a tenant to come up twice.
FEWEST_ACTIONS = 50
LOST = (OSError, asyncpg.PostgresConnectionError, asyncpg.OperatorInterventionError)
LAST_COMMIT = "select highlight_words[1]::integer from tocsin.preferences where user_id = $1"


class Traffic:
    """Any error ends the run, but for a connection that was lost while `crashes` went up."""

    def __init__(self, url, sandbox, seed):
        self.model = Model()
        self.transactions = 0
        self.longest_call = 0.0
        self.crashes = 0
        self.database_is_up = trio.Event()
        self.database_is_up.set()
        self._url = url
        self._hook = sandbox.webhooks.endpoint()
        self._tenants = [Tenant(name, seed, self.model, sandbox, self._hook) for name in TENANTS]
        self._is_ending = False

    @asynccontextmanager
    async def flowing(self):
        async with self._connect() as app:
            await app.call(
                "set_webhook", "domain", {"url": self._hook.url, "secret": self._hook.secret}
            )
            for tenant in self._tenants:
                for call in tenant.set_up():
                    await app.call(*call)
        async with trio.open_nursery() as nursery:
            for tenant in self._tenants:
                nursery.start_soon(self._work, tenant)
            yield self
            self._is_ending = True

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
            crashes = self.crashes
            try:
                async with self._connect() as app:
                    last = await app.value(LAST_COMMIT, f"{tenant.name}-clerk")
                    if current and current[0] != last:
                        await self._commit(app, *current)
                    for current in transactions:
                        await self._commit(app, *current)
                    return
            except (*LOST, asyncpg.InterfaceError):
                if self.crashes == crashes:
                    raise

    async def _commit(self, app, number, calls, pause):
        if number % 7 == 3:  # The model knows nothing of this one, so nobody may hear of it.
            await app.execute("begin")
            await app.call("enqueue", "notify", {"group": "everyone", "title": "Rolled back"})
            await app.execute("rollback")
        await app.execute("begin")
        took = []
        for call in calls:
            began = time.monotonic()
            await app.call(*map(_from_now, call))
            took.append(time.monotonic() - began)
        self.longest_call = max(self.longest_call, *took)
        await trio.sleep(pause / 4)  # Holds its locks a while, and lets later ids commit first.
        await app.execute("commit")
        self.transactions += 1
        await trio.sleep(pause + min(5 * sum(took), 2))  # A slow machine gets less traffic.


def _from_now(argument):
    return datetime.now(UTC) + argument if isinstance(argument, timedelta) else argument
