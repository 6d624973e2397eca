"""Who should get what, worked out from the documented rules. It shares no code with the daemon.

Residents never change, so what they get is exact. Guests join, leave and are deleted while events
are on their way: for those events the model says only what they may get.
"""

import math

from attrs import define, field

APP_URL = "https://app.example.org"


@define(eq=False)
class Person:
    id: str
    trait: str | None = None
    devices: list[str] = field(factory=list)
    is_guest: bool = False
    left_at: float = math.inf  # On the clock of `Note.at`.
    is_deleted: bool = False
    # Each message's text when they left, by its URL. They see no later edit.
    last_seen: dict[str, str] = field(factory=dict)

    @property
    def email(self):
        return f"{self.id}@example.net"

    def hears(self, type_, *, in_chat):
        if self.trait == "bot":
            return False
        if self.trait == "mentions_only" and in_chat:
            return type_ in ("mention", "keyword")
        if self.trait in ("muted", "channel_off") and in_chat:
            return False
        return not (self.trait == "no_reactions" and type_ == "reaction")

    @property
    def takes_push(self):
        return self.trait != "no_push"

    @property
    def takes_email(self):
        return self.trait not in ("no_email", "bot")


@define(eq=False, kw_only=True)
class Note:
    """One thing to be told, however many events carry it. Its `url` is its name everywhere."""

    url: str
    kind: str
    at: int
    payload: dict
    key: str | None = None
    channel: str | None = None
    sender: Person | None = None
    parent: "Note | None" = None
    is_withdrawn: bool = False
    rows: set[tuple[Person, str]] = field(factory=set)  # With each one's type.
    emails: set[str] = field(factory=set)
    calls: set[tuple[str, str, str | None]] = field(factory=set)  # Address, kind, an edit's text.
    files: tuple[bytes, ...] = ()
    texts: set[str] = field(factory=set)  # Phone numbers, some after `whatsapp:`.
    posts: dict[str, str] = field(factory=dict)  # Each room's URL, with its webhook's id.

    @property
    def message_id(self):
        return self.payload.get("message_id")

    @property
    def is_live(self):
        is_orphan = self.kind == "reaction" and not self.parent.is_live
        return not (self.is_withdrawn or is_orphan or (self.sender and self.sender.is_deleted))

    def tell(self, person, type_):
        if person is not self.sender and person.hears(type_, in_chat=self.channel is not None):
            self.rows.add((person, type_))

    def owes(self, person):
        """Whether a row of `rows` must exist. A guest who has left may have gone too soon."""
        return self.is_live and person.left_at == math.inf

    def allows(self, person, type_):
        """Whether this person could ever have been told, even if it was taken back since."""
        is_late_guest = (
            person.is_guest
            and person.left_at > self.at
            and person is not self.sender
            and (self.channel or "").endswith("general")
            and self.url.split("/")[1] == person.id.split("-")[0]
            and type_ == self.kind != "thread_reply"
        )
        return is_late_guest or (person, type_) in self.rows


@define(eq=False)
class Series:
    """Notes that share a batch key, and the user ids and addresses that get them in batches.

    True marks whoever must get them all in one row or email.
    """

    url: str
    inboxes: dict[str, bool]
    mailboxes: dict[str, bool] = field(factory=dict)
    notes: list[Note] = field(factory=list)
    chats: dict[str, object] = field(factory=dict)  # At the stand-ins, by medium.


@define
class Model:
    people: dict[str, Person] = field(factory=dict)
    notes: dict[str, Note] = field(factory=dict)
    series: dict[str, Series] = field(factory=dict)
