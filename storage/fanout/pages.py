"""Writes pages of fan-out: each one's rows, and its event's cursor."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from attrs import astuple, define, field, frozen

from storage.batches import joining
from storage.batches.joining import KeptPayload
from storage.batches.records import Arrival, BatchKey, Member, Terms
from storage.connection.database import Connection
from storage.delivery import attachments, invitations
from storage.delivery.deliveries import queue_of
from storage.directory import workspaces
from storage.records import Content, DeliveryQueue, Disclosure, Event, Priority, Recipient
from storage.sql import columns, load_queries

SQL = load_queries("fanout/pages", "fanout/edits")

# Characters of a post's body that are kept: more than any service shows.
LONGEST_POST = 4096


class Skip(NamedTuple):
    """`address` is for someone who is no user. One that cannot be used has no hash here."""

    user_id: str | None
    medium: str
    reason: str
    address: str | None = None
    address_hash: UUID | None = None


class Reader(NamedTuple):
    """Someone whose inbox row is worded at commit, and the reason that no device gets it."""

    who: Recipient
    kept_on_row: str | None


class AddressedSend(NamedTuple):
    user_id: str | None
    variant: int
    address: str
    address_hash: UUID
    held_until: datetime | None
    held_by: str | None
    failed_id: int | None
    platform: str
    stale_at: datetime | None


@define
class Tally:
    duplicates: int = 0
    skipped: int = 0
    emails_requested: int = 0
    emails_queued: int = 0
    emails_refused: int = 0


@define(kw_only=True)
class Page:
    """`progress` is where the next page starts, and None on the last."""

    event: Event
    number: int
    priority: Priority
    channel: str | None
    workspace: str | None
    sender: str | None
    expires_at: datetime | None
    rows_expire_at: datetime | None = None  # Only a sensitive kind's inbox rows do.
    category: str | None = None
    history: Mapping[str, str] = field(factory=dict)  # An old row's `created_at` and `read_at`.
    progress: str | None = None
    mentions: str | None = None
    calls_webhooks: bool = False
    post: Content | None = None  # What those of them that post in a room get.
    disclosure: Disclosure = field(factory=Disclosure)
    rewrites_message: bool = False
    edited_plain_body: str | None = None
    wording_error: str | None = None  # Why some have the catalog's text, and not the workspace's.
    all_mentions: str | None = None  # After an edit: everyone the message has ever mentioned.

    tally: Tally = field(factory=Tally)
    has_common_texts: bool = False  # They are a broadcast's, and say nothing of their readers.
    variants: dict[Content, int] = field(factory=dict)
    # Users, by their text's variant and the reason that no device of theirs gets it.
    inbox: dict[tuple[int, str | None], list[str]] = field(factory=lambda: defaultdict(list))
    to_devices: list[str] = field(factory=list)  # Users, each of whose devices gets their row.
    devices_stale_at: datetime | None = None
    # Recipients, by what they join: a batch that waits, or an inbox row that counts its events.
    arrivals: dict[Arrival, list[str]] = field(factory=lambda: defaultdict(list))
    counted: dict[Arrival, list[str]] = field(factory=lambda: defaultdict(list))
    readers: dict[str, Reader] = field(factory=dict)  # Of the counted rows.
    kept_payload: KeptPayload | None = None
    # The media whose sends go past the workspace's own account, and so must not queue behind it.
    past_accounts: set[str] = field(factory=set)
    # Users, with the medium, whose message goes by itself, so that their digest need not list it.
    past_digests: list[tuple[str, str]] = field(factory=list)
    to_addresses: list[AddressedSend] = field(factory=list)
    files: dict[UUID, bytes] = field(factory=dict)  # That its texts name, by their keys.
    invitations: dict[str, str] = field(factory=dict)  # The end of each, by its uid.
    skips: list[Skip] = field(factory=list)

    @property
    def inserted(self) -> int:
        return sum(map(len, self.inbox.values())) + len(self.readers)

    @property
    def size(self) -> int:
        waiting = sum(map(len, self.arrivals.values()))
        return 1 + self.inserted + waiting + len(self.to_addresses) + len(self.skips)

    @property
    def webhook_channel(self) -> str | None:
        """A domain event goes to the webhooks that have no channel, even if its kind names one."""
        return self.channel if self.event.message_id else None

    @property
    def rows(self) -> Iterator[tuple[str, int, str | None]]:
        """Each inbox row's user, its variant, and the reason that no device gets it."""
        for alike, users in self.inbox.items():
            yield from ((user, *alike) for user in users)
        for arrival, users in self.counted.items():
            variant = arrival.member.variant or 0
            yield from ((user, variant, self.readers[user].kept_on_row) for user in users)

    @property
    def contents(self) -> dict[int, Content]:
        return {variant: content for content, variant in self.variants.items()}

    def wait(
        self,
        recipient: str,
        key: BatchKey,
        terms: Terms,
        variant: int | None = None,
        address: str | None = None,
    ) -> None:
        member = Member(self.event.id, variant, self.expires_at)
        self.arrivals[Arrival(key, terms, member, address)].append(recipient)

    def variant(self, content: Content) -> int:
        """Adds the text to the page, and returns its number."""
        if (variant := self.variants.get(content)) is None:
            variant = self.variants[content] = variant_of(content, self.has_common_texts)
        return variant


def variant_of(content: Content, is_common: bool = False) -> int:
    """The number under which the text is stored: even for a common text, and otherwise odd.

    It is never 0 or 2, which are for webhooks. `rows_with_text` says why common texts differ.
    """
    digest = hashlib.blake2b(repr(content).encode(), digest_size=8).digest()
    number = int.from_bytes(digest, signed=True)
    return number & ~1 | 4 if is_common else number | 1


@frozen
class PageResult:
    """`queues` have new work from `at` on. `next_event` was waiting for this one to finish."""

    at: datetime
    queues: Collection[DeliveryQueue]
    next_event: int | None
    has_due_batches: bool = False


async def write(
    connection: Connection, pages: Sequence[Page], device_platforms: Collection[str]
) -> list[PageResult | None]:
    """Writes all but what joins a batch. Gives None for a page that its fence has refused."""
    rows = await connection.fetch(SQL["advance"], *columns([_advance(page) for page in pages], 15))
    advanced = {row[0]: row for row in rows}
    ours = [page for page in pages if page.event.id in advanced]

    await _add_rows(connection, ours)
    queues = [
        *await _add_to_devices(connection, ours, device_platforms),
        *await _add_to_addresses(connection, ours),
        *await _add_calls(connection, ours),
    ]
    await joining.keep_payloads(connection, [kept for page in ours if (kept := page.kept_payload)])
    for page in ours:
        await _apply_edit(connection, page)
        if page.wording_error:
            await workspaces.note_wording_error(connection, page.event.id, page.wording_error)
        for key, content in page.files.items():
            await attachments.store_bytes(connection, page.event.id, key, content)
        for uid, end in page.invitations.items():
            await invitations.note(connection, page.event.id, uid, end)

    results: list[PageResult | None] = []
    for page in pages:
        if row := advanced.get(page.event.id):
            results.append(PageResult(row[1], queues, row[2]))
            queues = []  # One hint for each queue is enough.
        else:
            results.append(None)
    return results


def _advance(page: Page) -> tuple[object, ...]:
    tally = page.tally
    return (
        *(page.event.id, page.event.claim.token, page.number, page.progress, page.mentions),
        *(page.channel, page.sender),
        *(page.inserted, tally.duplicates, tally.skipped),
        *(tally.emails_requested, tally.emails_queued, tally.emails_refused),
        *(page.category, page.rows_expire_at),
    )


async def _add_rows(connection: Connection, pages: Sequence[Page]) -> None:
    contents = [
        (page.event.id, variant, *astuple(content, recurse=False))
        for page in pages
        for content, variant in page.variants.items()
    ]
    skips = [
        (page.event.id, *each[:3]) for page in pages for each in page.skips if not each.address
    ]
    inbox = [
        {
            "event_id": page.event.id,
            "users": users,
            "variant": variant,
            "push_skip": push_skip,
            "category": texts[variant].category,
            **page.history,
        }
        for page in pages
        if (texts := page.contents)
        for (variant, push_skip), users in page.inbox.items()
    ]
    if contents or skips:
        await connection.execute(
            SQL["add_rows"],
            *columns(contents, 11),
            *columns(skips, 4),
            json.dumps(inbox),
        )


async def _add_to_devices(
    connection: Connection, pages: Sequence[Page], platforms: Collection[str]
) -> list[DeliveryQueue]:
    users = [
        (page.event.id, user_id, page.priority, page.expires_at, page.devices_stale_at)
        for page in pages
        for user_id in page.to_devices
    ]
    if not users:
        return []
    return await _queue(connection, "add_to_devices", *columns(users, 5), list(platforms))


async def _add_to_addresses(connection: Connection, pages: Sequence[Page]) -> list[DeliveryQueue]:
    sends = [
        (
            *(page.event.id, page.event.once_scope, page.priority, page.expires_at, *send),
            None if send.platform in page.past_accounts else page.workspace,
            contents[send.variant].extras,
        )
        for page in pages
        if page.to_addresses and (contents := page.contents)
        for send in page.to_addresses
    ]
    queues = await _queue(connection, "add_to_addresses", *columns(sends, 15)) if sends else []
    skipped = [(page.event.id, *each[1:]) for page in pages for each in page.skips if each.address]
    if skipped:
        await connection.execute(SQL["add_skipped_addresses"], *columns(skipped, 5))
    return queues


async def _add_calls(connection: Connection, pages: Sequence[Page]) -> list[DeliveryQueue]:
    events = [
        (
            *(page.event.id, page.event.once_scope, page.webhook_channel, page.expires_at),
            *(page.event.payload, page.workspace, *_post(page.post)),
            *(page.disclosure.is_offered, page.disclosure.includes_post),
            None if page.disclosure.fields is None else json.dumps(page.disclosure.fields),
        )
        for page in pages
        if page.calls_webhooks
    ]
    if not events:
        return []
    return await _queue(connection, "add_calls", *columns(events, 12), Priority.DIRECT)


def _post(post: Content | None) -> tuple[str | None, ...]:
    if post is None:
        return None, None, None
    return post.title, (post.plain_body or post.body)[:LONGEST_POST], post.url


async def _queue(connection: Connection, query: str, *args: object) -> list[DeliveryQueue]:
    return [queue_of(row) for row in await connection.fetch(SQL[query], *args)]


async def add_skips(connection: Connection, skips: Sequence[tuple[int, Skip]]) -> None:
    """For what is found out after a page's own skips have been written. Each names its event."""
    await connection.execute(
        SQL["add_skips"], *columns([(id_, *skip[:3]) for id_, skip in skips], 4)
    )


async def _apply_edit(connection: Connection, page: Page) -> None:
    event = page.event
    if page.rewrites_message:
        await connection.execute(SQL["keep_from_leavers"], event.id)
        await connection.execute(
            SQL["rewrite_message"], event.id, event.payload, page.edited_plain_body
        )
    if page.all_mentions is not None:
        await connection.execute(SQL["remember_mentions"], event.id, page.all_mentions)
