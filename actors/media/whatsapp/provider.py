"""WhatsApp through Twilio, whose account, endpoint and callbacks are those of SMS."""

import json
from collections.abc import Mapping
from typing import ClassVar
from uuid import UUID

from attrs import evolve, frozen

from actors.delivery.provider import RATE_LIMITED, Context
from actors.media.contacts import contact_hash
from actors.media.sms.numbers import normalise_number
from actors.media.sms.providers.twilio import Twilio, TwilioSettings, callbacks
from actors.media.sms.providers.twilio.codes import CODES, STOPPED, Code
from actors.media.sms.texts import Text
from storage.records import Verdict
from supervision.settings import SettingError

PREFIX = "whatsapp:"
OPTED_OUT = (STOPPED, "blocked", "refused_marketing")
_TEMPLATE = Code(Verdict.DROP, "unusable_template", "have the template approved, or check its SID")
_BAD_SENDER = Code(Verdict.PAUSED, "bad_whatsapp_sender", hands_back=True)
WHATSAPP_CODES = {
    **CODES,
    **dict.fromkeys((63003, 63024), Code(Verdict.GONE, "not_on_whatsapp")),
    63014: Code(Verdict.GONE, "blocked"),
    63050: Code(Verdict.GONE, "refused_marketing"),
    63016: Code(Verdict.DROP, "outside_the_window", "have the template approved"),
    63049: Code(Verdict.DROP, "marketing_withheld"),
    **dict.fromkeys((21656, 92007), Code(Verdict.DROP, "bad_variables")),
    **dict.fromkeys((63005, 63013, 63032), Code(Verdict.DROP, "refused_by_meta")),
    # Pausing the account for one template would stop every other kind too.
    **dict.fromkeys((21655, 63027, 63040, 63041, 63042), _TEMPLATE),
    **dict.fromkeys((63007, 63020), _BAD_SENDER),
    **dict.fromkeys((20429, 63018), Code(Verdict.DEFERRED, RATE_LIMITED, hands_back=True)),
    63012: Code(Verdict.RETRY, "meta_failed", hands_back=True),
}


@frozen
class Templated(Text):
    """Its `body` is the template's SID."""

    variables: Mapping[str, str]


class TwilioWhatsApp(Twilio):
    name, account_name = "whatsapp", Twilio.name
    sends_with = verifies_with = "whatsapp_from"
    codes = WHATSAPP_CODES
    hook = evolve(
        callbacks.HOOK,
        name=name,
        summary="Take a signed WhatsApp delivery report, STOP or START from Twilio",
        needs="sms.twilio.whatsapp_from and http.public_url",
    )
    settings_to_check: ClassVar = {
        "bad_whatsapp_sender": "sms.twilio.whatsapp_from",
        **Twilio.settings_to_check,
    }

    def __init__(self, settings: TwilioSettings, context: Context) -> None:
        super().__init__(settings, context)
        if not (number := normalise_number((settings.whatsapp_from or "").removeprefix(PREFIX))):
            raise SettingError("whatsapp_from", 'must be a number such as "+14155550100"')
        self.sender = {"From": PREFIX + number}
        self.limits = evolve(self.limits, rate=settings.whatsapp_rate)

    @classmethod
    def can_send(cls, settings: TwilioSettings) -> bool:
        return bool(settings.whatsapp_from)

    def cost(self, message: Text) -> int:
        return 1

    def fields_of(self, message: Text) -> dict[str, str]:
        assert isinstance(message, Templated)
        fields = {"To": PREFIX + message.to, "ContentSid": message.body}
        if message.variables:
            fields["ContentVariables"] = json.dumps(message.variables, ensure_ascii=False)
        return fields

    def hash_of(self, address: str) -> UUID | None:
        number = normalise_number(address.removeprefix(PREFIX))
        return contact_hash(self.name, number) if number else None
