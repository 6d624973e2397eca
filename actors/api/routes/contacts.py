"""A user's contacts. Only the application may name an address; a user proves theirs by a link."""

from starlette.responses import JSONResponse, Response

from actors.api.calls import Call
from actors.api.problems import RETRY_SOON, Problem
from actors.api.routes.preferences import make_room_for_workspace
from actors.media.contacts import LinkUnavailable
from storage.directory import contacts


async def list_contacts(call: Call) -> Response:
    return JSONResponse({"items": await contacts.of_user(call.database, call.user, call.workspace)})


async def set_contact(call: Call) -> None:
    body = call.body().with_only("address")
    if "address" not in body.fields:
        raise Problem(422, 'the body needs "address"')
    address = body.text_of("address")
    await call.sql("set_contact", call.user, call.id("medium"), address, call.workspace)


async def remove_contact(call: Call) -> None:
    await call.sql("set_contact", call.user, call.id("medium"), None, call.workspace)


async def link_contact(call: Call) -> Response:
    medium = call.id("medium")
    if (linker := call.services.linkers.get(medium)) is None:
        offered = ", ".join(call.services.linkers) or "none is configured"
        raise Problem(404, f"that is not a medium which users connect by a link ({offered})")
    await make_room_for_workspace(call)
    await call.sql("ensure_user", call.user)
    token = await contacts.add_link(call.database, call.user, medium, call.workspace)
    try:
        return JSONResponse({"url": await linker(token)})
    except LinkUnavailable as error:
        raise Problem(503, str(error), RETRY_SOON) from None
