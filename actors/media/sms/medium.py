"""SMS: a kind's own envelopes, sent through Twilio."""

from collections.abc import Iterator
from typing import ClassVar
from uuid import UUID

import trio
from attrs import evolve

from actors.delivery.account import Account
from actors.delivery.accounts import Accounts
from actors.delivery.failover import ProviderDispatcher
from actors.delivery.findings import Finding
from actors.media.addressed import AddressedMedium
from actors.media.medium import Shared, WouldGet
from actors.media.previews import Rendered, Scene, Shown, sample_delivery
from actors.media.sms.numbers import hash_of_number, hash_of_typed, normalise_number
from actors.media.sms.providers import PROVIDERS
from actors.media.sms.providers.twilio.codes import REVIVABLE, STOPPED
from actors.media.sms.settings import SmsSettings
from actors.media.sms.texts import Text, size_in_words, text_of
from actors.rules.catalog.forms import EnvelopeForm
from actors.rules.policy.fence import Fence
from actors.rules.text.parts import BODY
from storage.fanout.pages import Page
from storage.records import Address, Brand, Delivery, Json, Outcome, Verdict


class Sms(AddressedMedium):
    name = section = "sms"
    address_field = "phone"
    settings_type = SmsSettings
    platforms: ClassVar = {"sms": "sms"}
    envelope = EnvelopeForm(
        name="sms",
        parts={"text": BODY},
        required=("text",),
        in_place_of=dict.fromkeys(("title", "subject", "body", "url", "html"), "text")
        | {"address": "phone"},
        address_key="phone",
        address_hash=hash_of_typed,
    )
    is_usual = False
    providers = PROVIDERS
    revivable = REVIVABLE
    final_suppressions = (STOPPED,)
    reasons: ClassVar = {
        "invalid_address": "their phone number is missing, or is not a whole international one",
        "suppressed": "the number had replied STOP, which only its START undoes, or takes no texts",
        "empty_text": "its text is empty, or is one link that is longer than sms.max_segments",
    }

    def __init__(self, settings: SmsSettings, shared: Shared) -> None:
        super().__init__(settings, shared)
        self._max_segments = settings.max_segments
        self._dispatcher = SmsDispatcher(self.accounts(settings), settings.max_segments)
        self.send_through(self._dispatcher)
        rates = [each.provider.limits.rate for each in self._dispatcher.accounts.route]
        self.limits = settings.limits(max(rates, default=0))

    def is_allowed(self, fence: Fence, user_id: str | None, address: str | None) -> bool:
        return fence.allows_address(address)

    def normalise(self, text: str | None) -> str | None:
        return normalise_number(text)

    def hash_of(self, address: str) -> UUID:
        return hash_of_number(address)

    def foresee(self, page: Page, brand: Brand) -> Iterator[WouldGet]:
        for each in super().foresee(page, brand):
            assert each.content is not None
            text = text_of(each.content, brand.app_url, self._max_segments)
            content = evolve(each.content, title="", body=text, url=None)
            yield evolve(each, content=content, note=f"{each.note}, {size_in_words(text)}")

    async def check(self) -> list[Finding]:
        if not self.configured:
            if not any(kind.envelopes[self.name] for kind in self.shared.catalog.kinds.values()):
                return []
            message = "the catalog has sms envelopes, but no text can be sent"
            return [Finding("sms", True, message, "set up [sms.twilio]")]
        findings = await self._dispatcher.check()
        if not self.receivers:
            message = "Twilio's delivery reports and people's START go unheard"
            fix = "set http.public_url to a URL that Twilio can reach, with no _ in its host"
            findings.append(Finding("sms", True, message, fix))
        return findings

    async def compose_sample(self) -> str:
        sample = sample_delivery(self.name, None, self.shared.catalog.brand)
        text = text_of(sample.content, sample.brand.app_url, self._max_segments)
        return f"a text in {size_in_words(text)}"

    @classmethod
    def known_as(cls, text: str) -> UUID | None:
        """Whoever searches may leave out the plus, or lose it in a URL."""
        return hash_of_typed(text) or hash_of_typed(f"+{text}")

    @classmethod
    def preview(cls, settings: SmsSettings, scene: Scene) -> list[Shown]:
        return [_preview(settings, scene, each) for each in scene.rendered[cls.name]]

    @classmethod
    def notes(cls, user: Json) -> Iterator[tuple[bool, str]]:
        if not user["phone"]:
            return  # As for most users of most applications.
        if (number := normalise_number(user["phone"])) is None:
            yield True, f"their phone number is not a whole international one: {user['phone']}"
        elif (reason := user["phone_suppressed"]) == STOPPED:
            yield True, f"{number} has replied STOP, and gets no texts until it sends START"
        elif reason:
            yield True, f"{number} is suppressed ({reason}); see restore_address"
        else:
            yield False, f"texts go to {number}"


class SmsDispatcher(ProviderDispatcher[Text]):
    def __init__(self, accounts: Accounts[Text], max_segments: int) -> None:
        super().__init__(accounts)
        self._max_segments = max_segments

    async def compose(self, delivery: Delivery[Address], account: Account[Text]) -> Text | Outcome:
        await trio.lowlevel.checkpoint()  # Cutting a long text takes a few milliseconds.
        if not (body := text_of(delivery.content, delivery.brand.app_url, self._max_segments)):
            return Outcome(Verdict.DROP, "empty_text")
        return Text(delivery.target.address, body, delivery.reference, delivery.expires_at)


def _preview(settings: SmsSettings, scene: Scene, rendered: Rendered) -> Shown:
    shown = evolve(rendered.shown, look="bubble", title="", body="", url=None)
    if rendered.address is not None and normalise_number(rendered.address) is None:
        return evolve(shown, left_out="the number is not a whole international one")
    text = text_of(rendered.content, scene.catalog.brand.app_url, settings.max_segments)
    if not text:
        return evolve(shown, left_out="the text is empty")
    return evolve(shown, body=text, details={"Size": size_in_words(text)})
