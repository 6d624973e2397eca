"""Hands a provider's call to the medium that it is for."""

from collections.abc import Awaitable, Callable

from starlette.responses import JSONResponse, Response

from actors.api.calls import Call
from actors.api.problems import RETRY_SOON, Problem
from actors.delivery.hooks import Hook, HookCall, HookRefused
from actors.runtime import offload


def handler_of(hook: Hook) -> Callable[[Call], Awaitable[Response]]:
    async def handle(call: Call) -> Response:
        if (receive := call.services.receivers.get(hook.name)) is None:
            raise Problem(401, f"this route is closed until the configuration has {hook.needs}")
        headers, query = call.request.headers, call.request.scope["query_string"].decode("latin-1")
        offload.owner.set("hooks")  # So that reading a large call holds up no sending.
        try:
            answer = await receive(
                HookCall(headers=headers, query=query, body=call.raw_body, database=call.database)
            )
        except HookRefused as refusal:
            again = RETRY_SOON if refusal.status == 503 else None
            raise Problem(refusal.status, str(refusal), again) from None
        return JSONResponse(answer) if answer else Response(hook.reply, media_type=hook.reply_type)

    handle.__name__ = f"{hook.name}_hook"  # Its operationId.
    return handle
