"""Events, their surroundings, and the text that is made of them."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from attrs import field, frozen

from storage.records.people import Workspace
from storage.records.queues import Claim, EventQueue

Json = Mapping[str, Any]
# The inbox, where a medium's name would stand: in a catalog, a round and a skip.
INBOX = "in_app"
# The medium that is called once for an event, whoever its recipients are.
WEBHOOK = "webhook"


@frozen
class Event:
    """A claimed event. Its JSON stays text here, so that a bad payload fails in its own task."""

    claim: Claim[EventQueue]
    kind: str
    payload: str
    starts_at: datetime
    attempts: int = 1
    pages: int = 0
    progress: str | None = None
    mentions: str | None = None
    key_hash: UUID | None = None
    message_id: str | None = None
    parent_id: str | None = None
    sender: str | None = None
    channel: str | None = None
    workspace: str | None = None
    once_scope: str = ""  # From the SQL function of that name.

    @property
    def id(self) -> int:
        return self.claim.id


@frozen
class Context:
    """What the database knows of an event's surroundings, whoever its recipients are."""

    channel: str | None
    channel_exists: bool
    channel_name: str | None
    workspace: str | None
    sender: str | None
    sender_name: str | None
    parent_sender: str | None
    repliers: Sequence[str]
    has_webhooks: bool
    is_key_in_use: bool
    # For an event with no workspace: those that its channel or message may mean, with '' for none.
    workspaces_meant: Sequence[str] = ()
    settings: Workspace = field(factory=Workspace)


@frozen
class Original:
    """The message that an edit names."""

    is_delivered: bool
    mentions: str | None
    url: str | None


class Disclosure(NamedTuple):
    """What a workspace's webhook, which belongs to a customer, is told of one kind's events."""

    is_offered: bool = False  # Otherwise the webhook gets the kind only by naming it.
    fields: tuple[str, ...] | None = None  # Of the payload. None is all of them.
    includes_post: bool = True


@frozen(cache_hash=True)
class Content:
    """Rendered text. For an email, `title` is the subject and `body` the text part."""

    type: str
    category: str | None
    title: str
    body: str = ""
    url: str | None = None
    html: str | None = None
    locale: str | None = None
    plain_body: str | None = None  # What pushes and digests show of a body that is Markdown.
    extras: str | None = None  # JSON for its medium: an email's copies, or an inbox row's image.

    @property
    def size(self) -> int:
        return sum(len(x or "") for x in (self.title, self.body, self.url, self.html, self.extras))


@frozen
class Section:
    """Part of a digest: some entries under a heading, and words for how many were left out."""

    heading: str | None
    entries: Sequence[Content]
    more: str | None
