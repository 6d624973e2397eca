"""Makes a checked delivery into what a messenger's provider is asked to do."""

from attrs import evolve, frozen

from actors.delivery.account import Account
from actors.delivery.failover import ProviderDispatcher
from actors.media.messengers.provider import DirectMessage
from actors.media.webhooks.posts.text import Link, Post
from actors.rules.displays import Display
from storage.records import Address, Content, Delivery, Outcome


@frozen
class Chat(Address):
    """An address, with what the last check has found out about the messages that it has had.

    `changes`, `last_sent` and `by_own_account` are as in `DirectMessage`. `counted_in` is the batch
    of a counted inbox row, whose message may be changed for `window` seconds.
    """

    changes: str | None = None
    is_deletion: bool = False
    last_sent: str | None = None
    by_own_account: bool | None = None
    counted_in: int | None = None
    window: float = 0


def post_of(content: Content, app_url: str | None) -> Post:
    """An inbox row's title, body, link and actions. An action that is no web link is left out."""
    post = Post.of(evolve(content, plain_body=content.plain_body or content.body), app_url)
    links = (Link.of(each.url, app_url, each.label) for each in Display.of(content).actions)
    return evolve(post, actions=tuple(filter(None, links)))


class MessengerDispatcher(ProviderDispatcher[DirectMessage]):
    async def compose(
        self, delivery: Delivery[Address], account: Account[DirectMessage]
    ) -> DirectMessage | Outcome:
        chat = delivery.target
        assert isinstance(chat, Chat)
        return DirectMessage(
            address=chat.address,
            post=None if chat.is_deletion else post_of(delivery.content, delivery.brand.app_url),
            changes=chat.changes,
            has_news=delivery.revises is None,
            last_sent=chat.last_sent,
            by_own_account=chat.by_own_account,
        )
