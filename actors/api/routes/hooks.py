"""Hands a provider's call to the medium that it is for."""

from collections.abc import Awaitable, Callable
from functools import partial

from starlette.responses import JSONResponse, Response

from actors.api.calls import Call
from actors.api.problems import RETRY_SOON, Problem
from actors.delivery.hooks import Hook, HookCall, HookRefused, Receiver
from actors.runtime import offload


def handler_of(hook: Hook) -> Callable[[Call], Awaitable[Response]]:
    async def handle(call: Call) -> Response:
        if (receive := call.services.receivers.get(hook.name)) is None:
            raise Problem(401, f"this route is closed until the configuration has {hook.needs}")
        offload.owner.set("hooks")  # So that reading a large call holds up no sending.
        return await _receive(hook, receive, call)

    handle.__name__ = f"{hook.name}_hook"  # Its operationId.
    return handle


def workspace_handler_of(hook: Hook) -> Callable[[Call], Awaitable[Response]]:
    async def handle(call: Call) -> Response:
        workspace = call.id("workspace_id")
        offload.owner.set("workspaces' hooks")
        for dispatcher in call.services.dispatchers:
            if any(each.name == hook.name for each in dispatcher.accounts.tenants.providers):
                account = await dispatcher.own_account(call.database, workspace, hook.name)
                if account and account.provider.takes_webhooks:
                    return await _receive(hook, partial(dispatcher.receive, account), call)
        raise Problem(401, f"this route is closed until the workspace's account has {hook.needs}")

    handle.__name__ = f"{hook.name}_workspace_hook"
    return handle


async def _receive(hook: Hook, receive: Receiver, call: Call) -> Response:
    headers, query = call.request.headers, call.request.scope["query_string"].decode("latin-1")
    try:
        answer = await receive(
            HookCall(headers=headers, query=query, body=call.raw_body, database=call.database)
        )
    except HookRefused as refusal:
        again = RETRY_SOON if refusal.status == 503 else None
        raise Problem(refusal.status, str(refusal), again) from None
    return JSONResponse(answer) if answer else Response(hook.reply, media_type=hook.reply_type)
