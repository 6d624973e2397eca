"""What a messenger's provider adds to the interface: changing and deleting what it has sent."""

from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager

import httpx
from attrs import evolve, frozen

from actors.delivery.provider import RATE_LIMITED, NotReady, Provider
from actors.media.webhooks.posts.text import Post
from actors.transport.replies import excerpt, retry_after
from storage.records import Outcome, Verdict

UNCHANGEABLE = "unchangeable"
OTHER_ACCOUNT = "other_account"


@frozen(kw_only=True)
class DirectMessage:
    """It replaces the message with the provider's id `changes`, or with no `post` deletes that.

    If the service refuses, one that `has_news` is sent as a new message. `last_sent` is the
    provider's id of the latest message to the same address. If its workspace has an account,
    `by_own_account` says whether the address belongs to that one or to the operator's.
    """

    address: str
    post: Post | None
    changes: str | None = None
    has_news: bool = True
    last_sent: str | None = None
    by_own_account: bool | None = None


class MessengerProvider(Provider[DirectMessage]):
    """Its id for a message must be enough to change or delete that message."""

    async def post(
        self, message: DirectMessage, post: Post, leaving: Callable[[], None]
    ) -> Outcome:
        raise NotImplementedError

    async def change(self, provider_id: str, post: Post, leaving: Callable[[], None]) -> Outcome:
        """Like `delete`, it gives `GONE` if the message can no longer be reached."""
        raise NotImplementedError

    async def delete(self, provider_id: str, leaving: Callable[[], None]) -> Outcome:
        raise NotImplementedError

    def takes(self, message: DirectMessage) -> bool:
        return message.by_own_account in (None, self.context.workspace is not None)

    @asynccontextmanager
    async def prepare(self, message: DirectMessage) -> AsyncIterator[DirectMessage]:
        if not self.takes(message):  # Nor does any other account that the message may use.
            raise NotReady(Outcome(Verdict.CANCELLED, OTHER_ACCOUNT))
        yield message

    async def send(self, message: DirectMessage, leaving: Callable[[], None]) -> Outcome:
        if message.changes:
            outcome = await self._revise(message.changes, message.post, leaving)
            if outcome.verdict not in (Verdict.CANCELLED, Verdict.DROP) or not message.has_news:
                return outcome
        assert message.post is not None
        return await self.post(message, message.post, leaving)

    async def _revise(self, sent: str, post: Post | None, leaving: Callable[[], None]) -> Outcome:
        outcome = await (self.change(sent, post, leaving) if post else self.delete(sent, leaving))
        if outcome.verdict is Verdict.GONE:
            return Outcome(Verdict.CANCELLED, UNCHANGEABLE)
        provider_id = sent if outcome.verdict is Verdict.SENT else None
        return evolve(outcome, provider_id=provider_id, may_have_arrived=False)  # Safe to repeat.


def outcome_of_status(response: httpx.Response, hide: Iterable[str]) -> Outcome:
    """For an answer that is not in the service's own form, such as a proxy's page."""
    status, words, wait = (
        response.status_code,
        excerpt(response.read(), hide),
        retry_after(response),
    )
    if status == 429:
        return Outcome(Verdict.DEFERRED, RATE_LIMITED, retry_after=wait or 1)
    if response.is_server_error or response.is_success or status == 408:
        is_unsure = status != 503  # Which says that the request was not handled.
        return Outcome(
            Verdict.RETRY, f"http_{status}", words or None, wait, may_have_arrived=is_unsure
        )
    is_our_setting = status < 400 or status in (401, 403, 404, 405, 407)
    verdict = Verdict.PAUSED if is_our_setting else Verdict.DROP
    return Outcome(verdict, f"http_{status}", words or None)
