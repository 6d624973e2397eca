"""Which of an email's `cc` and `bcc` addresses may have it."""

from collections.abc import Awaitable, Callable, Sequence

from attrs import evolve, frozen

from actors.media.email.envelope.extras import Extras
from actors.rules.parsing.addresses import address_hash
from actors.rules.policy.fence import Fence
from actors.rules.policy.gate import Reason
from storage.fanout.facts import AddressRequest
from storage.records import AddressStatus, Content


@frozen
class CopyGate:
    normalise: Callable[[str], str | None]
    fence: Fence
    address_statuses: Callable[[list[AddressRequest]], Awaitable[Sequence[AddressStatus]]]

    async def check(
        self, content: Content, workspace: str | None, heeds_unsubscribes: bool
    ) -> tuple[Content, list[str]]:
        """The content without the copies that must be left out, and the reason for each."""
        if content.extras is None or not (extras := Extras.of(content)).copies:
            return content, []
        addresses = {text: self.normalise(text) for text in extras.copies}
        # A provider may refuse the whole email for one mailbox that is not in ASCII.
        usable = {text: each for text, each in addresses.items() if each and each.isascii()}
        reasons = {text: Reason.INVALID_ADDRESS for text in addresses if text not in usable}
        asked = [
            AddressRequest(address_hash(each), content.category, workspace, "email")
            for each in usable.values()
        ]
        for text, status in zip(usable, await self.address_statuses(asked), strict=True):
            if not self.fence.allows_address(usable[text]):
                reasons[text] = Reason.NOT_ALLOWED_HERE
            elif status.is_suppressed:
                reasons[text] = Reason.SUPPRESSED
            elif status.is_unsubscribed and heeds_unsubscribes:
                reasons[text] = Reason.UNSUBSCRIBED
        kept = evolve(
            extras,
            cc=[text for text in extras.cc if text not in reasons],
            bcc=[text for text in extras.bcc if text not in reasons],
        )
        return evolve(content, extras=kept.as_json()), [f"copy_{each}" for each in reasons.values()]
