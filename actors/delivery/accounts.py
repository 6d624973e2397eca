"""A medium's accounts, and which of them may send a delivery."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, Generic

from attrs import evolve

from actors.delivery.account import Account
from actors.delivery.breaker import Breaker
from actors.delivery.provider import Context, M, Provider
from supervision.settings import SettingError

# The accounts that may send a delivery, in order of preference.
Route = Sequence[Account[M]]


class Accounts(Generic[M]):
    def __init__(
        self,
        section: str,
        settings: Mapping[type[Provider[M]], Any],
        context: Context,
        public_url: str | None,
    ) -> None:
        """`settings` has each provider's, in order of preference. Raises `SettingError`."""
        self.providers = {kind.name: kind for kind in settings}
        self.health: list[Breaker] = []
        self.operators: dict[str, Account[M]] = {}
        self._context = context
        self._public_url = public_url
        for kind, own in settings.items():
            prefix = "" if kind.name == section else f"{kind.name}."
            missing = f"{section}.{prefix}{kind.sends_with} is not set"
            self.health.append(Breaker(kind.name, missing=None if kind.can_send(own) else missing))
            if kind.can_send(own) or (kind.verifies_with and getattr(own, kind.verifies_with)):
                try:
                    provider = kind(own, evolve(context, hook_url=self._hook_url(kind)))
                except SettingError as error:
                    raise SettingError(prefix + error.key, error.problem) from None
                self.operators[kind.name] = Account(provider, self.health[-1])
        self.route: Route[M] = tuple(
            each for each in self.operators.values() if each.breaker.state != "unconfigured"
        )

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        async with self._context.network.connect(), AsyncExitStack() as stack:
            for account in self.operators.values():
                await stack.enter_async_context(account.provider.connect())
            yield

    def _hook_url(self, kind: type[Provider[M]]) -> str | None:
        return self._public_url + kind.hook.path if self._public_url and kind.hook else None
