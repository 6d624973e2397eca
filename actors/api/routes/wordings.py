"""A workspace's wording of a kind. Unlike `set_wording` itself, the route knows the catalog."""

from starlette.responses import JSONResponse, Response

from actors.api.calls import Call
from actors.rules.wordings import checking
from actors.rules.wordings.overlay import WorkspaceWording
from actors.runtime.offload import LARGE, compute, owner
from storage.directory import workspaces


async def set_wording(call: Call) -> Response:
    workspace, kind, catalog = call.id("workspace_id"), call.id("kind"), call.services.catalog
    is_preview = call.flag("preview")
    patch = "null" if call.raw_body.strip() == b"null" else call.body().text
    patched = await call.sql("patched_wording", workspace, kind, patch)
    if patched or is_preview:  # What is stored can be reset even after its kind has gone.
        settings = (await workspaces.settings(call.database, [workspace]))[workspace]
        declared = checking.editable_kind(catalog, kind)
        # Drafts have their own budget of time, so that they cannot use up that of real messages.
        wording = WorkspaceWording(
            catalog, declared, settings, patched or "{}", ("draft", workspace)
        )
        owner.set("wordings")
        if is_preview:
            samples = await compute(checking.preview, wording, size=LARGE)
            return JSONResponse({"messages": [each._asdict() for each in samples]})
        await compute(checking.check, wording, size=LARGE)
    await call.sql("set_wording", workspace, kind, patch)
    return Response(status_code=204)
