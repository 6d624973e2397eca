"""What the operator has decided, as fan-out needs it."""

from attrs import define, evolve, field

from actors.fanout.settings import FanoutSettings
from actors.media.configured import Media
from actors.rules.catalog.current import CurrentCatalog
from actors.rules.catalog.parser import Catalog
from actors.rules.chat.routing import ChatOptions


@define(kw_only=True, eq=False)
class Policy:
    settings: FanoutSettings
    current_catalog: CurrentCatalog
    media: Media
    max_attempts: int
    _pinned: "Policy | None" = field(default=None, init=False)

    @property
    def catalog(self) -> Catalog:
        return self.current_catalog.value

    def pinned(self) -> "Policy":
        """For walks, which a reload must not change half way."""
        if self._pinned is None or self._pinned.catalog is not self.catalog:
            self._pinned = evolve(self, current_catalog=CurrentCatalog(self.catalog))
        return self._pinned

    @property
    def chat(self) -> ChatOptions:
        return ChatOptions(
            wording=self.catalog.wording,
            reactions_to_author_only=self.settings.reactions == "author",
            everyone_words=self.settings.everyone_words,
            is_markdown=self.settings.markup == "markdown",
        )
