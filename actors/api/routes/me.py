"""One user's own inbox, preferences and devices: under /v1/me, and under /v1/users/{user}."""

from starlette.responses import JSONResponse, Response

from actors.api.bodies import storable
from actors.api.calls import Call, whole_number
from actors.api.problems import Problem
from actors.rules.parsing.ids import as_id
from actors.rules.parsing.times import as_time
from actors.rules.tokens.read_tokens import delivery_of_read_token
from storage.api import calls, inbox
from storage.connection import installation

DEVICE_NAMES = ("address", "endpoint", "token", "installation_id")


async def mark_read(call: Call) -> Response:
    body = call.body().with_only("ids", "channel")
    # Nulls alone are refused below, since they may be a mistake that would mark everything.
    given = {name: value for name, value in body.fields.items() if value is not None} or body.fields
    ids = _notification_ids(given["ids"]) if "ids" in given else None
    channel = as_id(given["channel"], '"channel"') if "channel" in given else None
    return await _change(call, "mark_read", ids, channel)


async def mark_clicked(call: Call) -> None:
    """The receipt is the credential. One whose row has gone is answered like any other."""
    key = await installation.signing_key(call.database)
    if (delivery_id := delivery_of_read_token(key, call.request.path_params["receipt"])) is None:
        raise Problem(404, "the receipt is damaged")
    await inbox.mark_pushed_read(call.database, delivery_id)
    call.services.hub.wake()


async def mark_unread(call: Call) -> Response:
    return await _change(call, "mark_unread", _ids_alone(call))


async def archive(call: Call) -> Response:
    return await _change(call, "archive", _ids_alone(call) if call.body().fields else None)


async def unarchive(call: Call) -> Response:
    return await _change(call, "unarchive", _ids_alone(call))


async def snooze(call: Call) -> Response:
    body = call.body().with_only("ids", "until")
    ids, until = _notification_ids(body.fields.get("ids")), body.fields.get("until")
    return await _change(call, "snooze", ids, as_time(until, '"until"'))


async def _change(call: Call, function: str, *args: object) -> Response:
    await calls.call(call.database, function, call.user, *args, call.workspace)
    call.services.hub.wake()
    return JSONResponse({"unread": await inbox.unread(call.database, call.user, call.workspace)})


async def mark_active(call: Call) -> None:
    await call.sql("mark_active", call.user)


async def set_channel_level(call: Call) -> None:
    channel, fields = call.id("channel"), call.body().text
    asked = channel, call.user, fields, call.workspace, bool(call.only_workspace)
    if not await calls.call(call.database, "amend_member", *asked):
        raise Problem(404, "the user is not a member of that channel")


async def register_device(call: Call) -> Response:
    user, device = call.user, call.body().text
    if workspace := call.only_workspace:
        return JSONResponse({"id": await call.sql("register_device_in", user, device, workspace)})
    return JSONResponse({"id": await call.sql("register_device", user, device)})


async def remove_device(call: Call) -> None:
    body = call.body().with_only(*DEVICE_NAMES)
    given = (body.text_of(name) or call.request.query_params.get(name) for name in DEVICE_NAMES)
    address = next(filter(None, given), "")
    # Not as the user, who may be signing out because they have been deleted.
    await calls.call(call.database, "remove_device", call.user, storable(address, "the address"))


def _ids_alone(call: Call) -> list[int]:
    return _notification_ids(call.body().with_only("ids").fields.get("ids"))


def _notification_ids(value: object) -> list[int]:
    if not isinstance(value, list):
        raise Problem(422, '"ids" must be a list of notification ids')
    return [whole_number(each, 'each of "ids"', least=0, most=inbox.LARGEST_ID) for each in value]
