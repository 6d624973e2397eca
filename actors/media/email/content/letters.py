"""Turns a delivery into the letter that a provider sends. No I/O."""

import hashlib
from collections.abc import Mapping, Sequence

from attrs import frozen

from actors.media.email.content import layout
from actors.media.email.content.calendars import CalendarPart, calendar_part
from actors.media.email.envelope import reply_to
from actors.media.email.envelope.extras import Extras
from actors.media.email.envelope.files import Attachment
from actors.media.email.envelope.message_ids import message_ids
from actors.media.links import web_link
from actors.rules.catalog.current import CurrentCatalog
from actors.rules.parsing.addresses import address_hash, normalise_address
from actors.rules.parsing.named_addresses import LINE_BREAKS_AND_CONTROLS, NamedAddress
from actors.rules.text.parts import without_controls
from actors.rules.tokens.unsubscribe import sign_token
from storage.records import Address, Brand, Delivery, Priority
from storage.spellings import short_hash
from supervision.settings import SettingError

# Mail programs show about 70 characters; this much still fits one header line.
LONGEST_SUBJECT = 255
# A header line holds 998 bytes, and a folded link is ignored.
LONGEST_HEADER_LINK = 970
UNTITLED = "Notification"


class UnusableAddress(ValueError):
    pass


class UnusableSender(ValueError):
    """A workspace's `email_from` that is not an address."""


class UnusableReplyTo(ValueError):
    """Only a strict composer raises it. Any other leaves the address out."""


def configured_sender(text: str | None) -> NamedAddress:
    if (sender := NamedAddress.parse(text)) is None:
        raise SettingError(
            "from",
            'must be one address, such as "Acme <notifications@example.org>", '
            "since an email provider is set up, in the configuration or by $RESEND_API_KEY",
        )
    return sender


@frozen
class Letter:
    """`has_own_sender` says that it comes from another address than `email.from`.

    `reference` is for a provider's metadata. With `waits_for_copies`, a cc or bcc that is refused
    for now puts off the whole email.
    """

    sender: NamedAddress
    to: str
    message_id: str
    subject: str
    text: str
    html: str
    headers: Mapping[str, str]
    reference: str = ""
    event_id: int = 0
    waits_for_copies: bool = False
    has_own_sender: bool = False
    reply_to: Sequence[NamedAddress] = ()
    cc: Sequence[str] = ()
    bcc: Sequence[str] = ()
    attachments: Sequence[Attachment] = ()
    calendar: CalendarPart | None = None

    @property
    def copies(self) -> list[str]:
        return [*self.cc, *self.bcc]

    @property
    def has_files(self) -> bool:
        """An invitation counts, since some providers take it only as a file."""
        return bool(self.attachments or self.calendar)


class Composer:
    def __init__(
        self,
        sender: NamedAddress,
        *,
        public_url: str | None,
        app_url: str | None,
        catalog: CurrentCatalog,
        is_strict: bool = False,
    ) -> None:
        self._is_strict = is_strict
        self._sender = sender
        self._catalog = catalog
        self._app_url = app_url
        self._public_url = web_link(public_url) if public_url else None
        if public_url and self._public_url is None:
            raise SettingError("public_url", "must start with https:// or http://")

    def offers_unsubscribe(self, delivery: Delivery[Address]) -> bool:
        is_optional = delivery.can_unsubscribe and delivery.priority is not Priority.CRITICAL
        return self._public_url is not None and is_optional

    def _token(self, key: bytes, to: str, delivery: Delivery[Address]) -> str:
        workspace = short_hash(delivery.workspace) if delivery.workspace else None
        has_sender = bool(delivery.email_from)
        return sign_token(key, address_hash(to), delivery.content.category, workspace, has_sender)

    def compose(self, delivery: Delivery[Address], signing_key: bytes | None) -> Letter:
        """`signing_key` is needed only for a delivery that `offers_unsubscribe`."""
        content = delivery.content
        to = normalise_address(delivery.target.address)
        if to is None:
            raise UnusableAddress

        extras = Extras.of(content)
        sender = _sender(extras.sender or delivery.email_from) or self._sender
        replies_to, has_unusable = reply_to.usable(extras.reply_to)
        if has_unusable and self._is_strict:
            raise UnusableReplyTo
        cc = _copies(extras.cc, besides=[to])
        bcc = _copies(extras.bcc, besides=[to, *cc])

        headers = self._headers(extras, delivery.workspace)
        unsubscribe = None
        # All get the same message, and a copied reader could unsubscribe the main one.
        if self._public_url and signing_key and self.offers_unsubscribe(delivery) and not cc + bcc:
            token = self._token(signing_key, to, delivery)
            unsubscribe = f"{self._public_url.rstrip('/')}/unsubscribe/{token}"
            # RFC 8058 allows one-click only over HTTPS.
            if unsubscribe.startswith("https://") and len(unsubscribe) <= LONGEST_HEADER_LINK:
                headers["List-Unsubscribe"] = f"<{unsubscribe}>"
                headers["List-Unsubscribe-Post"] = "List-Unsubscribe=One-Click"

        app_url = delivery.brand.app_url or self._app_url
        parts = layout.Parts(
            catalog=self._catalog.value,
            brand=delivery.brand.over(Brand(sender.name or sender.domain, app_url=app_url)),
            html=content.html,
            subject=_subject(content.title),
            body=without_controls(content.body).strip(),
            link=web_link(content.url, app_url) if content.url else None,
            unsubscribe=unsubscribe,
            locale=content.locale,
            sections=delivery.sections,
            # A digest may quote a sensitive kind, and is for one reader in any case.
            is_secret=bool(delivery.sections) or self._catalog.value.is_sensitive(content.type),
            is_strict=self._is_strict,
        )
        invitation = extras.invitation
        return Letter(
            sender=sender,
            to=to,
            message_id=f"<{delivery.target.message_id}@{sender.domain}>",
            subject=parts.subject,
            text=layout.text(parts),
            html=layout.html(parts),
            headers=headers,
            reference=delivery.reference,
            event_id=delivery.event_id,
            has_own_sender=sender.address.lower() != self._sender.address.lower(),
            reply_to=replies_to or reply_to.usable(delivery.reply_to)[0],
            cc=cc,
            bcc=bcc,
            attachments=[each.of_event(delivery.event_id) for each in extras.attachments],
            calendar=calendar_part(invitation, to, parts.subject) if invitation else None,
        )

    def _headers(self, extras: Extras, workspace: str | None) -> dict[str, str]:
        headers = dict(extras.headers)
        # Both keep out-of-office replies away. Exchange heeds only the second.
        if not extras.is_by_a_person:
            headers["Auto-Submitted"] = "auto-generated"
        if extras.takes_replies and "x-auto-response-suppress" not in map(str.lower, headers):
            headers["X-Auto-Response-Suppress"] = "OOF, AutoReply"
        root = [self._thread_root(workspace, extras.thread)] if extras.thread else []
        if earlier := [*root, *message_ids(extras.in_reply_to)]:
            headers |= {"In-Reply-To": earlier[-1], "References": " ".join(earlier)}
        return headers

    def _thread_root(self, workspace: str | None, thread: str) -> str:
        """The id of a message that was never sent, to which all of a thread's mail replies."""
        digest = hashlib.sha256(f"{workspace or ''}\0{thread}".encode()).hexdigest()[:32]
        return f"<thread.{digest}@{self._sender.domain}>"


def _sender(text: str | None) -> NamedAddress | None:
    if not text:
        return None
    if (named := NamedAddress.rendered(text)) is None:
        raise UnusableSender
    return named


def _copies(texts: Sequence[str], besides: Sequence[str]) -> list[str]:
    """Each usable address once."""
    taken = {address.lower() for address in besides}
    usable = {address.lower(): address for address in map(normalise_address, texts) if address}
    return [address for key, address in usable.items() if key not in taken]


def _subject(title: str) -> str:
    subject = LINE_BREAKS_AND_CONTROLS.sub(" ", title).strip() or UNTITLED
    return subject if len(subject) <= LONGEST_SUBJECT else subject[: LONGEST_SUBJECT - 1] + "…"
