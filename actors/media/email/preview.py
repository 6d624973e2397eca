"""An email for `tocsin preview`, made by the composer that makes the real ones."""

from functools import partial

from attrs import evolve

from actors.media.email.content.letters import (
    Composer,
    Letter,
    UnusableReplyTo,
    UnusableSender,
    configured_sender,
)
from actors.media.email.content.visibility import shows_link
from actors.media.email.settings import EmailSettings
from actors.media.previews import Rendered, Scene, Shown
from actors.rules.catalog.current import CurrentCatalog
from actors.rules.catalog.envelopes import GivenAddress
from actors.rules.errors import PlanError
from actors.rules.parsing.addresses import normalise_address
from storage.records import Address, Delivery, Priority

SOME_SENDER = "notifications@example.org"
# No daemon has it, so the unsubscribe link leads nowhere.
SIGNING_KEY = bytes(32)
SOME_PUBLIC_URL = "https://notify.example.org"
SWALLOWED = (
    "the HTML hides the unsubscribe link; "
    "look before it, in the layout or the email, for a comment, quote or tag that is not closed"
)


def preview(settings: EmailSettings, scene: Scene, rendered: Rendered) -> Shown:
    catalog, target, shown = scene.catalog, rendered.envelope.target, rendered.shown
    to = target.address if isinstance(target, GivenAddress) else scene.reader.email or ""
    if normalise_address(to) is None:
        return evolve(shown, title="", body="", html=None, left_out="the address is not valid")
    composer = partial(
        Composer,
        configured_sender(settings.sender or SOME_SENDER),
        app_url=catalog.brand.app_url,
        catalog=CurrentCatalog(catalog),
        is_strict=True,
    )
    delivery = Delivery(
        id=0,
        claim=0,
        event_id=0,
        platform="email",
        concurrency_key="email",
        priority=Priority.CRITICAL if scene.plan.critical else Priority.DIRECT,
        attempts=1,
        target=Address(to, "0" * 32),
        content=rendered.content,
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
    return evolve(
        shown,
        look="letter",
        title=letter.subject,
        body=letter.text,
        html=letter.html,
        url=None,
        details=_heading(letter),
        warnings=[SWALLOWED] if _hides_unsubscribe_link(with_link) else [],
    )


def _hides_unsubscribe_link(letter: Letter) -> bool:
    link = letter.headers.get("List-Unsubscribe", "").strip("<>")
    return bool(link) and not shows_link(letter.html, link)


def _heading(letter: Letter) -> dict[str, str]:
    """Without the headers that Tocsin puts on all its mail."""
    lines = {
        "From": str(letter.sender),
        "To": letter.to,
        "Reply-To": ", ".join(map(str, letter.reply_to)),
        "Cc": ", ".join(letter.cc),
        "Bcc": ", ".join(letter.bcc),
        "Attachments": ", ".join(each.filename for each in letter.attachments),
    }
    usual = ("Auto-Submitted", "List-Unsubscribe", "List-Unsubscribe-Post", "In-Reply-To")
    lines |= {name: value for name, value in letter.headers.items() if name not in usual}
    return {name: value for name, value in lines.items() if value}
