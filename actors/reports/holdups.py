"""Why work that is due has not been done, as far as the running daemons can tell."""

from collections.abc import Sequence

from attrs import frozen

from actors.media import all_providers
from storage.connection import daemons
from storage.connection.daemons import ListedDaemon
from storage.connection.database import Database
from storage.records import Json


@frozen
class Holdups:
    _daemons: Sequence[ListedDaemon]

    @classmethod
    async def read(cls, database: Database) -> "Holdups":
        return cls([each for each in await daemons.listed(database) if each.state != "silent"])

    @property
    def of_claimed_work(self) -> str | None:
        return None if self._daemons else "no daemon is running"

    @property
    def of_new_work(self) -> str | None:
        if any(each.state == "running" for each in self._daemons):
            return None
        return self.of_claimed_work or "every daemon is drained"

    def of(self, delivery: Json) -> str | None:
        if holdup := self.of_new_work or self.of_refusals(delivery):
            return holdup
        if _providers_of(delivery) and not self._usable(delivery) and not _own_accounts(delivery):
            return "no running daemon has credentials for it"
        return None

    def of_refusals(self, delivery: Json) -> str | None:
        """These hold even a send that is under way, which is then only a probe."""
        if refusal := delivery["refusal"]:
            return f"its own sender is refused ({refusal.partition(': ')[2]})"
        if own := _own_accounts(delivery):
            if any(each["state"] != "paused" for each in own.values()):
                return None
            name, account = next(iter(own.items()))
            return f"its workspace's {name} account is paused ({account['reason']})"
        usable = self._usable(delivery)
        if usable and all(report["state"] == "paused" for _, report in usable):
            name, report = usable[0]
            return f"{name} is paused ({report['last_reply']}). Check {report['check']}"
        return None

    def _usable(self, delivery: Json) -> list[tuple[str, Json]]:
        return [
            (name, report)
            for daemon in self._daemons
            if daemon.state == "running"
            for name in _providers_of(delivery)
            if (report := daemon.providers.get(name)) and report["state"] != "unconfigured"
        ]


def _providers_of(delivery: Json) -> list[str]:
    return [name for name, each in all_providers().items() if each.platform == delivery["medium"]]


def _own_accounts(delivery: Json) -> dict[str, Json]:
    """Its workspace's, for its medium."""
    accounts = delivery["accounts"] or {}
    return {name: accounts[name] for name in _providers_of(delivery) if name in accounts}
