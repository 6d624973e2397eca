"""Users, workspaces, channels, groups and webhooks. Each is the SQL function of the same name."""

from starlette.responses import Response

from actors.api.calls import Call
from actors.api.problems import Problem


async def set_user(call: Call) -> Response:
    return await _run(call, "set_user", call.user, call.body().text, call.workspace)


async def delete_user(call: Call) -> Response:
    if call.workspace is not None:
        raise Problem(422, "deleting erases the user everywhere, so it takes no workspace")
    return await _run(call, "delete_user", call.user)


async def export_user(call: Call) -> Response:
    if call.workspace is not None:
        raise Problem(422, "an export covers every workspace, so it takes none")
    return Response(await call.sql("export_person", call.user, None), media_type="application/json")


async def export_address(call: Call) -> Response:
    exported = await call.sql("export_person", None, _address(call))
    return Response(exported, media_type="application/json")


async def erase_address(call: Call) -> Response:
    return await _run(call, "erase_address", _address(call))


def _address(call: Call) -> str:
    if call.workspace is not None:
        raise Problem(422, "this covers the address in every workspace, so it takes none")
    return call.id("address")


async def revoke_tokens(call: Call) -> Response:
    if call.workspace is not None:
        raise Problem(422, "revoking covers all of the user's tokens, so it takes no workspace")
    return await _run(call, "revoke_tokens", call.user)


async def set_workspace(call: Call) -> Response:
    return await _run(call, "set_workspace", call.id("workspace_id"), call.body().text)


async def delete_workspace(call: Call) -> Response:
    return await _run(call, "delete_workspace", call.id("workspace_id"))


async def set_channel(call: Call) -> Response:
    if call.workspace is not None:
        raise Problem(422, 'a channel\'s workspace goes in the body, as "workspace"')
    return await _run(call, "set_channel", call.id("channel"), call.body().text)


async def delete_channel(call: Call) -> Response:
    return await _run(call, "delete_channel", call.id("channel"), call.workspace)


async def set_member(call: Call) -> Response:
    return await _run(
        call, "set_member", call.id("channel"), call.user, call.body().text, call.workspace
    )


async def remove_member(call: Call) -> Response:
    return await _run(call, "remove_member", call.id("channel"), call.user, call.workspace)


async def add_to_group(call: Call) -> Response:
    call.body().allow_only()
    return await _run(call, "add_to_group", call.id("group"), call.user, call.workspace)


async def remove_from_group(call: Call) -> Response:
    return await _run(call, "remove_from_group", call.id("group"), call.user, call.workspace)


async def remove_from_workspace(call: Call) -> Response:
    return await _run(call, "remove_from_workspace", call.id("workspace_id"), call.user)


async def set_webhook(call: Call) -> Response:
    return await _run(call, "set_webhook", call.id("webhook"), call.body().text)


async def delete_webhook(call: Call) -> Response:
    return await _run(call, "delete_webhook", call.id("webhook"))


async def _run(call: Call, function: str, *args: object) -> Response:
    await call.sql(function, *args)
    return Response(status_code=204)
