"""WhatsApp: a kind's own envelopes, each an approved template, to numbers that have opted in."""

from collections.abc import Iterator
from functools import cache
from typing import Any, ClassVar

from attrs import evolve

from actors.delivery.account import Account
from actors.delivery.failover import ProviderDispatcher
from actors.delivery.findings import Finding
from actors.media.addressed import AddressedMedium
from actors.media.contacts import ContactForm
from actors.media.medium import Shared, WouldGet
from actors.media.previews import Scene, Shown
from actors.media.sms.medium import Sms
from actors.media.sms.texts import Text
from actors.media.whatsapp.envelope import FORM, variables_of
from actors.media.whatsapp.provider import OPTED_OUT, PREFIX, Templated, TwilioWhatsApp
from actors.rules.policy.fence import Fence
from storage.fanout.pages import Page
from storage.records import Address, Brand, Content, Delivery
from storage.spellings import DIGIT_REWRITES, NUMBER_REWRITES


class WhatsAppDispatcher(ProviderDispatcher[Text]):
    async def compose(self, delivery: Delivery[Address], account: Account[Text]) -> Text:
        to, content = delivery.target.address, delivery.content
        variables = variables_of(content.extras)
        return Templated(to, content.title, delivery.reference, delivery.expires_at, variables)


class WhatsApp(AddressedMedium):
    """It shares `[sms]` with SMS: the Twilio account, the retries and the hourly limit."""

    name, section = "whatsapp", Sms.section
    platforms: ClassVar = {"whatsapp": "WhatsApp"}
    providers = (TwilioWhatsApp,)
    envelope = FORM
    contact = ContactForm(
        label="WhatsApp",
        pattern=r"\+[1-9][0-9]{5,14}",
        in_words="an international number such as +14155550100",
        rewrites=((f"^{PREFIX}", ""), *DIGIT_REWRITES, *NUMBER_REWRITES),
    )
    is_usual = False
    heeds_presence = True
    revivable = ("not_on_whatsapp", "invalid_number")
    final_suppressions = OPTED_OUT
    reasons: ClassVar = {
        "invalid_address": "no WhatsApp number has been given for them with set_contact",
        "suppressed": "the number has opted out, or is not on WhatsApp",
    }

    def __init__(self, settings: Any, shared: Shared) -> None:
        super().__init__(settings, shared)
        self._dispatcher = WhatsAppDispatcher(self.accounts(settings.twilio))
        self.send_through(self._dispatcher)
        self.limits = settings.limits(settings.twilio.whatsapp_rate)

    @classmethod
    @cache
    def settings_class(cls) -> type:
        return Sms.settings_class()

    @classmethod
    def actors_name(cls) -> str:
        return cls.name

    def is_allowed(self, fence: Fence, user_id: str | None, address: str | None) -> bool:
        return fence.allows_address(address)

    def foresee(self, page: Page, brand: Brand) -> Iterator[WouldGet]:
        for each in super().foresee(page, brand):
            assert each.content is not None
            yield evolve(each, content=evolve(each.content, body=_listed(each.content)))

    async def check(self) -> list[Finding]:
        kinds = self.shared.catalog.kinds.values()
        if not self.configured and any(kind.envelopes[self.name] for kind in kinds):
            message = "the catalog has whatsapp envelopes, but the operator has no sender for them"
            return [Finding(self.name, True, message, "set sms.twilio.whatsapp_from")]
        return [evolve(each, subject=self.name) for each in await self._dispatcher.check()]

    @classmethod
    def preview(cls, settings: Any, scene: Scene) -> Iterator[Shown]:
        """The template's own words are at Twilio, so it shows the values that go into them."""
        for each in scene.rendered.get(cls.name, ()):
            details = {"Template": each.content.title}
            body = _listed(each.content) or "The template has no variables."
            yield evolve(each.shown, look="bubble", title="", body=body, details=details)


def _listed(content: Content) -> str:
    variables = variables_of(content.extras)
    return "\n".join(f"{{{{{name}}}}} = {value}" for name, value in variables.items())
