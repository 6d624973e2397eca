"""What every email provider shares."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from uuid import UUID

from actors.delivery.provider import Context, Provider
from actors.media.email.content.attachments import TOO_LARGE
from actors.media.email.content.letters import Letter
from actors.rules.parsing.addresses import hash_if_usable, is_private
from storage.connection.database import DatabaseFailure
from storage.delivery.deliveries import SENDER_REFUSED
from storage.fanout import pages
from storage.records import Outcome, Verdict
from supervision.settings import SettingError

USUAL_SENDER_REFUSED = "sender refused"


class EmailProvider(Provider[Letter]):
    reports_each_recipient = True

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        if context.workspace and not context.sender and self.can_send(settings):
            raise SettingError("email_from", "is needed, and is given to set_workspace")

    def takes(self, message: Letter) -> bool:
        """A provider's API cannot reach a private address, or a mailbox that is not ASCII."""
        return message.to.isascii() and not any(map(is_private, (message.to, *message.copies)))

    def is_too_large(self, outcome: Outcome) -> bool:
        return outcome.reason == TOO_LARGE.reason

    def hash_of(self, address: str) -> UUID | None:
        # Not `parseaddr`, which recurses into each "(" and ":" until the stack runs out.
        return hash_if_usable(address.rpartition("<")[2].strip("> "))

    def smtp_headers(self, reference: str) -> Mapping[str, str]:
        """For mail that goes by its SMTP server: to turn tracking off, and have it report back."""
        return {}

    async def note_refused_copies(self, letter: Letter, count: int) -> None:
        skips = [(letter.event_id, pages.Skip(None, "email", "copy_refused"))] * count
        with suppress(DatabaseFailure):  # The email has gone, and that must be told.
            await self.context.database.transact(pages.add_skips, skips)


def sender_refused(letter: Letter, provider: str, words: str | None) -> Outcome:
    """A refusal of the usual sender pauses the account. That of any other holds only its mail."""
    if letter.has_own_sender:
        return own_sender_refused(provider, words)
    return Outcome(Verdict.PAUSED, USUAL_SENDER_REFUSED, words)


def own_sender_refused(provider: str, words: str | None) -> Outcome:
    return Outcome(Verdict.PAUSED, SENDER_REFUSED, f"{provider} says: {words or 'no'}")
