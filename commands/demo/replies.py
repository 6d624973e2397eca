"""Plays a reader's mail program, and the mail server that hands their reply to the daemon."""

import secrets
import ssl
from email.message import EmailMessage
from email.utils import make_msgid

import httpx

from commands.demo.cast import PEOPLE
from commands.demo.chat import Act
from commands.demo.stage import Stage

WORDS = "Thanks! Could you send me the receipt?"
# What the application reads, and the event of the webhook's call.
FEEDBACK = """
    select f.user_id, f.data ->> 'text', e.id
    from tocsin.feedback f
    join tocsin.event_status e on e.kind = 'tocsin.replied' and e.created_at = f.at
    where f.data ->> 'message_id' = $1
"""


class NothingToAnswer(LookupError):
    pass


class MailServer:
    def __init__(self, stage: Stage) -> None:
        self.api_key = secrets.token_hex(16)
        self.daemon_url: str | None = None  # It is known once the daemon listens.
        self._stage = stage

    async def answer_invoice(self) -> Act:
        """Replies to the newest email that takes replies, and quotes it as Gmail does."""
        emails = [each for each in self._stage.sandbox.resend.accepted if "reply_to" in each.json]
        if not emails:
            raise NothingToAnswer
        email, reply = emails[-1], EmailMessage()
        reply["From"], reply["To"] = email.address, email.json["reply_to"]
        reply["Subject"] = f"Re: {email.subject}"
        reply["Message-ID"] = message_id = make_msgid(domain="example.org")
        quoted = "".join(f"> {line}\n" for line in (email.text or "").splitlines())
        reply.set_content(f"{WORDS}\n\nOn Monday at 9:41, {email.json['from']} wrote:\n{quoted}")

        # It speaks plain HTTP, so there is no need to load the root certificates.
        no_roots = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        async with httpx.AsyncClient(verify=no_roots, trust_env=False, timeout=None) as client:
            await client.post(
                f"{self.daemon_url}/v1/replies",
                content=reply.as_bytes(),
                headers={"Authorization": f"Bearer {self.api_key}"},
            )
        if not (rows := await self._stage.database.fetch(FEEDBACK, message_id)):
            raise NothingToAnswer
        [(user_id, text, event_id)] = rows
        return Act("tocsin.replied", f"{PEOPLE[user_id].name} answers by email", text, event_id)
