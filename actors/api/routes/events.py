"""Enqueues, reports on and retracts events."""

from contextlib import suppress

import trio
from starlette.responses import JSONResponse, Response

from actors.api.calls import Call, whole_number
from actors.api.problems import Problem
from storage.api.calls import NewEvent
from storage.api.inbox import LARGEST_ID
from storage.connection.database import DatabaseFailure

USUAL_WAIT = 10
LONGEST_WAIT = 60
FIRST_LOOK_AFTER = 0.01
LONGEST_LOOK_GAP = 0.25


async def enqueue(call: Call) -> Response:
    waits = call.flag("wait")
    patience = call.number("timeout", least=1, most=LONGEST_WAIT) or USUAL_WAIT
    body = call.body().with_only("kind", "payload", "dedup_key", "run_at", "replace")
    event = NewEvent(
        kind=body.text_of("kind") or "",
        body=body.text,
        dedup_key=body.text_of("dedup_key"),
        run_at=body.text_of("run_at"),
        replace=body.flag_of("replace"),
        wait=patience,
    )
    event_id, is_far_off = await call.services.batchers.enqueue(event)
    if waits and not is_far_off:
        with trio.move_on_after(patience):
            if summary := await _final_summary(call, event_id):
                return Response(summary, media_type="application/json")
    return JSONResponse({"id": event_id}, 202)


async def get_event(call: Call) -> Response:
    event_id = whole_number(call.id("event"), "the event id", least=0, most=LARGEST_ID)
    if (summary := await call.sql("summary", event_id)) is None:
        raise Problem(404, "there is no such event, or it is past its retention")
    return Response(summary, media_type="application/json")


async def retract(call: Call) -> None:
    body = call.body().with_only("dedup_key")
    await call.sql("retract", body.text_of("dedup_key"), call.workspace)


async def _final_summary(call: Call, event_id: int) -> str | None:
    """Polls, since any daemon may take the event. None if this one stops first."""
    gap = FIRST_LOOK_AFTER
    while not call.services.stopping.is_set():
        await trio.sleep(gap)
        gap = min(gap * 1.5, LONGEST_LOOK_GAP)
        # The event is committed, so an error now would only make the caller send it twice.
        with suppress(DatabaseFailure):
            if await call.sql("has_ended", event_id):
                summary: str | None = await call.sql("summary", event_id)
                return summary
    return None
