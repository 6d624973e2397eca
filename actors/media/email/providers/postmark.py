"""Postmark, which takes an email as JSON, and whose webhooks carry a password."""

import base64
import hmac
import re
from collections.abc import Sequence
from typing import Any, ClassVar

import httpx
from attrs import frozen

from actors.delivery.findings import Finding
from actors.delivery.hooks import Hook, HookCall, HookRefused
from actors.delivery.provider import Context
from actors.delivery.tracking import Fate, TrackingEvent
from actors.media.email.content.attachments import Stored
from actors.media.email.content.letters import Letter
from actors.media.email.content.mime import Pieces
from actors.media.email.providers import api, webhooks
from actors.media.email.providers.webhooks import list_at, text_at
from actors.media.email.replies.inbound import InboundEmail
from actors.runtime.offload import compute
from actors.transport.replies import excerpt, json_object
from storage.records import Outcome, Verdict
from supervision.settings import optional, positive, secret

INACTIVE = re.compile(r"inactive addresses:\s*(.*?)\.?(?:\s+Inactive|\s*$)", re.DOTALL)
# The types of bounce that end a delivery. The rest, such as an auto-reply, are only notices.
FATES = {
    **dict.fromkeys(["HardBounce", "BadEmailAddress"], Fate.BOUNCED),
    **dict.fromkeys(["SoftBounce", "DnsError", "Blocked", "DMARCPolicy"], Fate.FAILED),
    **dict.fromkeys(["SpamNotification", "SMTPApiError", "ManuallyDeactivated"], Fate.FAILED),
}


@frozen(kw_only=True)
class PostmarkSettings:
    server_token: str | None = secret()
    stream: str = "outbound"
    webhook_password: str | None = secret()
    base_url: str | None = optional()
    rate: float = positive(50, at_most=10_000)


class Postmark(api.ApiProvider):
    name = "postmark"
    Settings = PostmarkSettings
    sends_with, verifies_with = "server_token", "webhook_password"
    hook = Hook(
        name=name,
        summary="Take a report or an inbound email from Postmark",
        needs="email.postmark.webhook_password",
        body_schema={"type": "object"},
        largest_body=webhooks.LARGEST_CALL,
    )
    settings_to_check: ClassVar = {
        "sender": "email.from, whose domain Postmark must have verified",
        "stream": "email.postmark.stream",
        "credits|approv": "your Postmark account's plan, and that it is approved",
        "": "email.postmark.server_token",
    }
    largest_body = 10 * 2**20
    most_recipients = 50
    refusals: ClassVar = {
        "422 40[01]:|422 300:.*'From'": api.BAD_SENDER,
        "422 300:.*'To'": api.BAD_ADDRESS,
        "422 (10|405|412|413|123[56]):": api.BAD_ACCOUNT,
        "422 100:": api.UNAVAILABLE,
    }

    def __init__(self, settings: PostmarkSettings, context: Context) -> None:
        super().__init__(settings, context, "https://api.postmarkapp.com")
        self._headers = {
            "X-Postmark-Server-Token": api.credential("server_token", settings.server_token),
            "Accept": "application/json",
        }
        self.send_url = f"{self.url}/email"
        self.send_headers = self._headers | {"Content-Type": "application/json"}

    def body_of(self, letter: Letter) -> Pieces:
        headers = {**letter.headers, "Message-ID": letter.message_id, "X-PM-KeepID": "true"}
        email = {
            "From": str(letter.sender),
            "To": letter.to,
            "Cc": ", ".join(letter.cc),
            "Bcc": ", ".join(letter.bcc),
            "ReplyTo": ", ".join(map(str, letter.reply_to)),
            "Subject": letter.subject,
            "TextBody": letter.text,
            "HtmlBody": letter.html,
            "Headers": [{"Name": name, "Value": value} for name, value in headers.items()],
            "Metadata": {api.TAG: letter.reference},
            "MessageStream": self.settings.stream,
            "TrackOpens": False,
            "TrackLinks": "None",
        }
        files: list[tuple[dict[str, str], bytes | Stored]] = [
            (
                {"Name": file.filename, "ContentType": file.content_type}
                | ({"ContentID": f"cid:{file.content_id}"} if file.content_id else {}),
                Stored.of(file),
            )
            for file in letter.attachments
        ]
        if part := letter.calendar:
            fields = {"Name": part.filename, "ContentType": part.content_type}
            files.append((fields, base64.b64encode(part.text.encode())))
        return api.json_with_files(email, "Attachments", "Content", files)

    def smtp_headers(self, reference: str) -> dict[str, str]:
        untracked = {"X-PM-TrackOpens": "false", "X-PM-TrackLinks": "None"}
        return {f"X-PM-Metadata-{api.TAG}": reference, "X-PM-KeepID": "true", **untracked}

    def id_in(self, response: httpx.Response) -> object:
        return json_object(response).get("MessageID")

    def error_in(self, response: httpx.Response) -> tuple[object, object]:
        body = json_object(response)
        return body.get("ErrorCode"), body.get("Message")

    def read(self, response: httpx.Response, letter: Letter) -> Outcome:
        """If a copy's address is active, Postmark answers 200 although the main one is not."""
        code, words = self.error_in(response)
        listed = INACTIVE.search(str(words)[:4000])
        is_listed = listed and letter.to.lower() in re.split(r"[,\s]+", listed[1].lower())
        if is_listed or (code == 406 and not letter.copies):
            return Outcome(Verdict.GONE, "inactive_recipient", excerpt(str(words)))
        return super().read(response, letter)

    async def check(self) -> Finding:
        reply = await self.context.network.get(f"{self.url}/server", self._headers)
        if isinstance(reply, Outcome) or "ID" not in (server := json_object(reply)):
            return self.failed_check(reply)
        if server.get("TrackOpens"):
            fix = "turn off open tracking in the server's settings, which an email cannot override"
            return Finding(self.name, True, "Postmark tracks the opening of every email", fix)
        return Finding(self.name, True, "the server token is accepted")

    async def read_webhook(self, call: HookCall) -> Sequence[TrackingEvent]:
        scheme, _, login = call.headers.get("authorization", "").partition(" ")
        password = _decoded(login).partition(b":")[2] if scheme.lower() == "basic" else b""
        if not hmac.compare_digest(password, self.settings.webhook_password.strip().encode()):
            raise HookRefused(401, "the URL of the webhook must have the webhook_password")
        return await compute(_events, call.body, size=len(call.body))


def _events(body: bytes) -> list[TrackingEvent]:
    event = webhooks.read_json(body)
    kind = text_at(event, "Type")
    fates = {
        "Delivery": Fate.DELIVERED,
        "SpamComplaint": Fate.COMPLAINED,
        "Bounce": FATES.get(kind),
    }
    if fate := fates.get(text_at(event, "RecordType")):
        address = text_at(event, "Email") or text_at(event, "Recipient")
        ids = text_at(event, "MessageID"), text_at(event, "Metadata", api.TAG)
        return [webhooks.report(fate, address, *ids, f"{kind}: {text_at(event, 'Details')}")]
    if not text_at(event, "FromFull", "Email"):
        return []
    raw = text_at(event, "RawEmail").encode() or _rebuilt(event)
    return [InboundEmail(raw, [text_at(event, "OriginalRecipient")])]


def _rebuilt(mail: Any) -> bytes:
    headers = [("From", text_at(mail, "FromFull", "Email"))]
    headers += [(name, text_at(mail, name)) for name in ("To", "Cc", "Subject", "Date")]
    headers += [
        (text_at(each, "Name"), text_at(each, "Value")) for each in list_at(mail, "Headers")
    ]
    files = [
        webhooks.Upload(
            text_at(each, "Name"), text_at(each, "ContentType"), _decoded(text_at(each, "Content"))
        )
        for each in list_at(mail, "Attachments")[: webhooks.MOST_FORM_FIELDS]
    ]
    return webhooks.rebuilt(headers, text_at(mail, "TextBody"), text_at(mail, "HtmlBody"), files)


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode(text)
    except ValueError:
        return b""
