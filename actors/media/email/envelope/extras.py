"""What an email envelope says besides its text: its sender, copies, thread, files and more."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import Self
from urllib.parse import urlsplit
from uuid import UUID

from attrs import asdict, evolve, field, frozen

from actors.media.email.envelope import reply_to
from actors.media.email.envelope.files import Attachment, attachments_of
from actors.media.email.envelope.invitations import CalendarRule, Invitation
from actors.rules.catalog.tables import Table
from actors.rules.errors import CatalogError, PlanError, describe
from actors.rules.parsing.named_addresses import NamedAddress
from actors.rules.planning.fields import optional_field, required_field
from actors.rules.templates.template import Template, template_at
from actors.rules.text.parts import KEY, Part
from storage.records import Content, Json

KEYS = (
    *("from", "reply_to", "cc", "bcc", "headers", "thread", "in_reply_to"),
    *("attachments", "calendar", "automatic", "replies"),
)
# Resend's limit for one field, and half of what every SMTP server takes.
MOST_COPIES = 50
MOST_HEADERS = 20
# The end of the concurrency keys whose mail has files.
WITH_FILES = "+files"

_MAILBOX = Part("mailbox", 2_000, is_one_line=True)
_MESSAGE_IDS = Part("in_reply_to", 8_000, is_one_line=True)
# With its name, it fits the 998 bytes of a line.
_HEADER = Part("header", 900, is_one_line=True)
_HEADER_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.-]{0,75}")
_OWN_HEADERS = re.compile(
    r"from|sender|to|cc|bcc|reply-to|subject|date|message-id|in-reply-to|references|mime-version"
    r"|auto-submitted|list-unsubscribe(-post)?|return-path|received|dkim-signature"
    r"|(content|resent)-.*",
    re.IGNORECASE,
)
_KEY_FOR_HEADER = {
    "reply-to": "reply_to",
    "in-reply-to": "in_reply_to",
    "references": "thread",
    "auto-submitted": "automatic",
}
_ONE_OF_A_LIST = re.compile(r'(?:"[^"]*"|[^,;"\n])+')
_EXAMPLE = 'must give one address, such as "Acme <help@example.org>"'


@frozen(kw_only=True)
class Extras:
    """As it is stored with the text. Mail that is slow or refused together shares a key."""

    sender: str | None = None
    reply_to: str | None = None  # One address on each line.
    cc: Sequence[str] = ()
    bcc: Sequence[str] = ()
    headers: Mapping[str, str] = field(factory=dict)
    thread: str | None = None
    in_reply_to: str | None = None
    attachments: Sequence[Attachment] = ()
    invitation: Invitation | None = None
    is_by_a_person: bool = False
    takes_replies: bool = False
    concurrency_key: str | None = None

    @classmethod
    def of(cls, content: Content) -> Self:
        return cls.read(content.extras)

    @classmethod
    def read(cls, text: str | None) -> Self:
        stored = json.loads(text) if text else {}
        files = [Attachment(*each) for each in stored.pop("attachments", ())]
        invitation = stored.pop("invitation", None)
        return cls(**stored, attachments=files, invitation=invitation and Invitation(*invitation))

    @property
    def copies(self) -> list[str]:
        return [*self.cc, *self.bcc]

    @property
    def fit_a_digest(self) -> bool:
        return not (self.attachments or self.copies or self.invitation)

    def with_reply_address(self, address: str) -> Self:
        others = [each for each in (self.reply_to or "").splitlines() if each != address]
        return evolve(self, reply_to="\n".join([address, *others]))

    def as_json(self) -> str | None:
        given = {key: value for key, value in asdict(self, recurse=False).items() if value}
        return json.dumps(given, ensure_ascii=False) if given else None


@frozen(kw_only=True)
class Rule:
    """The keys of one envelope in a catalog."""

    where: str
    sender: Template | None
    reply_to: Sequence[Template]
    thread: Template | None
    headers: Mapping[str, Template]
    cc: str | None
    bcc: str | None
    address: str | None
    attachments: str | None
    in_reply_to: Template | None
    calendar: CalendarRule | None
    is_by_a_person: bool
    takes_replies: bool

    @classmethod
    def parse(cls, table: Table, default_locale: str) -> Self | None:
        if not any(key in table.values for key in KEYS):
            return None
        for key in ("cc", "bcc"):
            if key in table.values and not {"user", "address"} & table.values.keys():
                problem = "goes only with user or address, or each copy would go many times"
                table.refuse(key, problem)
        source = table.text("from")
        sender = _mailbox_template(table, "from", source) if source else None
        if sender and sender.is_personal:
            table.refuse("from", "is decided once for the event, so it cannot use `recipient`")
        calendar = table.inline("calendar", '{ uid = "booking-{{ id }}", … }')
        return cls(
            where=table.where,
            sender=sender,
            reply_to=_reply_templates(table),
            thread=_template(table, "thread", KEY),
            headers=_headers(table.inline("headers", '{ X-Order = "{{ order }}" }')),
            cc=table.field("cc"),
            bcc=table.field("bcc"),
            address=table.field("address"),
            attachments=table.field("attachments"),
            in_reply_to=_template(table, "in_reply_to", _MESSAGE_IDS),
            calendar=CalendarRule.parse(calendar, default_locale) if calendar else None,
            is_by_a_person="automatic" in table.values and not table.flag("automatic"),
            takes_replies=table.flag("replies"),
        )

    @property
    def templates(self) -> list[Template]:
        single = filter(None, [self.sender, self.thread, self.in_reply_to])
        of_calendar = self.calendar.templates if self.calendar else ()
        return [*single, *self.reply_to, *self.headers.values(), *of_calendar]

    def prepare(self, payload: Json, variables: Json) -> "Prepared":
        attachments: list[Attachment] = []
        files: dict[UUID, bytes] = {}
        if self.attachments:
            listed = required_field(payload, self.attachments, f"{self.where}.attachments")
            attachments, files = attachments_of(listed, self.attachments)
        sender = _mailbox(self.sender, variables)
        shared = Extras(
            sender=str(sender) if sender else None,
            cc=_copies(payload, self.cc),
            bcc=_copies(payload, self.bcc),
            thread=self.thread.render(variables).strip() if self.thread else None,
            attachments=attachments,
            invitation=self.calendar.prepare(variables) if self.calendar else None,
            is_by_a_person=self.is_by_a_person,
            takes_replies=self.takes_replies,
            concurrency_key=_concurrency_key(sender, attachments),
        )
        to = optional_field(payload, self.address)
        if shared.copies and isinstance(to, list) and len(to) > 1:
            raise PlanError(
                f"{self.where} has copies and several addresses, so each copy would go many times"
            )
        if len(shared.copies) > MOST_COPIES:
            raise PlanError(f"{self.where} has more than {MOST_COPIES} copies")
        return Prepared(self, shared, variables, files)


@frozen
class Prepared:
    """The keys of one envelope for one event."""

    _rule: Rule
    _shared: Extras
    _variables: Json = field(repr=False)
    files: Mapping[UUID, bytes] = field(repr=False)

    @property
    def is_personal(self) -> bool:
        is_zoned = self._rule.calendar is not None and self._rule.calendar.is_zoned
        return is_zoned or any(each.is_personal for each in self._rule.templates)

    def render(
        self, recipient: Json | None, locale: str | None, zone: tzinfo | None = None
    ) -> str | None:
        rule, variables = self._rule, self._variables
        headers = {name: each.render(variables, recipient) for name, each in rule.headers.items()}
        invitation = self._shared.invitation
        if rule.calendar and invitation:
            invitation = rule.calendar.render(invitation, variables, recipient, locale, zone)
        return evolve(
            self._shared,
            invitation=invitation,
            in_reply_to=rule.in_reply_to.render(variables, recipient) if rule.in_reply_to else None,
            reply_to=reply_to.render(rule.reply_to, variables, recipient),
            headers={name: value for name, value in headers.items() if value},
        ).as_json()


def _template(table: Table, key: str, part: Part) -> Template | None:
    source = table.text(key)
    return template_at(table, key, part, source) if source else None


def _reply_templates(table: Table) -> list[Template]:
    sources = reply_to.sources_of(table.text("reply_to") or "")
    return [_mailbox_template(table, "reply_to", each) for each in sources]


def _mailbox_template(table: Table, key: str, source: str) -> Template:
    template = template_at(table, key, _MAILBOX, source)
    if "{" not in source:
        try:
            _mailbox(template, {})
        except PlanError as error:
            raise CatalogError(str(error)) from None
    return template


def _mailbox(template: Template | None, variables: Json) -> NamedAddress | None:
    """Empty text leaves the choice to the workspace or the configuration."""
    if template is None or not (text := template.render(variables)):
        return None
    if (mailbox := NamedAddress.rendered(text)) is None:
        raise PlanError(f"{template.where} {_EXAMPLE}")
    return mailbox


def _headers(table: Table | None) -> dict[str, Template]:
    if table is None:
        return {}
    if len(table.values) > MOST_HEADERS:
        raise CatalogError(f"{table.where}: has more than {MOST_HEADERS} headers")
    seen = set()
    for name in table.values:
        lower = name.lower()
        if not _HEADER_NAME.fullmatch(name):
            table.refuse(name, "is not a header's name; write one like X-Order-Id")
        if _OWN_HEADERS.fullmatch(name):
            key = lower if lower in (*KEYS, "subject") else _KEY_FOR_HEADER.get(lower)
            advice = f"use the envelope's key {key!r}" if key else "remove it"
            table.refuse(name, f"is set by Tocsin or by the mail server; {advice}")
        if lower in seen:
            table.refuse(name, "is given twice; keep one")
        seen.add(lower)
    return {name: each for name in table.values if (each := _template(table, name, _HEADER))}


def _copies(payload: Json, name: str | None) -> list[str]:
    """A list of addresses, or text with commas between them. Names are left off."""
    value = optional_field(payload, name) if name else None
    addresses = []
    for entry in value if isinstance(value, list) else [value]:
        if not isinstance(entry, str | None):
            raise PlanError(f"{name!r} must hold addresses, not {describe(entry)}")
        KEY.check_length(len(entry or ""), repr(name))
        texts = [entry or ""] if isinstance(value, list) else _ONE_OF_A_LIST.findall(entry or "")
        addresses += [text.rpartition("<")[2].strip().removesuffix(">") for text in texts]
    return [address for address in addresses if address]


def _concurrency_key(sender: NamedAddress | None, attachments: Sequence[Attachment]) -> str | None:
    """Mail from one address is refused together, and files from one host are slow together."""
    if not (sender or attachments):
        return None
    hosts = sorted({urlsplit(each.url).netloc.lower() for each in attachments if each.url})
    likeness = " ".join([sender.address.lower() if sender else "", *hosts])
    return hashlib.sha256(likeness.encode()).hexdigest()[:16] + (WITH_FILES if attachments else "")
