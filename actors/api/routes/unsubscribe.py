"""The page behind an email's unsubscribe link, and RFC 8058's one-click POST to the same URL."""

import re

from starlette.responses import RedirectResponse, Response

from actors.api.calls import Call
from actors.api.problems import Problem
from actors.api.routes.unsubscribe_page import HEADERS, subscription_page
from actors.rules.policy.preferences import ENABLED, choice, preferences_of
from actors.rules.tokens.unsubscribe import read_token
from storage.connection.installation import signing_key
from storage.directory import opt_outs
from storage.records import Subscription

_PATH = re.compile(r"/unsubscribe(?:/+([^/]*).*)?", re.DOTALL)
# What a link picks up from the text around it, on its way to the address bar.
_STRAY_MARKS = " \t\r\n.,;:!'\")]>"


def tidied_path(path: str) -> str | None:
    """The route that a person meant, if the path is one of this page's."""
    found = _PATH.fullmatch(path)
    return found and f"/unsubscribe/{(found[1] or '').strip(_STRAY_MARKS)}"


async def show_subscription(call: Call) -> Response:
    """Changes nothing, since mail scanners follow every link."""
    subscription = await _subscription(call)
    status = await opt_outs.suppression_status(call.database, subscription)
    if call.flag("undo") and not status.is_unsubscribed:
        state = await _state_after_undo(call, subscription)
        everywhere = call.flag("everywhere")
    else:
        state = "done" if status.is_unsubscribed else "ask"
        everywhere = status.is_unsubscribed_everywhere
    everywhere = everywhere and subscription.shares_sender
    return subscription_page(call, state, subscription, status, everywhere=everywhere)


async def unsubscribe(call: Call) -> Response:
    """The token says everything, so the body may be any kind of form, or missing."""
    subscription, is_undo = await _subscription(call), call.flag("undo")
    if (everywhere := call.flag("everywhere")) and not subscription.shares_sender:
        raise Problem(422, "the link is not from a workspace that shares its sender")
    # Read first: once the change is made, no failure may leave a page saying that it was not.
    status = await opt_outs.suppression_status(call.database, subscription)
    state = await _state_after_undo(call, subscription) if is_undo else "done"
    change = opt_outs.resubscribe if is_undo else opt_outs.unsubscribe
    await change(call.database, subscription, everywhere=everywhere)
    request = call.request
    if request.url.query and "text/html" in request.headers.get("accept", ""):
        # Back cannot return to the answer to a POST. RFC 8058's has no query, and no redirect.
        return RedirectResponse(f"?{request.url.query}", 303, HEADERS)
    return subscription_page(call, state, subscription, status, everywhere=everywhere)


async def _state_after_undo(call: Call, subscription: Subscription) -> str:
    who, workspace_defaults = await opt_outs.preferences(call.database, subscription)
    wants = preferences_of(who)
    defaults = call.services.catalog.defaults.in_workspace(workspace_defaults)
    cells = (choice(wants, defaults, subscription.category, each)[0] for each in (ENABLED, "email"))
    return "undone" if all(cells) and "email" not in wants.media_off else "off"


async def _subscription(call: Call) -> Subscription:
    key = await signing_key(call.database)
    if subscription := read_token(key, call.request.path_params["token"]):
        return subscription
    raise Problem(404, "the link is damaged")
