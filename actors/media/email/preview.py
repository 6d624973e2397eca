"""An email for `tocsin preview`, made by the composer that makes the real ones."""

import base64
from functools import partial
from html import escape
from uuid import UUID

from attrs import evolve

from actors.media.email.content.letters import (
    Composer,
    Letter,
    UnusableReplyTo,
    UnusableSender,
    configured_sender,
)
from actors.media.email.content.visibility import shows_link
from actors.media.email.envelope.extras import Extras
from actors.media.email.envelope.invitations import Invitation
from actors.media.email.envelope.message_ids import message_ids
from actors.media.email.settings import EmailSettings
from actors.media.previews import Rendered, Scene, Shown
from actors.rules.catalog.current import CurrentCatalog
from actors.rules.errors import PlanError
from actors.rules.parsing.addresses import normalise_address
from actors.rules.replies.addresses import Token
from storage.records import Address, Delivery, Priority

SOME_SENDER = "notifications@example.org"
# No daemon has it, so the unsubscribe link leads nowhere.
SIGNING_KEY = bytes(32)
SOME_PUBLIC_URL = "https://notify.example.org"
SWALLOWED = (
    "the HTML hides the unsubscribe link; "
    "look before it, in the layout or the email, for a comment, quote or tag that is not closed"
)
NO_REPLY_ADDRESS = "it has replies = true, but none can come back until email.reply_address is set"
NO_MESSAGE_ID = "in_reply_to does not give a Message-ID; a daemon would leave it out"


def preview(settings: EmailSettings, scene: Scene, rendered: Rendered) -> Shown:
    catalog, shown = scene.catalog, rendered.shown
    to = (scene.reader.email or "") if rendered.address is None else rendered.address
    if normalise_address(to) is None:
        return evolve(shown, title="", body="", html=None, left_out="the address is not valid")
    composer = partial(
        Composer,
        configured_sender(settings.sender or SOME_SENDER),
        app_url=catalog.brand.app_url,
        catalog=CurrentCatalog(catalog),
        is_strict=True,
    )
    extras, reply_address = Extras.of(rendered.content), settings.parsed_reply_address()
    if extras.takes_replies and reply_address:
        extras = extras.with_reply_address(reply_address.with_token(Token.sign(SIGNING_KEY, 0, "")))
    delivery = Delivery(
        id=0,
        claim=0,
        event_id=0,
        platform="email",
        concurrency_key="email",
        priority=Priority.CRITICAL if scene.plan.critical else Priority.DIRECT,
        attempts=1,
        target=Address(to, "0" * 32),
        content=evolve(rendered.content, extras=extras.as_json()),
        can_unsubscribe=scene.plan.category not in catalog.defaults.locked,
        workspace=scene.plan.workspace,
        brand=catalog.brand,
    )
    try:
        letter = composer(public_url=scene.public_url).compose(delivery, SIGNING_KEY)
        # Where this is previewed there may be no `public_url`, and so no link to look for.
        with_link = composer(public_url=SOME_PUBLIC_URL).compose(delivery, SIGNING_KEY)
    except UnusableSender:
        raise PlanError(f"{shown.envelope}.from does not give an address") from None
    except UnusableReplyTo:
        problem = "does not give an address in ASCII; a daemon would leave it out"
        raise PlanError(f"{shown.envelope}.reply_to {problem}") from None
    warnings = {
        SWALLOWED: _hides_unsubscribe_link(with_link),
        NO_REPLY_ADDRESS: extras.takes_replies and not reply_address,
        NO_MESSAGE_ID: extras.in_reply_to and not message_ids(extras.in_reply_to),
    }
    return evolve(
        shown,
        look="letter",
        title=letter.subject,
        body=letter.text,
        html=_with_inline_files(letter, rendered),
        url=None,
        details=_heading(letter, extras),
        warnings=[warning for warning, applies in warnings.items() if applies],
    )


def _hides_unsubscribe_link(letter: Letter) -> bool:
    link = letter.headers.get("List-Unsubscribe", "").strip("<>")
    return bool(link) and not shows_link(letter.html, link)


def _with_inline_files(letter: Letter, rendered: Rendered) -> str:
    """A browser knows no `cid:`. The longest id goes first, since another may be its beginning."""
    html, inline = letter.html, [each for each in letter.attachments if each.content_id]
    for file in sorted(inline, key=lambda each: -len(each.content_id or "")):
        content = base64.b64encode(rendered.envelope.files.get(UUID(file.key), b"")).decode()
        url = file.url or f"data:{file.content_type.partition(';')[0]};base64,{content}"
        html = html.replace(f"cid:{file.content_id}", escape(url))
    return html


def _in_brief(invitation: Invitation) -> dict[str, str]:
    return {
        "Cancels" if invitation.is_cancelled else "Invitation": invitation.title or invitation.uid,
        "When": f"{invitation.start} to {invitation.end}",
        "Where": invitation.location,
        "Description": invitation.description,
        "Organizer": invitation.organizer,
        "UID": invitation.uid,
    }


def _heading(letter: Letter, extras: Extras) -> dict[str, str]:
    """Without the headers that Tocsin puts on all its mail."""
    lines = {
        "From": str(letter.sender),
        "To": letter.to,
        "Reply-To": ", ".join(map(str, letter.reply_to)),
        "Cc": ", ".join(letter.cc),
        "Bcc": ", ".join(letter.bcc),
        "Attachments": ", ".join(each.filename for each in letter.attachments),
        "In-Reply-To": "".join(message_ids(extras.in_reply_to)[-1:]),
        "Written by": "a person, so it has no Auto-Submitted" if extras.is_by_a_person else "",
        **(_in_brief(extras.invitation) if extras.invitation else {}),
    }
    usual = ("Auto-Submitted", "List-Unsubscribe", "List-Unsubscribe-Post", "In-Reply-To")
    lines |= {name: value for name, value in letter.headers.items() if name not in usual}
    return {name: value for name, value in lines.items() if value}
