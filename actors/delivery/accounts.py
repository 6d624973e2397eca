"""A medium's accounts: which of them may send a delivery, and how many deliveries to claim."""

import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, Generic, NamedTuple

from attrs import evolve

from actors.delivery.account import Account, Route, attempt_counter
from actors.delivery.breaker import Breaker
from actors.delivery.provider import Context, M, Provider
from actors.delivery.tenants import Tenant, Tenants
from actors.rules.catalog.current import CurrentCatalog
from actors.rules.policy.fence import Fence
from storage.directory import accounts
from storage.records import Address, Delivery
from supervision.settings import SettingError

# While nothing of a concurrency key can go, one is still claimed this often, to see whether its
# workspace has changed its account, or has set one up.
SECONDS_FOR_A_TENANT, SECONDS_FOR_THE_OPERATOR = 5.0, 60.0
MOST_KEYS = 20_000


class _Owner(NamedTuple):
    """Whose account had the last sends of a concurrency key. Without a tenant, the operator's."""

    tenant: Tenant[Any] | None
    trusted_until: float


class Accounts(Generic[M]):
    def __init__(
        self,
        section: str,
        settings: Mapping[type[Provider[M]], Any],
        context: Context,
        catalog: CurrentCatalog,
        fence: Fence,
    ) -> None:
        """`settings` has each provider's, in order of preference. Raises `SettingError`."""
        self.health: list[Breaker] = []
        self.operators: dict[str, Account[M]] = {}
        self.tenants = Tenants(list(settings), context, fence)
        self.database = context.database
        self._network = context.network
        self._catalog = catalog
        self._owners: dict[str, _Owner] = {}
        counter = attempt_counter(context.database)
        for kind, own in settings.items():
            name = kind.account_name or kind.name
            prefix = "" if name == section else f"{name}."
            missing = f"{section}.{prefix}{kind.sends_with} is not set"
            self.health.append(Breaker(kind.name, missing=None if kind.can_send(own) else missing))
            if kind.is_set_up(own):
                try:
                    provider = kind(own, evolve(context, hook_url=context.url_of(kind.hook)))
                except SettingError as error:
                    raise SettingError(prefix + error.key, error.problem) from None
                self.operators[kind.name] = Account(kind.name, provider, self.health[-1], counter)
        self._senders = tuple(a for a in self.operators.values() if a.breaker.state == "ok")
        self.route: Route[M] = self._senders

    def prefer(self, names: Sequence[str]) -> None:
        """New messages go only by these, in this order. Raises `SettingError`."""
        senders = {each.name: each for each in self._senders}
        for name in names:
            if name not in senders:
                known = next((each for each in self.health if each.name == name), None)
                choices = ", ".join(each.name for each in self.health)
                why = known.reason if known else f"the providers are {choices}"
                raise SettingError("providers", f'has "{name}", but {why}')
        self.route = tuple(senders[name] for name in dict.fromkeys(names))

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        async with (
            self._network.connect(),
            self.tenants.network.connect(),
            AsyncExitStack() as stack,
        ):
            for account in self.operators.values():
                await stack.enter_async_context(account.provider.connect())
            yield

    async def routes(
        self, batch: Sequence[Delivery[Address]]
    ) -> list[tuple[Tenant[M] | None, Route[M]]]:
        """For each delivery, its workspace if that has an account that sends, and its route."""
        found = await self.tenants.of(self.database, {d.workspace for d in batch if d.workspace})
        tenants: Mapping[str | None, Tenant[M]] = {k: v for k, v in found.items() if v.route}
        sensitive = await self._sensitive([each for each in batch if each.workspace in tenants])
        routes = []
        for delivery in batch:
            tenant, route = tenants.get(delivery.workspace), self.route
            own = tenant.route if tenant else ()
            if tenant is None or delivery.id in sensitive:
                self._note_owner(delivery.concurrency_key, None)
            else:
                self._note_owner(delivery.concurrency_key, tenant)
                route = (*own, *(route if tenant.falls_back else ()))
            if delivery.provider and delivery.may_have_left:
                route = _from_its_account(delivery, route) or _from_its_account(
                    delivery, (*own, *self._senders)
                )
            routes.append((tenant, route))
        return routes

    def only_for_reports(self, workspace: str | None) -> list[Account[M]]:
        """The workspace's accounts that send nothing new, or with None the operator's."""
        if workspace is None:
            return [each for each in self.operators.values() if each not in self.route]
        return [each for each in self.tenants.known(workspace).values() if not each.sends]

    def is_a_tenants(self, concurrency_key: str) -> bool:
        owner = self._owners.get(concurrency_key)
        return bool(owner and owner.tenant)

    def is_proven(self, concurrency_key: str) -> bool:
        """Whether it goes by a workspace's own account, and that is answering."""
        owner = self._owners.get(concurrency_key)
        return bool(owner and owner.tenant and owner.tenant.answering)

    def allowance(self, concurrency_key: str) -> int | None:
        tenant, trusted_until = self._owners.get(concurrency_key, (None, 0))
        route = self.route
        if tenant:
            route = (*tenant.route, *(route if tenant.falls_back else ()))
        allowances = [account.breaker.allowance() for account in route]
        best = None if None in allowances else max((n or 0 for n in allowances), default=None)
        if best == 0 and trusted_until < time.monotonic():
            best = 1
        if tenant is None:
            return best
        slots = tenant.allowance(concurrency_key)
        return slots if best is None else min(best, slots)

    async def _sensitive(self, batch: Sequence[Delivery[Address]]) -> set[int]:
        """The ids of those that no tenant's server may read. A digest may quote such a kind."""
        catalog = self._catalog.value
        # Another daemon's catalog may have a kind that this one's lacks.
        unknown = {each.event_id for each in batch if not catalog.knows(each.content.type)}
        secret = await accounts.secret_events(self.database, unknown)

        def is_sensitive(delivery: Delivery[Address]) -> bool:
            texts = delivery.content, *(text for s in delivery.sections for text in s.entries)
            is_kept = any(catalog.is_kept_from_tenants(each.type) for each in texts)
            return is_kept or delivery.event_id in secret

        return {each.id for each in batch if is_sensitive(each)}

    def _note_owner(self, concurrency_key: str, tenant: Tenant[M] | None) -> None:
        self._owners.pop(concurrency_key, None)
        if len(self._owners) >= MOST_KEYS:
            del self._owners[next(iter(self._owners))]
        seconds = SECONDS_FOR_A_TENANT if tenant else SECONDS_FOR_THE_OPERATOR
        self._owners[concurrency_key] = _Owner(tenant, time.monotonic() + seconds)


def _from_its_account(delivery: Delivery[Address], route: Route[M]) -> Route[M]:
    """Only the account that may have sent a message can tell a repeat from a new one.

    The rest of the route stays, in case that account finds that it had not.
    """
    for place, account in enumerate(route):
        if (account.name, account.workspace) == (delivery.provider, delivery.provider_workspace):
            return route[place:]
    return ()
