"""Fetches an email's files into the database, and reads them back for a provider.

They pass through temporary files that have no name, so memory holds only a part of each.
"""

import base64
import math
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import IO, NamedTuple
from uuid import UUID
from weakref import WeakValueDictionary

import httpx
import trio

from actors.delivery.attempts import NO_DATABASE
from actors.delivery.provider import NotReady
from actors.media.email.envelope.files import MOST_BYTES, Attachment
from actors.media.email.envelope.media_types import TextSniffer, is_text
from actors.transport.files import TooLarge, downloads
from actors.transport.replies import retry_after, unanswered
from actors.transport.requests import Unsendable, parse_url
from actors.transport.settings import OutboundSettings
from storage.connection.database import Database, DatabaseFailure
from storage.delivery import attachments
from storage.records import Outcome, Verdict

UNAVAILABLE = "attachment_unavailable"
TOO_LARGE = Outcome(
    Verdict.DROP, "attachments_too_large", f"they come to more than {MOST_BYTES // 2**20} MB"
)
# Its mail was withdrawn during the attempt. The next claim finds out why, and cancels it.
ERASED = Outcome(Verdict.RETRY, UNAVAILABLE, "a file has been erased")
LINE = 76


class Stored(NamedTuple):
    """Stands in a message for a file's bytes in base64: in lines, or else all on one."""

    event_id: int
    key: UUID
    in_lines: bool

    @classmethod
    def of(cls, file: Attachment, *, in_lines: bool = False) -> "Stored":
        return cls(file.event_id, UUID(file.key), in_lines)


class Fetcher:
    def __init__(self, outbound: OutboundSettings, database: Database) -> None:
        self._transport = downloads(outbound)
        self._database = database
        self._fetching: WeakValueDictionary[tuple[int, UUID], trio.Lock] = WeakValueDictionary()

    def connect(self) -> AbstractAsyncContextManager[object]:
        return self._transport.connect()

    async def gather(self, files: Sequence[Attachment]) -> list[Attachment] | Outcome:
        """Sees that every file is stored, and gives each its full type.

        An outcome says why the email cannot go yet.
        """
        room, gathered = MOST_BYTES, []
        try:
            for number, file in enumerate(files, 1):
                size = await self._size(file, room, f"file {number}")
                if isinstance(size, Outcome):
                    return size
                if (room := room - size) < 0:
                    return TOO_LARGE
                gathered.append(await self._typed(file, size))
        except DatabaseFailure:
            return NO_DATABASE
        except OSError as error:
            return no_room(error)
        return gathered

    async def _typed(self, file: Attachment, size: int) -> Attachment:
        if not is_text(file.content_type):
            return file
        sniffer, key = TextSniffer(), UUID(file.key)
        for number in range(math.ceil(size / attachments.PART)):
            sniffer.feed(await attachments.part(self._database, file.event_id, key, number) or b"")
        return file._replace(content_type=sniffer.completed(file.content_type))

    async def _size(self, file: Attachment, room: int, name: str) -> int | Outcome:
        event_id, key = file.event_id, UUID(file.key)
        # The event's other emails wait, and then find it stored.
        async with self._fetching.setdefault((event_id, key), trio.Lock()):
            if size := await attachments.size(self._database, event_id, key):
                return size
            if file.url is None:
                return ERASED
            with tempfile.TemporaryFile() as spool:
                if failure := await self._download(file.url, spool, room, name):
                    return failure
                size = spool.tell()
                await self._database.transact(attachments.store, event_id, key, spool)
                return size

    async def _download(self, url: str, file: IO[bytes], room: int, name: str) -> Outcome | None:
        """Its outcomes hold no URL and no file name, since either may be a secret."""
        try:
            extensions = {"file": file, "most_bytes": room}
            request = httpx.Request("GET", parse_url(url), extensions=extensions)
            response = await self._transport.handle_async_request(request)
        except Unsendable as error:
            return Outcome(Verdict.DROP, UNAVAILABLE, f"{name}: {error}")
        except TooLarge:
            return TOO_LARGE
        except httpx.TransportError as error:
            failure = unanswered(error)
            return Outcome(failure.verdict, UNAVAILABLE, f"{name}: {failure.reason}")
        if response.status_code != 200:
            why = f"{name}: HTTP {response.status_code}"
            why += ", and redirects are not followed" if response.is_redirect else ""
            return Outcome(Verdict.RETRY, UNAVAILABLE, why, retry_after(response))
        return None if file.tell() else Outcome(Verdict.RETRY, UNAVAILABLE, f"{name} is empty")


@asynccontextmanager
async def spooled(database: Database, pieces: Sequence[bytes | Stored]) -> AsyncIterator[IO[bytes]]:
    """A file of the pieces, one after another. Entering raises `NotReady`."""
    try:
        spool = tempfile.TemporaryFile()  # noqa: SIM115
    except OSError as error:
        raise NotReady(no_room(error)) from None
    with spool:
        try:
            for piece in pieces:
                if isinstance(piece, bytes):
                    spool.write(piece)
                else:
                    await _copy(database, piece, spool)
            spool.flush()
        except DatabaseFailure:
            raise NotReady(NO_DATABASE) from None
        except OSError as error:
            raise NotReady(no_room(error)) from None
        yield spool


async def _copy(database: Database, file: Stored, spool: IO[bytes]) -> None:
    size = await attachments.size(database, file.event_id, file.key)
    for number in range(max(1, math.ceil(size / attachments.PART))):
        if (part := await attachments.part(database, file.event_id, file.key, number)) is None:
            raise NotReady(ERASED)
        text = base64.b64encode(part)
        if file.in_lines:
            text = b"".join(text[at : at + LINE] + b"\r\n" for at in range(0, len(text), LINE))
        spool.write(text)


def no_room(error: OSError) -> Outcome:
    return Outcome(
        Verdict.RETRY, UNAVAILABLE, f"no temporary file can be written: {error.strerror}"
    )
