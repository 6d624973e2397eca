"""Amazon SES, which takes an email as MIME inside JSON, and reports through SNS."""

import base64
import hashlib
import re
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from io import BytesIO
from itertools import chain
from typing import IO, Any, ClassVar
from urllib.parse import quote

import httpx
import trio
from attrs import evolve, frozen

from actors.delivery.findings import Finding
from actors.delivery.hooks import Hook, HookCall, HookRefused
from actors.delivery.provider import Context, NotReady
from actors.delivery.tracking import Fate, TrackingEvent
from actors.media.email.content import mime
from actors.media.email.content.attachments import no_room
from actors.media.email.content.letters import Letter
from actors.media.email.providers import api, webhooks
from actors.media.email.providers.sns import Topics
from actors.media.email.providers.webhooks import dig, list_at, text_at
from actors.media.email.replies.inbound import LARGEST_EMAIL, InboundEmail
from actors.transport.aws import BODY_HASH, NoCredentials, Signer, endpoint
from actors.transport.client import LONGEST_REPLY
from actors.transport.replies import json_object
from storage.delivery.email_batches import encode
from storage.records import Outcome, Verdict
from supervision.settings import SettingError, optional, positive, secret

REGION = re.compile(r"[a-z]{2,4}(-[a-z]+)+-\d")
UNTRACKED = {"Tracking": {"OpenTrackingEnabled": "DISABLED", "ClickTrackingEnabled": "DISABLED"}}
NO_CREDENTIALS = Outcome(Verdict.PAUSED, "no_credentials")
# A multiple of three, so that the base64 of the chunks is that of the whole.
CHUNK = 3 * 2**18


@frozen(kw_only=True)
class SesSettings:
    region: str | None = optional()
    access_key_id: str | None = optional()
    secret_access_key: str | None = secret()
    configuration_set: str | None = optional()
    topic_arns: tuple[str, ...] = ()
    base_url: str | None = optional()
    rate: float = positive(14, at_most=10_000)


class Ses(api.ApiProvider):
    name = "ses"
    Settings = SesSettings
    sends_with, verifies_with = "region", "topic_arns"
    credentials = "access_key_id", "secret_access_key"
    hook = Hook(
        name=name,
        summary="Take a signed report or inbound email from Amazon SES, by SNS",
        needs="email.ses.topic_arns",
        media_type="text/plain",
        body_schema={"type": "string"},
        largest_body=2 * 2**20,
    )
    settings_to_check: ClassVar = {
        "botocore": "that Tocsin was installed with its extra, as tocsin[ses]",
        "sender|verified": "email.from, whose domain SES must have verified in this region",
        "quota|paused|suspended": "the quota and standing of your SES account",
        "NotFound": "email.ses.configuration_set",
        "": "the region and keys in [email.ses], or the role, which needs ses:SendEmail",
    }
    largest_body = 40 * 10**6
    most_recipients = 50
    refusals: ClassVar = {
        r"4\d\d \w+: Daily message quota": api.BAD_ACCOUNT,
        r"4\d\d Throttling": api.TOO_FAST,
        "400 MailFromDomainNotVerified|403 AccessDenied.*identity/": api.BAD_SENDER,
        "400 (AccountSuspended|SendingPaused|LimitExceeded|ExpiredToken)": api.BAD_ACCOUNT,
    }

    def __init__(self, settings: SesSettings, context: Context) -> None:
        self._region = (settings.region or "").strip().lower()
        key_id = api.credential("access_key_id", settings.access_key_id)
        secret = api.credential("secret_access_key", settings.secret_access_key)
        if (self._region or not settings.topic_arns) and not REGION.fullmatch(self._region):
            raise SettingError("region", 'must be a region of AWS, such as "eu-west-1"')
        if bool(key_id) != bool(secret) or (context.workspace and self._region and not key_id):
            raise SettingError("access_key_id", "and secret_access_key must both be given")
        super().__init__(settings, context, endpoint("email", self._region or "us-east-1"))
        self._set = api.credential("configuration_set", settings.configuration_set)
        # A workspace's account must never sign with this machine's own credentials.
        self._signer = Signer((key_id, secret) if key_id or context.workspace else None)
        self._stand_in = self.url if settings.base_url else None
        self._topics = Topics(settings.topic_arns, context.network, self._stand_in)

    def cost(self, message: Letter) -> int:
        return 1 + len(message.copies)

    def body_of(self, letter: Letter) -> mime.Pieces:
        return mime.encode_with_files(letter)

    @asynccontextmanager
    async def request_for(self, letter: Letter, body: api.Body) -> AsyncIterator[httpx.Request]:
        readers = {"ToAddresses": [letter.to], "CcAddresses": letter.cc, "BccAddresses": letter.bcc}
        fields = {
            "Destination": {key: addresses for key, addresses in readers.items() if addresses},
            "EmailTags": [{"Name": api.TAG, "Value": letter.reference}],
            "ConfigurationOverrides": UNTRACKED,
            **({"ConfigurationSetName": self._set} if self._set else {}),
        }
        with ExitStack() as stack:
            if isinstance(body, bytes):
                digest = _write_json(fields, BytesIO(body), buffer := BytesIO())
                body = buffer.getvalue()
            else:
                try:
                    source, body = body, stack.enter_context(tempfile.TemporaryFile())
                    digest = await trio.to_thread.run_sync(_write_json, fields, source, body)
                except OSError as error:
                    raise NotReady(no_room(error)) from None
            headers = {"Content-Type": "application/json", BODY_HASH: digest}
            yield api.upload(f"{self.url}/v2/email/outbound-emails", headers, body)

    async def send(self, message: api.Prepared, leaving: Callable[[], None]) -> Outcome:
        url, headers = str(message.request.url), message.request.headers
        try:
            headers.update(await self._signer.sign("POST", url, headers, "ses", self._region))
        except NoCredentials as error:
            return evolve(NO_CREDENTIALS, reply=str(error))
        return await super().send(message, leaving)

    async def _get(
        self, url: str, service: str, region: str, most_bytes: int = LONGEST_REPLY
    ) -> httpx.Response | Outcome:
        try:
            headers = await self._signer.sign("GET", url, {}, service, region)
        except NoCredentials as error:
            return evolve(NO_CREDENTIALS, reply=str(error))
        return await self.context.network.get(url, headers, most_bytes)

    def smtp_headers(self, reference: str) -> dict[str, str]:
        chosen = {"X-SES-CONFIGURATION-SET": self._set} if self._set else {}
        return {"X-SES-MESSAGE-TAGS": f"{api.TAG}={reference}", **chosen}

    def id_in(self, response: httpx.Response) -> object:
        return json_object(response).get("MessageId")

    def error_in(self, response: httpx.Response) -> tuple[object, object]:
        body, code = json_object(response), response.headers.get("x-amzn-errortype", "")
        return code.partition(":")[0], body.get("message") or body.get("Message")

    def read(self, response: httpx.Response, letter: Letter) -> Outcome:
        if response.status_code == httpx.codes.FORBIDDEN:
            self._signer.forget()
        outcome = super().read(response, letter)
        # In SES's sandbox, the same words refuse a recipient.
        words = str(self.error_in(response)[1]).lower()
        named = set(re.findall(r"[^\s<>,:]*[^\s<>,:.]", words[:4000]))
        if "not verified" in words and named & {
            letter.sender.address.lower(),
            letter.sender.domain,
        }:
            return evolve(api.BAD_SENDER, reply=outcome.reply)
        return outcome

    def advice_on(self, outcome: Outcome) -> str | None:
        if outcome.verdict is Verdict.DROP and "not verified" in (outcome.reply or ""):
            return "SES mails only verified addresses; ask for production access"
        return None

    async def check(self) -> Finding:
        reply = await self._get(f"{self.url}/v2/email/account", "ses", self._region)
        if isinstance(reply, Outcome):
            return self.failed_check(reply)
        if self.error_in(reply)[0] == "AccessDeniedException":  # The signature has been verified.
            return Finding(self.name, True, "the credentials are known; ses:GetAccount is denied")
        if "SendingEnabled" not in (account := json_object(reply)):
            return self.failed_check(reply)
        if not account["SendingEnabled"]:
            return Finding(self.name, False, "SES has paused this account", "see SES's console")
        if not account.get("ProductionAccessEnabled"):
            detail = "the account is in SES's sandbox, and mails only verified addresses"
            return Finding(self.name, True, detail, "ask for production access in SES's console")
        return Finding(self.name, True, "the credentials are accepted")

    async def read_webhook(self, call: HookCall) -> Sequence[TrackingEvent]:
        text, event = await self._topics.open(call.body), None
        with suppress(HookRefused):  # The console's test message is not JSON.
            event = webhooks.read_json(text or "")
        kind = text_at(event, "eventType") or text_at(event, "notificationType")
        if kind == "Received":
            return await self._received(event)
        ids = text_at(event, "mail", "messageId"), text_at(event, "mail", "tags", api.TAG, 0)
        return [webhooks.report(fate, to, *ids, words) for fate, to, words in _fates(kind, event)]

    async def _received(self, event: Any) -> list[InboundEmail]:
        receipt = dig(event, "receipt")
        if text_at(receipt, "action", "type") == "S3":
            raw = await self._from_s3(receipt["action"])
        else:
            raw = text_at(event, "content").encode()
            with suppress(ValueError):  # The rule chooses between base64 and plain text.
                raw = base64.b64decode(raw, validate=True)
        recipients = [text_at(each) for each in list_at(receipt, "recipients")]
        has_failed = text_at(receipt, "dmarcVerdict", "status") == "FAIL"
        return [InboundEmail(raw, recipients, has_failed)] if raw else []

    async def _from_s3(self, action: Any) -> bytes:
        """Mail over 150 KB can only be kept there."""
        region = self._region or self.settings.topic_arns[0].split(":")[3]
        path = quote(f"{text_at(action, 'bucketName')}/{text_at(action, 'objectKey')}")
        url = f"{self._stand_in or endpoint('s3', region)}/{path}"
        return webhooks.fetched("S3", await self._get(url, "s3", region, LARGEST_EMAIL))


def _write_json(fields: Mapping[str, object], message: IO[bytes], body: IO[bytes]) -> str:
    """Writes the request's body, and returns its SHA-256."""
    digest = hashlib.sha256()
    message.seek(0)
    chunks = map(base64.b64encode, iter(partial(message.read, CHUNK), b""))
    for piece in chain([encode(fields)[:-1], b',"Content":{"Raw":{"Data":"'], chunks, [b'"}}}']):
        body.write(piece)
        digest.update(piece)
    body.flush()
    return digest.hexdigest()


def _fates(kind: str, event: Any) -> list[tuple[Fate, str, str]]:
    """Each with its recipient, and any words of the server that refused it."""
    match kind:
        case "Delivery":
            readers = list_at(event, "delivery", "recipients")
            return [(Fate.DELIVERED, text_at(each), "") for each in readers]
        case "Reject":
            why = text_at(event, "reject", "reason")
            return [(Fate.FAILED, text_at(x), why) for x in list_at(event, "mail", "destination")]
        case "Bounce":
            # A transient bounce comes once SES has given up, or else is only an auto-reply.
            is_permanent = text_at(event, "bounce", "bounceType") == "Permanent"
            fate = Fate.BOUNCED if is_permanent else Fate.FAILED
            readers = list_at(event, "bounce", "bouncedRecipients")
            readers = [each for each in readers if is_permanent or dig(each, "action") == "failed"]
        case "Complaint" if text_at(event, "complaint", "complaintFeedbackType") != "not-spam":
            fate, readers = Fate.COMPLAINED, list_at(event, "complaint", "complainedRecipients")
        case _:
            return []
    return [(fate, text_at(x, "emailAddress"), text_at(x, "diagnosticCode")) for x in readers]
