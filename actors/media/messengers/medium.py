"""A messenger follows the inbox as push does, and keeps each message true once it has been sent.

An edit or a retraction queues a delivery that `revises` the one that sent the message. That has no
text of its own: at each attempt it reads what the inbox has now, and deletes the message if that
is nothing. So revisions may be repeated, and need no order.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from attrs import evolve, frozen

from actors.batches.composing import BEING_REWRITTEN
from actors.delivery.attempts import Checked
from actors.delivery.findings import Finding
from actors.delivery.limits import PipelineLimits
from actors.media.addressed import AddressedMedium
from actors.media.context import RoundContext
from actors.media.following import LINES_IN_A_SUMMARY, InboxFollower, followed_rows, quoted, summary
from actors.media.medium import Shared
from actors.media.messengers.dispatcher import Chat, MessengerDispatcher, post_of
from actors.media.messengers.provider import OTHER_ACCOUNT, UNCHANGEABLE
from actors.media.previews import Scene, Shown
from actors.media.webhooks.posts.text import Post
from actors.rules.policy.fence import Fence
from actors.rules.policy.gate import Gate, Reason
from actors.rules.policy.preferences import Preferences
from actors.rules.policy.summaries import Message
from actors.rules.policy.timing import Pacing
from storage.delivery import messages
from storage.delivery.messages import Revision
from storage.fanout import facts
from storage.fanout.pages import AddressedSend, Page, Skip
from storage.records import Address, Content, Delivery, Outcome, Recipient, Verdict, Workspace
from supervision.settings import positive

IN_FLIGHT = 100
# A claimed message waits for its account's rate, so one workspace holds only a few at a time.
IN_FLIGHT_FOR_A_WORKSPACE = 20
STALE_AFTER = 86400

# Both services take about one message a second in one chat.
SECONDS_BETWEEN_MESSAGES = 1.0
# How often a counted row's message is changed in a burst. It leaves the chat room for others.
SECONDS_BETWEEN_COUNTS = 2.0
NOTHING_TO_CHANGE = "nothing_to_change"
REASONS = {
    Reason.INVALID_ADDRESS.value: "their contact had been removed",
    Reason.SUPPRESSED.value: "their contact is deactivated",
    UNCHANGEABLE: "the service will no longer change or delete that message",
    OTHER_ACCOUNT: "a workspace's own account reaches only that workspace's contacts, with kinds "
    "that are not sensitive, and no other account reaches those",
    NOTHING_TO_CHANGE: "the message had not been sent, or a later change covers this one",
    "paced": "the service takes only so many messages, so this one waits for its turn",
}


@frozen(kw_only=True, slots=False)
class MessengerSettings:
    max_attempts: int = positive(8)
    retry_base: float = positive(5)
    retry_cap: float = positive(600)

    @property
    def limits(self) -> PipelineLimits:
        return PipelineLimits(
            concurrency=IN_FLIGHT,
            key_concurrency=IN_FLIGHT_FOR_A_WORKSPACE,
            batch_size=IN_FLIGHT_FOR_A_WORKSPACE,
            max_attempts=self.max_attempts,
            retry_base=self.retry_base,
            retry_cap=self.retry_cap,
            stale_after=STALE_AFTER,
        )


class Messenger(InboxFollower, AddressedMedium):
    is_usual = False
    revises_messages = True
    reasons: ClassVar[Mapping[str, str]] = REASONS
    dispatcher_type: ClassVar[type[MessengerDispatcher]] = MessengerDispatcher

    def __init__(self, settings: MessengerSettings, shared: Shared) -> None:
        super().__init__(settings, shared)
        self._dispatcher = self.dispatcher_type(self.accounts(settings))
        self.send_through(self._dispatcher)
        self.limits = settings.limits

    @classmethod
    def as_shown(cls, post: Post) -> Post:
        """For the preview: what is left of a post once it has been cut to the service's limits."""
        raise NotImplementedError

    def can_matter(self, who: Recipient, category: str, workspace: Workspace) -> bool:
        return self.address_of(who) is not None

    def is_allowed(self, fence: Fence, user_id: str | None, address: str | None) -> bool:
        return fence.allows_user(user_id)

    def follow_inbox(
        self,
        page: Page,
        who: Recipient,
        wants: Preferences,
        content: Content,
        context: RoundContext,
    ) -> None:
        """Most people have no contact, so that alone is not recorded as a reason."""
        if self.address_of(who) is None:
            return
        # Or it could be quoted in a summary, which the workspace's account would then not send.
        is_kept = self.shared.catalog.is_kept_from_tenants(page.event.kind)
        why: str | None = OTHER_ACCOUNT
        if not (is_kept and self.has_account(context.workspace)):
            why = super().follow_inbox(page, who, wants, content, context)
        if why:
            page.skips.append(Skip(who.id, self.name, why))

    def send_now(self, page: Page, who: Recipient, content: Content, gate: Gate) -> None:
        address, address_hash, platform = self.destination_of(who, None)
        page.to_addresses.append(
            AddressedSend(
                who.id,
                page.variant(content),
                address,
                address_hash,
                held_until=None,
                held_by=None,
                failed_id=None,
                platform=platform,
                stale_at=self.limits.stale_at(gate.at),
            )
        )

    def pacing_of(self, pacing: Pacing) -> Pacing:
        """A change disturbs nobody, so it need not wait for the end of the window."""
        return evolve(pacing, window=pacing.window and min(pacing.window, SECONDS_BETWEEN_COUNTS))

    def with_row(self, delivery: Delivery[Chat], message: Message) -> Delivery[Chat]:
        _, text = message.shown[-1]
        rule = self.shared.catalog.rule(message.batch.key.kind, message.batch.key.envelope)
        window = (rule.pacing.window if rule else None) or 0
        chat = evolve(delivery.target, counted_in=text.counted_in, window=window)
        return evolve(delivery, content=text.content, target=chat)

    async def recheck(self, batch: Sequence[Delivery[Address]]) -> list[Checked]:
        """A message's text is read only once it is its turn, so the chat's last word is true."""
        chats = await messages.chats(self.shared.database, batch, SECONDS_BETWEEN_MESSAGES)
        checked: list[Checked] = []
        ready: list[Delivery[Any]] = []
        for send in batch:
            wait, last_sent, by_own_account = chats.get(send.id, (0, None, None))
            if wait:
                checked.append((send, Outcome(Verdict.DEFERRED, "paced", retry_after=wait)))
            else:
                chat = Chat(
                    send.target.address,
                    send.target.message_id,
                    last_sent=last_sent,
                    by_own_account=by_own_account,
                )
                ready.append(evolve(send, target=chat))
        if news := [each for each in ready if each.revises is None]:
            for send, stop in await super().recheck(news):
                checked.append((send if stop else await self._counted_up(send), stop))
        if revisions := [each for each in ready if each.revises]:
            checked += await self._recheck_revisions(revisions)
        return checked

    async def _readdressed(self, send: Delivery[Any], user: Recipient | None) -> Delivery[Address]:
        """What is known of the old chat must not go with a message to a new one."""
        moved: Delivery[Any] = await super()._readdressed(send, user)
        return (
            moved if moved is send else evolve(moved, target=evolve(moved.target, last_sent=None))
        )

    async def _counted_up(self, send: Delivery[Any]) -> Delivery[Any]:
        if (chat := send.target).counted_in is None:
            return send
        changes = await messages.count_up(self.shared.database, send, chat.counted_in, chat.window)
        return evolve(send, target=evolve(chat, changes=changes))

    async def _recheck_revisions(self, sends: Sequence[Delivery[Chat]]) -> list[Checked]:
        """Preferences stop no revision, since it tells nobody anything new."""
        database = self.shared.database
        found = await database.transact(
            messages.revisions, sends, LINES_IN_A_SUMMARY, self.longest_body
        )
        users: dict[str | None, list[str]] = {}
        for send in sends:
            if revision := found.get(send.id):
                users.setdefault(revision.workspace, []).append(send.user_id or "")
        people = await facts.people(database, users)
        return [
            self._revised(send, revision, people[revision.workspace, send.user_id or ""])
            if (revision := found.get(send.id)) and revision.provider_id
            else (send, Outcome(Verdict.CANCELLED, NOTHING_TO_CHANGE))
            for send in sends
        ]

    def _revised(self, send: Delivery[Chat], revision: Revision, who: Recipient) -> Checked:
        catalog, texts = self.shared.catalog, revision.texts
        if any(text.is_stale for text in texts):
            return send, BEING_REWRITTEN
        if texts and self.address_of(who) != send.target.address:
            return send, Outcome(Verdict.CANCELLED, Reason.INVALID_ADDRESS)
        content = texts[0].content if texts else Content(revision.kind or "", None, "")
        if revision.size > 1:
            content = summary(texts, revision.size, catalog.wording.words(who.locale))
        revised = evolve(
            send,
            content=content,
            sections=quoted(texts),
            target=evolve(
                send.target,
                changes=revision.provider_id,
                is_deletion=not texts,
                by_own_account=revision.by_own_account,
            ),
            workspace=revision.workspace,
            brand=revision.brand.over(catalog.brand),
        )
        return revised, None

    async def check(self) -> list[Finding]:
        return await self._dispatcher.check()

    @classmethod
    def preview(cls, settings: Any, scene: Scene) -> Iterator[Shown]:
        for row in followed_rows(scene):
            post = cls.as_shown(post_of(row.content, scene.catalog.brand.app_url))
            yield evolve(
                row.shown,
                medium=cls.name,
                look="post",
                title=post.title,
                body=post.body,
                url=post.link,
                image=None,
                actions=[{"label": each.label, "url": each.url} for each in post.actions],
            )
