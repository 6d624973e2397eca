"""What every email provider shares."""

from uuid import UUID

from actors.delivery.provider import Provider
from actors.media.email.content.letters import Letter
from actors.rules.parsing.addresses import hash_if_usable, is_private
from storage.delivery.deliveries import SENDER_REFUSED
from storage.records import Outcome, Verdict

USUAL_SENDER_REFUSED = "sender refused"


class EmailProvider(Provider[Letter]):
    reports_each_recipient = True

    def takes(self, message: Letter) -> bool:
        """A service on the internet cannot reach a private address."""
        return not any(map(is_private, (message.to, *message.copies)))

    def hash_of(self, address: str) -> UUID | None:
        # Not `parseaddr`, which recurses into each "(" and ":" until the stack runs out.
        return hash_if_usable(address.rpartition("<")[2].strip("> "))


def sender_refused(letter: Letter, provider: str, words: str | None) -> Outcome:
    """A refusal of the usual sender pauses the account. That of any other holds only its mail."""
    if letter.has_own_sender:
        return own_sender_refused(provider, words)
    return Outcome(Verdict.PAUSED, USUAL_SENDER_REFUSED, words)


def own_sender_refused(provider: str, words: str | None) -> Outcome:
    return Outcome(Verdict.PAUSED, SENDER_REFUSED, f"{provider} says: {words or 'no'}")
