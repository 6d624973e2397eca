"""Reads a request's body, within limits, and refuses JSON that PostgreSQL could not store."""

import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from io import BytesIO
from tempfile import SpooledTemporaryFile
from typing import Any, NoReturn

import structlog
import trio
from attrs import frozen
from starlette.requests import Request

from actors.api.problems import RETRY_SOON, Problem
from actors.rules.text.parts import UNSTORABLE

log = structlog.get_logger()

LARGEST_BODY = 64 * 1024
# A payload may have 1 MiB, and an encoder that escapes all but ASCII makes that three.
LARGEST_EVENT = 4 * 1024 * 1024
DEEPEST_NESTING = 64
# Above any double. PostgreSQL writes numbers out in full, so a short 1e99999 would be 100 kB.
MOST_DIGITS = 400
READ_TIMEOUT = 30.0
# Four of the largest inbound emails.
MOST_UNVERIFIED_BYTES = 180 * 1024 * 1024
# A hook's calls that are larger than this are handled one at a time.
LARGE_CALL = 1024 * 1024


@frozen
class Body:
    """`text` is what goes to PostgreSQL, since `fields` has lost the precision of its numbers."""

    text: str
    fields: dict[str, Any]

    def with_only(self, *keys: str) -> "Body":
        for key in self.fields:
            if key not in keys:
                known = f"the keys are {', '.join(keys)}" if keys else "it takes none"
                raise Problem(422, f"unknown key {json.dumps(key[:80])} in the body; {known}")
        return self

    def text_of(self, key: str) -> str | None:
        """A whole number counts as its digits."""
        value = self.fields.get(key)
        if value is not None and type(value) not in (str, int):
            raise Problem(422, f'"{key}" must be a string')
        return None if value is None else str(value)

    def flag_of(self, key: str) -> bool:
        value = self.fields.get(key)
        if not isinstance(value, bool | None):
            raise Problem(422, f'"{key}" must be true or false')
        return bool(value)


class HookBodies:
    """A call to a hook may hold a whole email. It waits in a temporary file, which has no name.

    Anyone may send one, since a hook verifies its caller only once it has the whole body. So
    those files have a limit in all. Small bodies need no file, and are never refused.
    """

    def __init__(self) -> None:
        self._unverified = 0
        self._large_turn = trio.Lock()

    @asynccontextmanager
    async def read(self, request: Request, limit: int, is_verified: bool) -> AsyncIterator[bytes]:
        counted = 0

        def keep(chunk: bytes) -> None:
            nonlocal counted
            if not is_verified:
                counted += len(chunk)
                self._unverified += len(chunk)
            if counted > LARGEST_BODY and self._unverified > MOST_UNVERIFIED_BYTES:
                raise Problem(503, "too many large bodies are arriving at once", RETRY_SOON)
            try:
                file.write(chunk)
                file.flush()
            except OSError as error:
                why = f"no temporary file can be written: {error.strerror}"
                log.warning("hook call refused", error=why)
                raise Problem(503, why, RETRY_SOON) from None

        file = SpooledTemporaryFile(LARGEST_BODY)  # noqa: SIM115
        try:
            size = await _receive(request, limit, keep)
            async with self._large_turn if size > LARGE_CALL else nullcontext():
                file.seek(0)
                yield file.read(size)
        finally:
            self._unverified -= counted
            with suppress(OSError):  # Closing tries again to write what a full disk refused.
                file.close()


async def read_bytes(request: Request, limit: int) -> bytes:
    received = BytesIO()
    await _receive(request, limit, received.write)
    return received.getvalue()


async def _receive(request: Request, limit: int, keep: Callable[[bytes], object]) -> int:
    """Returns the body's size."""
    too_large = Problem(413, f"the body is larger than this route's limit of {limit} bytes")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    size = 0
    with trio.move_on_after(READ_TIMEOUT):
        while True:
            message = await request.receive()
            if message["type"] != "http.request":
                raise Problem(400, "the request ended before its body did")
            if (size := size + len(message["body"])) > limit:
                raise too_large
            keep(message["body"])
            if not message["more_body"]:
                return size
    raise Problem(408, f"the body did not arrive within {READ_TIMEOUT:g} seconds")


def parse(raw: bytes) -> Body:
    """Any Content-Type will do, and no body at all is an empty object."""
    try:
        # As json.loads does: some shells save text as UTF-16, and some editors add a BOM.
        text = raw.decode(json.detect_encoding(raw)).strip() or "{}"
        fields = json.loads(
            text, parse_int=_integer, parse_float=_fraction, parse_constant=_not_a_number
        )
    except UnicodeDecodeError:
        raise Problem(400, "the body is not UTF-8") from None
    except json.JSONDecodeError as error:
        raise Problem(400, f"the body is not JSON: {error}") from None
    except RecursionError:
        _too_deep()
    if not isinstance(fields, dict):
        raise Problem(422, "the body must be a JSON object")
    _check_contents(fields)
    return Body(text, fields)


def storable(text: str, what: str) -> str:
    if UNSTORABLE.search(text):
        raise Problem(422, f"{what} must not hold NUL or a lone surrogate")
    return text


def _check_contents(fields: dict[str, Any]) -> None:
    containers: list[Any] = [fields]
    for _ in range(DEEPEST_NESTING):
        values: list[Any] = []
        for container in containers:
            values += container
            if isinstance(container, dict):
                values += container.values()
        storable("".join(value for value in values if isinstance(value, str)), "the body")
        if not (containers := [value for value in values if isinstance(value, dict | list)]):
            return
    _too_deep()


def _too_deep() -> NoReturn:
    raise Problem(422, f"the body is nested more than {DEEPEST_NESTING} levels deep") from None


def _integer(text: str) -> int:
    if len(text) > MOST_DIGITS:
        _too_long()
    return int(text)


def _fraction(text: str) -> float:
    if len(text) > MOST_DIGITS or abs(int(text.lower().partition("e")[2] or 0)) > MOST_DIGITS:
        _too_long()
    return float(text)


def _too_long() -> NoReturn:
    raise Problem(422, f"a number in the body has more than {MOST_DIGITS} digits")


def _not_a_number(text: str) -> NoReturn:
    raise Problem(400, f"the body is not JSON: {text} is not a JSON number")
