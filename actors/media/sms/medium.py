"""SMS: a kind's own envelopes, sent through Twilio."""

from collections.abc import Iterator
from typing import ClassVar
from urllib.parse import urlsplit
from uuid import UUID

from attrs import evolve

from actors.delivery.findings import Finding
from actors.delivery.hooks import Hook
from actors.media.addressed import AddressedMedium
from actors.media.medium import Provider, Shared, WouldGet
from actors.media.previews import Scene, Shown, sample_delivery
from actors.media.sms.codes import REVIVABLE, STOPPED
from actors.media.sms.numbers import hash_of_number, hash_of_typed, normalise_number
from actors.media.sms.settings import SmsSettings
from actors.rules.catalog.forms import EnvelopeForm
from actors.rules.text.parts import BODY
from storage.fanout.pages import Page
from storage.records import Brand, Json

TWILIO_HOOK = Hook(
    name="twilio",
    summary="Take a signed delivery report, STOP or START from Twilio",
    needs="sms.twilio.auth_token and http.public_url",
    signature_headers=("X-Twilio-Signature",),
    media_type="application/x-www-form-urlencoded",
    body_schema={
        "type": "object",
        "properties": {
            name: {"type": "string"}
            for name in ("MessageSid", "MessageStatus", "ErrorCode", "From", "To", "Body")
        },
        "required": ["MessageSid"],
    },
    # Twilio reads the answer to a person's reply as instructions. This gives none.
    reply_type="text/xml",
    reply="<Response/>",
)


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
    providers: ClassVar = {
        "twilio": Provider(
            "sms",
            {
                "bad_callback_url": "http.public_url",
                "(bad|no)_sender": "sms.twilio.from or messaging_service_sid",
                "unknown_account": "sms.twilio.account_sid and messaging_service_sid",
                "daily_limit": "the daily limit of your Twilio account",
                "account_suspended": "your account's balance and standing, in Twilio's console",
                "http_(3..|40[457])": "sms.twilio.base_url and [outbound]",
                "": "sms.twilio.account_sid and auth_token",
            },
        )
    }
    hooks = (TWILIO_HOOK,)
    revivable = REVIVABLE
    final_suppressions = (STOPPED,)
    reasons: ClassVar = {
        "invalid_address": "their phone number is missing, or is not a whole international one",
        "suppressed": "the number had replied STOP, which only its START undoes, or takes no texts",
        "empty_text": "its text is empty, or is one link that is longer than sms.max_segments",
    }

    def __init__(self, settings: SmsSettings, shared: Shared) -> None:
        from actors.media.sms.account import Account
        from actors.media.sms.callbacks import TwilioReceiver
        from actors.media.sms.courier import SmsCourier

        super().__init__(settings, shared)
        self._max_segments = settings.max_segments
        self._account = account = Account(settings.twilio) if settings.twilio.is_set else None
        url = _hook_url(shared.public_url)
        courier = SmsCourier(settings, account, shared.outbound, shared.database, url)
        self.dispatcher = self._courier = courier
        self.limits = settings.limits
        self.health = [courier.health]
        self.configured = frozenset(self.platforms if account else ())
        if account and url:
            receiver = TwilioReceiver(account.auth_token, url, courier.health)
            self.receivers = {TWILIO_HOOK.name: receiver}

    def normalise(self, text: str | None) -> str | None:
        return normalise_number(text)

    def hash_of(self, address: str) -> UUID:
        return hash_of_number(address)

    def foresee(self, page: Page, brand: Brand) -> Iterator[WouldGet]:
        from actors.media.sms.texts import size_in_words, text_of

        for each in super().foresee(page, brand):
            assert each.content is not None
            text = text_of(each.content, brand.app_url, self._max_segments)
            content = evolve(each.content, title="", body=text, url=None)
            yield evolve(each, content=content, note=f"{each.note}, {size_in_words(text)}")

    async def check(self) -> list[Finding]:
        if self._account is None:
            if not any(kind.envelopes[self.name] for kind in self.shared.catalog.kinds.values()):
                return []
            message = "the catalog has sms envelopes, but no text can be sent"
            return [Finding("sms", True, message, "set up [sms.twilio]")]
        findings = [await self._courier.check(self._account)]
        if not self.receivers:
            message = "Twilio's delivery reports and people's START go unheard"
            fix = "set http.public_url to a URL that Twilio can reach, with no _ in its host"
            findings.append(Finding("sms", True, message, fix))
        return findings

    async def compose_sample(self) -> str:
        from actors.media.sms.texts import size_in_words, text_of

        sample = sample_delivery(self.name, None, self.shared.catalog.brand)
        text = text_of(sample.content, sample.brand.app_url, self._max_segments)
        return f"a text in {size_in_words(text)}"

    @classmethod
    def known_as(cls, text: str) -> UUID | None:
        """Whoever searches may leave out the plus, or lose it in a URL."""
        return hash_of_typed(text) or hash_of_typed(f"+{text}")

    @classmethod
    def preview(cls, settings: SmsSettings, scene: Scene) -> list[Shown]:
        from actors.media.sms.preview import preview

        return [preview(settings, scene, each) for each in scene.rendered[cls.name]]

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


def _hook_url(public_url: str | None) -> str | None:
    """None for one that Twilio cannot call, since it would refuse every text that names it."""
    host = urlsplit(public_url or "").hostname
    if not public_url or not host or host == "localhost" or "_" in host:
        return None
    return public_url + TWILIO_HOOK.path
