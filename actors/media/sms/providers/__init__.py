"""The services that send texts. A new one is a module, and a line here."""

from actors.delivery.provider import Provider
from actors.media.sms.providers.twilio import Twilio
from actors.media.sms.texts import Text

PROVIDERS: list[type[Provider[Text]]] = [Twilio]
