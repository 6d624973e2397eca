"""One message on an SMTP connection that has accepted its sender. It runs in asyncio."""

import asyncio
import os
from typing import IO

from aiosmtplib import SMTP, SMTPDataError, SMTPException, SMTPResponseException, SMTPStatus
from attrs import define, field

from actors.media.email.content.letters import Letter
from actors.media.email.providers.smtp import replies
from actors.media.email.providers.smtp.replies import Stage
from actors.transport.replies import provider_id
from storage.records import Outcome, Verdict

# Servers scan a message before they accept it, and giving up meanwhile sends it twice.
FINAL_REPLY_PATIENCE = 4
CHUNK = 128 * 1024
END = b".\r\n"


@define
class Message:
    """Its `content` is ready for the wire."""

    letter: Letter
    content: bytes | IO[bytes]
    stage: Stage = Stage.CONNECT
    refused_copies: dict[str, Outcome] = field(factory=dict)

    def read(self, error: SMTPException | OSError, to: str | None = None) -> Outcome:
        letter = self.letter
        return replies.read(
            self.stage, error, letter.sender.address, to or letter.to, letter.has_own_sender
        )

    async def send(self, client: SMTP, patience: float) -> Outcome:
        """Raises what the client does, with `stage` saying when."""
        if too_large := self._too_large_for(client):
            return too_large
        self.stage = Stage.RCPT
        await client.rcpt(self.letter.to, encoding="utf-8")
        for address in self.letter.copies:
            try:
                await client.rcpt(address, encoding="utf-8")
            except SMTPResponseException as error:
                outcome = self.read(error, address)
                is_final = outcome.verdict in (Verdict.DROP, Verdict.GONE)
                waits = self.letter.waits_for_copies or outcome.verdict is not Verdict.RETRY
                if not is_final and waits:
                    return outcome
                self.refused_copies[address] = outcome
        self.stage = Stage.DATA
        return await self._data(client, patience)

    def _too_large_for(self, client: SMTP) -> Outcome | None:
        limit = client.esmtp_extensions.get("size", "").strip()
        if isinstance(self.content, bytes) or not limit.isdecimal():
            return None
        if 0 < int(limit) < (size := self.content.seek(0, os.SEEK_END)):
            why = f"the message has {size:,} bytes, and the server takes {int(limit):,}"
            return Outcome(Verdict.DROP, "attachments_too_large", why)
        return None

    async def _data(self, client: SMTP, patience: float) -> Outcome:
        """The client's own `data` searches a message twice, and holds several copies in memory."""
        reply = await client.execute_command(b"DATA")
        if reply.code != SMTPStatus.start_input or (protocol := client.protocol) is None:
            raise SMTPDataError(reply.code, reply.message)
        if isinstance(self.content, bytes):
            protocol.write(self.content + END)
        else:
            self.stage = Stage.FILES
            self.content.seek(0)
            while chunk := self.content.read(CHUNK):
                protocol.write(chunk)
                async with asyncio.timeout(patience):
                    await protocol._drain_helper()
                await asyncio.sleep(0)  # It returns at once while the socket keeps up.
            self.stage = Stage.DATA
            protocol.write(END)
        reply = await protocol.read_response(patience * FINAL_REPLY_PATIENCE)
        if reply.code != SMTPStatus.completed:
            raise SMTPDataError(reply.code, reply.message)
        return Outcome(Verdict.SENT, provider_id=provider_id(reply.message))
