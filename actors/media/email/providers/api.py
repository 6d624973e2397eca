"""What the providers share that take one email in each HTTP request, and cannot merge a repeat."""

import os
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from typing import IO, Any, ClassVar, NamedTuple

import httpx
import trio
from attrs import evolve

from actors.delivery.findings import Finding
from actors.delivery.provider import THROTTLED, Context, Limits, NotReady
from actors.media.email.content.attachments import TOO_LARGE, Stored, spooled
from actors.media.email.content.letters import Letter
from actors.media.email.content.mime import Pieces
from actors.media.email.providers.base import EmailProvider, sender_refused
from actors.runtime.offload import compute
from actors.transport.replies import excerpt, json_object, provider_id, retry_after
from actors.transport.requests import configured_url, post
from storage.delivery.deliveries import SENDER_REFUSED
from storage.delivery.email_batches import encode
from storage.records import Outcome, Verdict
from supervision.settings import SettingError

# The name under which a provider keeps an email's reference, to repeat it in each report.
TAG = "tocsin"
# More would share the same bandwidth, and come closer to their timeouts.
UPLOADS = 6
# Quotas renew daily or monthly, but a larger plan should be noticed sooner than that.
LONGEST_PAUSE = 3600.0

# What a refusal can mean. One that has no reason here takes it from the reply.
BAD_EMAIL = Outcome(Verdict.DROP)
BAD_ADDRESS = Outcome(Verdict.GONE)
BAD_SENDER = Outcome(Verdict.PAUSED, SENDER_REFUSED)
BAD_ACCOUNT = Outcome(Verdict.PAUSED)
TOO_FAST = Outcome(Verdict.DEFERRED, THROTTLED)
UNAVAILABLE = Outcome(Verdict.RETRY)
UNCONFIRMED = Outcome(Verdict.RETRY, may_have_arrived=True)
# For any reply that a provider's own `refusals` do not list.
_BY_STATUS = {
    "429": TOO_FAST,
    "413": TOO_LARGE,
    "408|503": UNAVAILABLE,
    "3|40[1-57]": BAD_ACCOUNT,
    "4": BAD_EMAIL,
    # A gateway's error can follow the acceptance of an email, and so can a reply that is cut short.
    "": UNCONFIRMED,
}

Body = bytes | IO[bytes]


class Prepared(NamedTuple):
    letter: Letter
    request: httpx.Request
    lacks_a_copy: bool


class ApiProvider(EmailProvider):
    """A subclass makes the body and the request, and says what the replies mean."""

    largest_body: ClassVar[int]
    most_recipients: ClassVar[int] = 1000
    # The first pattern that matches the start of "<status> <error's code>: <message>" applies.
    refusals: ClassVar[Mapping[str, Outcome]]
    # For the usual `request_for`.
    send_url: str
    send_headers: Mapping[str, str]

    def __init__(self, settings: Any, context: Context, usual_url: str) -> None:
        super().__init__(settings, context)
        self.url = configured_url("base_url", settings.base_url or usual_url)
        self.limits = Limits(rate=settings.rate)
        self._uploads = trio.Semaphore(UPLOADS)

    @property
    def hosts(self) -> list[str]:
        return [self.url]

    def body_of(self, letter: Letter) -> Pieces:
        raise NotImplementedError

    def request_for(self, letter: Letter, body: Body) -> AbstractAsyncContextManager[httpx.Request]:
        return nullcontext(upload(self.send_url, self.send_headers, body))

    def id_in(self, response: httpx.Response) -> object:
        """The provider's id for an email that it has accepted."""
        raise NotImplementedError

    def error_in(self, response: httpx.Response) -> tuple[object, object]:
        """The code and the message of an error."""
        return None, json_object(response).get("message")

    @asynccontextmanager
    async def prepare(self, message: Letter) -> AsyncIterator[Prepared]:
        copies = message.copies[: self.most_recipients - 1]
        if has_too_many := copies != message.copies:
            cc, bcc = copies[: len(message.cc)], copies[len(message.cc) :]
            message = evolve(message, cc=cc, bcc=bcc)
        async with self._body(message) as body:
            size = len(body) if isinstance(body, bytes) else body.seek(0, os.SEEK_END)
            if size > self.largest_body:
                why = f"it has {size:,} bytes, and {self.name} takes {self.largest_body:,}"
                raise NotReady(evolve(TOO_LARGE, reply=why))
            async with self.request_for(message, body) as request:
                yield Prepared(message, request, has_too_many)

    @asynccontextmanager
    async def _body(self, letter: Letter) -> AsyncIterator[Body]:
        pieces = await compute(self.body_of, letter, size=len(letter.text) + len(letter.html))
        if not letter.attachments:
            yield joined(pieces)
            return
        async with self._uploads, spooled(self.context.database, pieces) as file:
            yield file

    async def send(self, message: Prepared, leaving: Callable[[], None]) -> Outcome:
        response = await self.context.network.call(message.request, leaving)
        outcome = response if isinstance(response, Outcome) else self.read(response, message.letter)
        if outcome.reason == SENDER_REFUSED:
            return sender_refused(message.letter, self.name, outcome.reply)
        if outcome.verdict is Verdict.SENT and message.lacks_a_copy:
            await self.note_refused_copies(message.letter, 1)
        return outcome

    def read(self, response: httpx.Response, letter: Letter) -> Outcome:
        if response.is_success and isinstance(given := self.id_in(response), str) and given:
            return Outcome(Verdict.SENT, provider_id=provider_id(given))
        return self.refusal(response)

    def refusal(self, response: httpx.Response) -> Outcome:
        code, words = self.error_in(response)
        status = f"{response.status_code} {code or ''}".strip()
        reply = excerpt(str(words or response.text), self.secrets)
        meanings = (*self.refusals.items(), *_BY_STATUS.items())
        meaning = next(each for start, each in meanings if re.match(start, f"{status}: {reply}"))
        return evolve(
            meaning,
            reason=meaning.reason or excerpt(f"HTTP {status}", self.secrets),
            reply=reply or None,
            retry_after=min(retry_after(response), LONGEST_PAUSE),
        )

    def failed_check(self, reply: httpx.Response | Outcome) -> Finding:
        outcome = reply if isinstance(reply, Outcome) else self.refusal(reply)
        detail = outcome.error or ""
        if outcome.verdict is Verdict.RETRY:
            fix = f"check email.{self.name}.base_url, [outbound] and the network, then try again"
        elif outcome.verdict is Verdict.DEFERRED:
            fix = f"try again; if it lasts, lower email.{self.name}.rate to this daemon's share"
        else:
            suspects = self.settings_to_check.items()
            fix = "check " + next(what for key, what in suspects if re.search(key, detail, re.I))
        return Finding(self.name, False, detail, fix)


def upload(url: str, headers: Mapping[str, str], body: Body) -> httpx.Request:
    """A POST that libcurl does not repeat by itself, since each attempt must be counted."""
    if isinstance(body, bytes):
        return post(httpx.URL(url), httpx.Headers(headers), body, once=True)
    return post(httpx.URL(url), httpx.Headers(headers), b"", once=True, file=body)


def joined(pieces: Pieces) -> bytes:
    """For pieces among which there is no file."""
    return b"".join(each for each in pieces if isinstance(each, bytes))


def json_with_files(
    email: Mapping[str, object],
    files_key: str,
    content_key: str,
    files: Sequence[tuple[Mapping[str, object], bytes | Stored]],
) -> Pieces:
    """The email as JSON, without its empty fields. Each file is its fields and its base64."""
    head = encode({key: value for key, value in email.items() if value or value is False})
    if not files:
        return [head]
    pieces: Pieces = [head[:-1], f',"{files_key}":['.encode()]
    for number, (fields, content) in enumerate(files):
        opening = encode({**fields, content_key: ""}).removesuffix(b'"}')
        pieces += [b"," * bool(number) + opening, content, b'"}']
    return [*pieces, b"]}"]


def credential(key: str, text: str | None) -> str:
    """Without the space that pasting leaves around it. It must be fit for a header."""
    if not re.fullmatch(r"[!-~]*", text := (text or "").strip()):
        raise SettingError(key, "must be that value alone, with no spaces or accents")
    return text
