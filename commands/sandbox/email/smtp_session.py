"""One SMTP conversation: commands, their order, TLS and logging in."""

import base64
import contextlib
import re
import ssl
from typing import Any, Protocol

import attrs
import trio

from commands.sandbox.faults import Answer, Endless, Reply, Reset
from commands.sandbox.records import Request
from commands.sandbox.serving import network

MAX_COMMAND = 1000
MAX_AUTH = 12288  # RFC 4954
_XOAUTH2 = re.compile("user=([^\x01]+)\x01auth=Bearer ([!-~]+)\x01\x01")


@attrs.define(kw_only=True, eq=False)
class Step(Request):
    """A point at which the server decides something. Its `method` names the stage."""

    sender: str = ""
    options: tuple[str, ...] = ()
    mechanism: str = ""
    login: tuple[str, ...] = attrs.field(default=(), repr=False)


class _HangUpError(Exception):
    pass


class _CommandError(Exception):
    def __init__(self, code: int, text: str) -> None:
        self.answer = Answer(code, text)


class Server(Protocol):
    """What a conversation asks of the server that it belongs to."""

    connections: int
    max_message: int
    extensions: list[str]
    mechanisms: list[str]
    tls: ssl.SSLContext

    async def respond(self, request: Request) -> Reply: ...

    async def reply_to(self, request: Request) -> Reply: ...

    def refuse(self, request: Request, status: int | None, reason: str) -> None: ...


class Session:
    def __init__(self, server: Server, socket: trio.SocketStream, scheme: str) -> None:
        self._server = server
        self._socket = socket
        self._scheme = scheme
        self._number = server.connections
        self._stream: trio.abc.Stream = socket
        self._buffer = bytearray()
        self._greeted = self._logged_in = False
        self._mail: Step | None = None

    async def serve(self) -> None:
        if self._scheme == "smtps":
            await self._start_tls()
        with contextlib.suppress(_HangUpError):
            if not await self._decide(self._step("GREETING")):
                return
            while True:
                limit = MAX_COMMAND if self._logged_in or not self._greeted else MAX_AUTH
                line = await self._read_until(b"\n", limit)
                try:
                    await self._obey(line)
                except _CommandError as error:
                    self._server.refuse(
                        self._step("COMMAND"), error.answer.status, error.answer.body
                    )
                    await self._say(error.answer)

    async def _obey(self, line: bytes) -> None:
        if not line.endswith(b"\r\n"):
            raise _CommandError(500, "5.5.2 Commands end with CRLF")
        if len(line) > MAX_COMMAND and not line.upper().startswith(b"AUTH "):
            raise _CommandError(500, "5.5.2 Line too long")
        verb, _, argument = line[:-2].decode(errors="replace").partition(" ")
        match verb.upper():
            case "EHLO" | "HELO" if argument:
                self._greeted, self._mail = True, None
                await self._say(Answer(250, "\n".join(["localhost", *self._offers()])))
            case "NOOP":
                await self._say(Answer(250, "2.0.0 OK"))
            case "RSET":
                self._mail = None
                await self._say(Answer(250, "2.0.0 OK"))
            case "QUIT":
                await self._say(Answer(221, "2.0.0 Bye"))
            case _ if not self._greeted:
                raise _CommandError(503, "5.5.1 Send EHLO first")
            case "STARTTLS" if "STARTTLS" in self._offers():
                await self._say(Answer(220, "2.0.0 Ready"))
                await self._start_tls()
            case "AUTH" | "MAIL" if self._needs_tls():
                raise _CommandError(530, "5.7.0 Send STARTTLS first")
            case "AUTH":
                await self._log_in(*argument.partition(" ")[::2])
            case "MAIL":
                await self._begin_mail(argument)
            case "RCPT" if self._mail:
                await self._add_recipient(self._mail, argument)
            case "DATA" if self._mail and self._mail.addresses:
                await self._take_data(self._mail)
            case "RCPT" | "DATA":
                raise _CommandError(503, "5.5.1 Commands out of order")
            case _:
                raise _CommandError(502, "5.5.2 Command not recognised")

    def _needs_tls(self) -> bool:
        return self._scheme == "smtp" and self._stream is self._socket

    def _offers(self) -> list[str]:
        offers = [
            f"SIZE {self._server.max_message}",
            "ENHANCEDSTATUSCODES",
            *self._server.extensions,
        ]
        if self._needs_tls():
            return offers
        offers = [offer for offer in offers if offer != "STARTTLS"]
        return [*offers, " ".join(["AUTH", *self._server.mechanisms])]

    async def _start_tls(self) -> None:
        self._stream = trio.SSLStream(
            self._socket, self._server.tls, server_side=True, https_compatible=True
        )
        await self._stream.do_handshake()
        self._buffer.clear()  # Nothing said in the clear counts afterwards (RFC 3207).
        self._greeted = False

    async def _log_in(self, mechanism: str, initial: str) -> None:
        async def ask(prompt: bytes, given: str = "") -> str:
            if not given:
                await self._say(Answer(334, base64.b64encode(prompt)))
            reply = given or (await self._read_until(b"\n", MAX_AUTH)).strip()
            try:
                return base64.b64decode(reply, validate=True).decode()
            except ValueError:
                raise _CommandError(501, "5.5.2 Not base64") from None

        mechanism = mechanism.upper()
        if mechanism not in self._server.mechanisms:
            raise _CommandError(504, "5.5.4 Mechanism not supported")
        if mechanism == "PLAIN":
            login = (await ask(b"", initial)).split("\0")[1:]
        elif mechanism == "XOAUTH2":
            if not (found := _XOAUTH2.fullmatch(await ask(b"", initial))):
                raise _CommandError(501, "5.5.2 Not an XOAUTH2 response")
            login = list(found.groups())
        else:
            login = [await ask(b"Username:", initial), await ask(b"Password:")]
        step = self._step("AUTH", mechanism=mechanism, login=tuple(login))
        self._logged_in = await self._decide(step)

    async def _explain_refused_token(self) -> None:
        """XOAUTH2 gives its reason as a challenge, which the client answers with an empty line."""
        await self._say(Answer(334, base64.b64encode(b'{"status":"401","schemes":"bearer"}')))
        if await self._read_until(b"\n", MAX_AUTH) != b"\r\n":
            raise _CommandError(501, "5.5.2 Expected an empty line")

    async def _begin_mail(self, argument: str) -> None:
        if not self._logged_in and self._scheme != "smtp+plain":
            raise _CommandError(530, "5.7.0 Authentication required")
        if self._mail:
            raise _CommandError(503, "5.5.1 A message is already begun")
        found = re.fullmatch(r"FROM:<(.*?)>((?: \S+)*)", argument, re.IGNORECASE)
        if not found:
            raise _CommandError(501, "5.5.4 Expected FROM:<address>")
        options = tuple(found[2].upper().split())
        for option in options:
            needed = option.removeprefix("BODY=")
            if needed in ("8BITMIME", "SMTPUTF8") and needed not in self._server.extensions:
                raise _CommandError(555, f"5.5.4 {needed} was not offered")
        mail = self._step("MAIL", sender=found[1], options=options)
        _check_ascii(mail.sender, mail)
        if await self._decide(mail):
            self._mail = mail

    async def _add_recipient(self, mail: Step, argument: str) -> None:
        found = re.fullmatch(r"TO:<(.*)>", argument, re.IGNORECASE)
        if not found:
            raise _CommandError(501, "5.5.4 Expected TO:<address>")
        if len(mail.addresses) >= 100:
            raise _CommandError(452, "4.5.3 Too many recipients")
        _check_ascii(found[1], mail)
        if await self._decide(self._step("RCPT", sender=mail.sender, addresses=(found[1],))):
            mail.addresses += (found[1],)

    async def _take_data(self, mail: Step) -> None:
        await self._say(Answer(354, "End with <CRLF>.<CRLF>"))
        self._buffer[:0] = b"\r\n"  # So that the first line begins like all the others.
        data = await self._read_until(b"\r\n.\r\n", network.MAX_BODY)
        self._mail = None
        step = self._step(
            "DATA",
            sender=mail.sender,
            options=mail.options,
            addresses=mail.addresses,
            body=data[:-3].replace(b"\r\n.", b"\r\n")[2:],
        )
        await self._decide(step)

    def _step(self, stage: str, **fields: Any) -> Step:
        return Step(method=stage, protocol=self._scheme, connection=self._number, **fields)

    async def _decide(self, step: Step) -> bool:
        # Only whole messages count as requests.
        decide = self._server.respond if step.method == "DATA" else self._server.reply_to
        reply: Reply = Reset()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._notice_hang_up, nursery.cancel_scope)
            reply = await decide(step)
            nursery.cancel_scope.cancel()
        if isinstance(reply, Reset):
            network.reset(self._socket)
            raise _HangUpError
        while isinstance(reply, Endless):
            await self._stream.send_all(b"%d-%b\r\n" % (reply.status, reply.chunk[:500]))
            await trio.sleep(reply.interval)
        if step.mechanism == "XOAUTH2" and reply.status == 535:
            await self._explain_refused_token()
        await self._say(reply)
        return reply.status < 400

    async def _notice_hang_up(self, scope: trio.CancelScope) -> None:
        data = await self._stream.receive_some()
        self._buffer += data
        if not data:
            scope.cancel()

    async def _say(self, answer: Answer) -> None:
        *first, last = answer.encode()[1].splitlines() or [b""]
        lines = [b"%d-%b\r\n" % (answer.status, line) for line in first]
        await self._stream.send_all(b"".join(lines) + b"%d %b\r\n" % (answer.status, last))
        if answer.status in (221, 421):
            raise _HangUpError

    async def _read_until(self, end: bytes, limit: int) -> bytes:
        searched = 0
        while (found := self._buffer.find(end, searched, limit)) < 0:
            if len(self._buffer) >= limit:
                self._server.refuse(self._step("COMMAND"), 421, f"over {limit} bytes")
                await self._say(Answer(421, "4.5.2 Too long"))
            searched = max(0, len(self._buffer) - len(end))
            if not (data := await self._stream.receive_some()):
                raise _HangUpError
            self._buffer += data
        taken = bytes(self._buffer[: found + len(end)])
        del self._buffer[: len(taken)]
        return taken


def _check_ascii(address: str, mail: Step) -> None:
    if not address.isascii() and "SMTPUTF8" not in mail.options:
        raise _CommandError(553, "5.6.7 This address needs SMTPUTF8")
