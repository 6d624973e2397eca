"""What an email envelope says besides its text: its sender, copies, headers, thread and files."""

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
from actors.rules.catalog.tables import Table
from actors.rules.errors import CatalogError, PlanError, describe
from actors.rules.parsing.named_addresses import NamedAddress
from actors.rules.planning.fields import optional_field, required_field
from actors.rules.templates.template import Template, template_at
from actors.rules.text.parts import KEY, Part
from storage.records import Content, Json

KEYS = ("from", "reply_to", "cc", "bcc", "headers", "thread", "attachments")
# Resend's limit for one field, and half of what every SMTP server takes.
MOST_COPIES = 50
MOST_HEADERS = 20
# The end of the concurrency keys whose mail has files.
WITH_FILES = "+files"

_MAILBOX = Part("mailbox", 2_000, is_one_line=True)
# With its name, it fits the 998 bytes of a line.
_HEADER = Part("header", 900, is_one_line=True)
_HEADER_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.-]{0,75}")
_OWN_HEADERS = re.compile(
    r"from|sender|to|cc|bcc|reply-to|subject|date|message-id|in-reply-to|references|mime-version"
    r"|auto-submitted|list-unsubscribe(-post)?|return-path|received|dkim-signature"
    r"|(content|resent)-.*",
    re.IGNORECASE,
)
_KEY_FOR_HEADER = {"reply-to": "reply_to", "in-reply-to": "thread", "references": "thread"}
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
    attachments: Sequence[Attachment] = ()
    concurrency_key: str | None = None

    @classmethod
    def of(cls, content: Content) -> Self:
        return cls.read(content.extras)

    @classmethod
    def read(cls, text: str | None) -> Self:
        stored = json.loads(text) if text else {}
        files = [Attachment(*each) for each in stored.pop("attachments", ())]
        return cls(**stored, attachments=files)

    @property
    def copies(self) -> list[str]:
        return [*self.cc, *self.bcc]

    @property
    def fit_a_digest(self) -> bool:
        return not (self.attachments or self.copies)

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
    attachments: str | None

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
        return cls(
            where=table.where,
            sender=sender,
            reply_to=_reply_templates(table),
            thread=_template(table, "thread", KEY),
            headers=_headers(table.inline("headers", '{ X-Order = "{{ order }}" }')),
            cc=table.field("cc"),
            bcc=table.field("bcc"),
            attachments=table.field("attachments"),
        )

    @property
    def templates(self) -> list[Template]:
        return [*filter(None, [self.sender, self.thread]), *self.reply_to, *self.headers.values()]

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
            concurrency_key=_concurrency_key(sender, attachments),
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
        templates = *self._rule.reply_to, *self._rule.headers.values()
        return any(each.is_personal for each in templates)

    def render(
        self, recipient: Mapping[str, str] | None, locale: str | None, zone: tzinfo | None = None
    ) -> str | None:
        rule, variables = self._rule, self._variables
        headers = {name: each.render(variables, recipient) for name, each in rule.headers.items()}
        return evolve(
            self._shared,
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
