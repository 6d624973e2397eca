"""A workspace's own accounts with providers."""

from starlette.responses import JSONResponse, Response

from actors.api.calls import Call
from actors.api.problems import Problem
from storage.directory import accounts


async def check_account(call: Call) -> Response:
    """Answers with its row of the view `accounts`."""
    workspace, provider = call.id("workspace_id"), call.id("provider").strip().lower()
    for dispatcher in call.services.dispatchers:
        if account := await dispatcher.own_account(call.database, workspace, provider):
            await account.check()
            await account.note_state(call.database)
            break
    if (row := await accounts.shown(call.database, workspace, provider)) is None:
        raise Problem(404, "the workspace has no account with that provider")
    checked_at = row["checked_at"] and row["checked_at"].isoformat()
    return JSONResponse({**row, "checked_at": checked_at})
