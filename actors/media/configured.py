"""The media as one daemon has them configured."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar
from uuid import UUID

from actors.delivery.breaker import Breaker
from actors.delivery.failover import ProviderDispatcher
from actors.media.addressed import AddressedMedium
from actors.media.medium import Medium
from storage.batches.records import Batch
from storage.records import Device, Recipient, Workspace

M = TypeVar("M", bound=Medium)


class Media:
    def __init__(self, media: Iterable[Medium]) -> None:
        self._by_name = {medium.name: medium for medium in media}
        self.all_followers = [medium for medium in self if medium.follows_inbox]
        self.usual_followers = [each for each in self.all_followers if each.contact is None]
        self.addressed = {each.name: each for each in self if isinstance(each, AddressedMedium)}
        self.receivers = {name: each for m in self for name, each in m.receivers.items()}
        self.linkers = {each.name: each.linker for each in self if each.linker}
        self.dispatchers = [
            each.dispatcher for each in self if isinstance(each.dispatcher, ProviderDispatcher)
        ]
        self.active_delay = max((medium.active_delay for medium in self), default=0)
        self.device_platforms = [
            platform for each in self if each.destination is Device for platform in each.configured
        ]

    def __iter__(self) -> Iterator[Medium]:
        return iter(self._by_name.values())

    def __getitem__(self, name: str) -> Medium:
        return self._by_name[name]

    def address_hash(self, batch: Batch, who: Recipient) -> UUID | None:
        return self[batch.key.medium].address_hash(batch, who)

    def offered(self, who: Recipient, category: str, workspace: Workspace) -> list[str]:
        """The columns of the preference grid that are worth showing in a category's row."""
        return [medium.name for medium in self if medium.can_matter(who, category, workspace)]

    def of(self, kind: type[M]) -> M:
        """For an HTTP route that belongs to one medium."""
        return next(medium for medium in self if isinstance(medium, kind))

    def provider_reports(self) -> dict[str, dict[str, Any]]:
        """Each provider's entry in `status`. A paused one names the setting to check."""
        reports = {}
        for medium in self:
            for health in medium.health:
                report, known = health.report(), medium.provider_hints().get(health.name)
                check = None
                if known and health.state == "paused":
                    check = known.setting_to_check(report["last_reply"] or "")
                reports[health.name] = report | {"check": check}
        return reports

    @property
    def missing(self) -> list[Breaker]:
        """The providers that are not set up, apart from those that another stands in for."""
        return [
            provider
            for medium in self
            for provider in medium.health
            if provider.state == "unconfigured" and not (medium.providers and medium.configured)
        ]
