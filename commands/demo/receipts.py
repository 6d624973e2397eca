"""Gives the sample users devices at the stand-ins, and collects what arrives there."""

import json
import time
from collections import deque
from datetime import datetime
from typing import Any

from attrs import field, frozen

from commands.demo.cast import Person
from commands.sandbox import Arrival, Sandbox
from commands.sandbox.email.resend import ResendEmail
from commands.sandbox.messaging.chats import ChatMessage
from commands.sandbox.messaging.twilio import WHATSAPP, Text
from commands.sandbox.messaging.webhooks import WebhookCall
from commands.sandbox.push.apns import ApnsPush
from commands.sandbox.push.fcm import FcmMessage
from commands.sandbox.push.web_push import WebPush

# They pile up only while no page is looking.
MOST_UNSORTED = 500


@frozen(kw_only=True)
class Receipt:
    """A push names its event. A webhook has its event's time, and the rest a provider's id."""

    user_id: str | None
    medium: str
    title: str
    body: str = ""
    payload: str
    event_id: int | None = None
    provider_id: str | None = None
    event_at: datetime | None = None
    is_summary: bool = False
    is_revision: bool = False
    at: float = field(factory=time.time)


class Receipts:
    def __init__(self, sandbox: Sandbox) -> None:
        self.unsorted: deque[Receipt] = deque(maxlen=MOST_UNSORTED)
        self._sandbox = sandbox
        self._owners: dict[str, str] = {}
        for stand_in in sandbox.stand_ins:
            stand_in.on_arrival = self._collect

    def device_for(self, who: Person) -> dict[str, Any]:
        """What a browser or an app would hand to the application, for `register_device`."""
        self._owners[who.email] = who.id
        if who.platform == "web":
            subscription = self._sandbox.web_push.subscribe()
            self._owners[subscription.endpoint] = who.id
            return subscription.to_json()
        token = (self._sandbox.fcm if who.platform == "android" else self._sandbox.apns).register()
        self._owners[token] = who.id
        return {"platform": who.platform, "token": token}

    def contact_for(self, who: Person) -> str | None:
        """Their address, for `set_contact`."""
        match who.contact:
            case "slack":
                address = self._sandbox.slack_api.team.member().address
            case "telegram":
                address = self._sandbox.telegram.chat().address
            case "whatsapp":
                address = "+14155550123"
            case None:
                return None
        self._owners[address] = who.id
        return address

    def _collect(self, arrival: Arrival) -> None:
        # By address, so that a message which reached the wrong device would show as such.
        owner = self._owners.get(arrival.address.removeprefix(WHATSAPP))
        match arrival:
            case WebPush(json=sent):
                shown = sent["notification"]
                self.unsorted.append(_push(owner, "web", shown, shown["data"], sent))
            case FcmMessage(message=sent):
                shown = sent["notification"]
                self.unsorted.append(_push(owner, "android", shown, sent["data"], sent))
            case ApnsPush(json=sent):
                self.unsorted.append(_push(owner, "ios", sent["aps"]["alert"], sent, sent))
            case ResendEmail(subject=subject, text=text):
                self.unsorted.append(
                    Receipt(
                        user_id=owner,
                        medium="email",
                        title=subject,
                        body=(text or "").strip(),
                        payload=f"To: {arrival.address}\nSubject: {subject}\n\n{text}",
                        provider_id=arrival.id,
                    )
                )
            case ChatMessage():
                self.unsorted.append(_direct_message(owner, arrival))
            case Text(body=body, sid=sid, fields=fields):
                self.unsorted.append(
                    Receipt(
                        user_id=owner,
                        medium="whatsapp",
                        title=f"template with {body.partition(' | ')[2]}",
                        payload=_pretty(fields),
                        provider_id=sid,
                    )
                )
            case WebhookCall(json=sent):
                self.unsorted.append(
                    Receipt(
                        user_id=None,
                        medium="webhook",
                        title=sent["type"],
                        payload=_pretty(sent),
                        event_at=datetime.fromisoformat(sent["timestamp"]),
                    )
                )


def _push(owner: str | None, medium: str, shown: Any, data: Any, sent: Any) -> Receipt:
    return Receipt(
        user_id=owner,
        medium=medium,
        title=shown["title"],
        body=shown.get("body", ""),
        payload=_pretty(sent),
        event_id=int(data["event_id"]),
        is_summary=data["type"] == "summary",
    )


def _direct_message(owner: str | None, message: ChatMessage) -> Receipt:
    title, _, body = message.text.partition("\n")
    return Receipt(
        user_id=owner,
        medium="telegram" if "chat_id" in message.json else "slack",
        title=title or "(deleted)",
        body=body,
        payload=_pretty(message.json),
        provider_id=f"{message.channel}/{message.message_id}",
        is_revision=message.action != "sent",
    )


def _pretty(sent: object) -> str:
    return json.dumps(sent, indent=2, ensure_ascii=False)
