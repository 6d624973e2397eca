"""A page of the inbox. It is read as the client takes it, so it is whole however large it is."""

from functools import partial
from itertools import accumulate

import trio
from attrs import evolve
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from actors.api.calls import Call
from actors.api.problems import Problem
from actors.api.rows import PIECE, Output, around_text, while_possible
from actors.rules.parsing.ids import as_id
from storage.api import inbox
from storage.api.inbox import Filter, Listing

USUAL_PAGE = 50
LARGEST_PAGE = 200
MOST_CATEGORIES = 50
# A page is read in parts of at most this many rows, and about this many bytes.
PART_ROWS = 50
PART_BYTES = 64 * 1024
# What a row counts for while its long text is not loaded. A slow client keeps its whole part.
LONG_TEXT = 4096


async def list_inbox(call: Call) -> Response:
    before = call.number("before", least=0, most=inbox.LARGEST_ID)
    limit = call.number("limit", least=1, most=LARGEST_PAGE) or USUAL_PAGE
    return InboxPage(call, limit, *await _read_part(call, before, limit, counts=True))


def _filter(call: Call) -> Filter:
    if not (query := call.request.query_params):
        return inbox.THE_LIST
    categories = [as_id(each, "a category") for each in query.getlist("category") if each]
    if len(categories) > MOST_CATEGORIES:
        raise Problem(422, f"ask for at most {MOST_CATEGORIES} categories")
    return Filter(
        categories=categories or None,
        channel=as_id(query["channel"], "the channel") if query.get("channel") else None,
        unread=call.flag("unread") if "unread" in query else None,
        archived=call.flag("archived"),
        snoozed=call.flag("snoozed"),
    )


async def _read_part(
    call: Call, before: int | None, wanted: int, *, counts: bool
) -> tuple[Listing, bool]:
    """The next rows, and whether they are the inbox's last."""
    limit = min(wanted, PART_ROWS)
    part = await inbox.listing(
        call.database,
        call.user,
        call.workspace,
        before=before,
        limit=limit,
        counts=counts,
        only=_filter(call),
    )
    sizes = accumulate(
        (len(each.fields) + (len(each.text.json or "") or LONG_TEXT) for each in part.entries),
        initial=0,
    )
    kept = [entry for entry, size in zip(part.entries, sizes, strict=False) if size < PART_BYTES]
    return evolve(part, entries=kept), len(kept) == len(part.entries) < limit


class InboxPage(Response):
    """Clients take a short page for the last, so a row withdrawn meanwhile is made up for."""

    def __init__(self, call: Call, limit: int, first: Listing, is_last: bool) -> None:
        self._call = call
        self._limit = limit
        self._entries, self._is_last = first.entries, is_last
        self._ending = f'],"unread":{first.unread},"cursor":"{first.snapshot.cursor}"}}'.encode()
        self.init_headers({"Content-Type": "application/json"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        output = Output(send)
        output.add(b'{"items":[')
        write_rows = partial(self._write_rows, output)
        if self._is_all_read():
            await write_rows()
        elif not await while_possible(receive, trio.CancelScope(), write_rows):
            return  # The connection closes before the body's end, which a client takes as an error.
        output.add(self._ending)
        await output.flush(is_last=True)

    def _is_all_read(self) -> bool:
        has_every_row = self._is_last or len(self._entries) == self._limit
        return has_every_row and all(entry.text.json is not None for entry in self._entries)

    async def _write_rows(self, output: Output) -> None:
        call, written = self._call, 0
        while True:
            for entry in self._entries:
                before, after = around_text(entry.fields)
                before = f",{before}" if written else before
                written += await call.services.list_writer.write(output, before, entry.text, after)
                if output.size >= PIECE:
                    await output.flush()
            if self._is_last or written == self._limit:
                return
            async with call.turn():
                part, self._is_last = await _read_part(
                    call, self._entries[-1].id, self._limit - written, counts=False
                )
            self._entries = part.entries
