"""`POST /v1/replies`, by which the operator's own mail server hands on an inbound email."""

from urllib.parse import parse_qs

from actors.delivery.hooks import Hook, HookCall
from actors.media.email.replies.inbound import LARGEST_EMAIL, InboundEmail
from actors.media.email.replies.receiving import Outcome, Replies
from storage.records import Json

REPLIES_HOOK = Hook(
    name="replies",
    summary="Take a reply as raw MIME, and answer whether it was accepted",
    needs="email.reply_address",
    takes_api_key=True,
    parameters=("recipient",),
    media_type="application/octet-stream",
    body_schema={"type": "string", "format": "binary"},
    largest_body=LARGEST_EMAIL,
    reply_schema="Received",
)


async def receive(replies: Replies, call: HookCall) -> Json:
    """A refusal has the status 200 too, since a mail server would bounce the email on any other."""
    # A "+" in an address is seldom escaped, and never means a space.
    recipients = parse_qs(call.query.replace("+", "%2B")).get("recipient", [])
    outcome = await replies.receive(call.database, InboundEmail(call.body, recipients))
    if outcome is Outcome.ACCEPTED:
        return {"status": "accepted", "reason": None}
    return {"status": "refused", "reason": outcome}
