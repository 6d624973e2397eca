"""Every route, in the one table from which both the router and /openapi.json are made."""

import enum
from collections.abc import Mapping
from functools import partial

from attrs import evolve, field, frozen

from actors.api.bodies import LARGEST_BODY, LARGEST_EVENT
from actors.api.calls import Handler
from actors.api.routes import (
    accounts,
    contacts,
    directory,
    events,
    hooks,
    listing,
    me,
    preferences,
    public,
    unsubscribe,
    wordings,
)
from actors.api.routes.schemas import JSON, event_schema_name
from actors.api.streams import stream
from actors.delivery.hooks import Hook
from actors.media import account_providers, all_hooks


class Caller(enum.Enum):
    SERVER = "server"
    USER = "user"
    ANYONE = "anyone"


@frozen
class Operation:
    """`body`, `parameters` and the values of `replies` are names from `schemas`."""

    route: str
    handler: Handler
    summary: str
    body: str | None = None
    parameters: tuple[str, ...] = ()
    replies: Mapping[int, str | None] = field(factory=lambda: {204: None})
    body_type: str = JSON
    largest_body: int = LARGEST_BODY
    caller: Caller = Caller.SERVER
    takes_turns: bool = False  # With the other requests for the same user.
    is_quick: bool = False  # It gets the connections that no slow request can hold.
    is_hook: bool = False

    @property
    def method(self) -> str:
        return self.route.split()[0]

    @property
    def path(self) -> str:
        return self.route.split()[1]


def _function(
    route: str, function: str, summary: str, body: str | None = None, *, in_workspace: bool = False
) -> Operation:
    """A route that does nothing but call an SQL function."""
    handler = directory.handler_of(function, route, body is not None, in_workspace)
    replies: dict[int, str | None] = {200: JSON} if route.startswith("GET") else {204: None}
    return Operation(route, handler, summary, body, ("workspace",) if in_workspace else (), replies)


def _in_workspace(
    route: str, handler: Handler, summary: str, body: str | None = None, reply: str | None = None
) -> Operation:
    """A route that takes `?workspace=`, and no other parameter."""
    return Operation(route, handler, summary, body, ("workspace",), {200 if reply else 204: reply})


_inbox_change = partial(_in_workspace, reply="Unread")


_SERVER = [
    Operation(
        "POST /v1/events",
        events.enqueue,
        "Enqueue an event",
        "Event",
        parameters=("wait", "timeout"),
        replies={202: "Id", 200: "Summary"},
        largest_body=LARGEST_EVENT,
        is_quick=True,
    ),
    Operation(
        "GET /v1/events/{event}",
        events.get_event,
        "Read an event's summary",
        replies={200: "Summary"},
    ),
    _in_workspace(
        "POST /v1/retract", events.retract, "Withdraw the events with a key", "Retraction"
    ),
    _function(
        "PUT /v1/users/{user}", "set_user", "Create or amend a user", "User", in_workspace=True
    ),
    _function("DELETE /v1/users/{user}", "delete_user", "Erase a user"),
    _function("GET /v1/users/{user}/export", "export_user", "Read all that is held about a user"),
    _function(
        "GET /v1/addresses/{address}/export",
        "export_address",
        "Read all that is held about an address or number",
    ),
    _function("DELETE /v1/addresses/{address}", "erase_address", "Erase an address or number"),
    _function("DELETE /v1/users/{user}/tokens", "revoke_tokens", "Revoke a user's tokens"),
    _in_workspace(
        "PUT /v1/users/{user}/contacts/{medium}",
        contacts.set_contact,
        "Set a user's address for a medium",
        "Contact",
    ),
    _function(
        "PUT /v1/workspaces/{workspace_id}",
        "set_workspace",
        "Create or amend a workspace",
        "Workspace",
    ),
    _function("DELETE /v1/workspaces/{workspace_id}", "delete_workspace", "Erase a workspace"),
    Operation(
        "PUT /v1/workspaces/{workspace_id}/wording/{kind}",
        wordings.set_wording,
        "Amend a workspace's wording of a kind, or preview the result",
        "Wording",
        parameters=("preview",),
        replies={204: None, 200: "WordingPreview"},
        largest_body=4 * LARGEST_BODY,  # An encoder may escape all but ASCII.
    ),
    _function(
        "PUT /v1/workspaces/{workspace_id}/accounts/{provider}",
        "set_account",
        "Create or amend a workspace's own account with a provider",
        "Account",
    ),
    _function(
        "DELETE /v1/workspaces/{workspace_id}/accounts/{provider}",
        "delete_account",
        "Delete a workspace's own account",
    ),
    Operation(
        "POST /v1/workspaces/{workspace_id}/accounts/{provider}/check",
        accounts.check_account,
        "Try a workspace's own account, and send nothing",
        replies={200: "AccountState"},
    ),
    _function(
        "DELETE /v1/workspaces/{workspace_id}/users/{user}",
        "remove_from_workspace",
        "Remove a user from a workspace",
    ),
    _function("PUT /v1/channels/{channel}", "set_channel", "Create or amend a channel", "Channel"),
    _function(
        "DELETE /v1/channels/{channel}", "delete_channel", "Erase a channel", in_workspace=True
    ),
    _function(
        "PUT /v1/channels/{channel}/members/{user}",
        "set_member",
        "Add or amend a member",
        "Membership",
        in_workspace=True,
    ),
    _function(
        "DELETE /v1/channels/{channel}/members/{user}",
        "remove_member",
        "Remove a member",
        in_workspace=True,
    ),
    _function(
        "PUT /v1/groups/{group}/members/{user}", "add_to_group", "Add to a group", in_workspace=True
    ),
    _function(
        "DELETE /v1/groups/{group}/members/{user}",
        "remove_from_group",
        "Remove from a group",
        in_workspace=True,
    ),
    _function("PUT /v1/webhooks/{webhook}", "set_webhook", "Create or amend a webhook", "Webhook"),
    _function("DELETE /v1/webhooks/{webhook}", "delete_webhook", "Delete a webhook"),
]

_USER = [
    Operation(
        "GET /v1/me/inbox",
        listing.list_inbox,
        "List notifications, newest first",
        parameters=(
            *("workspace", "limit", "before"),
            *("category", "channel?", "unread", "archived", "snoozed"),
        ),
        replies={200: "Inbox"},
    ),
    _inbox_change(
        "POST /v1/me/inbox/read", me.mark_read, "Mark some notifications read, or all", "Reading"
    ),
    _inbox_change("POST /v1/me/inbox/unread", me.mark_unread, "Mark notifications unread", "Ids"),
    _inbox_change(
        "POST /v1/me/inbox/archive",
        me.archive,
        "Archive some notifications, or all on the list",
        "IdsOrAll",
    ),
    _inbox_change(
        "POST /v1/me/inbox/unarchive",
        me.unarchive,
        "Put archived notifications back on the list",
        "Ids",
    ),
    _inbox_change(
        "POST /v1/me/inbox/snooze", me.snooze, "Put notifications away until a time", "Snooze"
    ),
    Operation(
        "GET /v1/me/stream",
        stream.open_stream,
        "Follow the inbox: ready, notification, read, unread, retracted and reset events",
        parameters=("workspace", "Last-Event-ID"),
        replies={200: "text/event-stream"},
    ),
    _in_workspace(
        "GET /v1/me/preferences",
        preferences.get_preferences,
        "Read the preferences in effect",
        reply="Preferences",
    ),
    _in_workspace(
        "PATCH /v1/me/preferences",
        preferences.set_preferences,
        "Amend preferences",
        "PreferencesPatch",
        reply="Preferences",
    ),
    _in_workspace("GET /v1/me/contacts", contacts.list_contacts, "List contacts", reply="Contacts"),
    _in_workspace(
        "POST /v1/me/contacts/{medium}",
        contacts.link_contact,
        "Make a single-use link that connects the user's account",
        reply="Link",
    ),
    _in_workspace("DELETE /v1/me/contacts/{medium}", contacts.remove_contact, "Remove a contact"),
    Operation("POST /v1/me/active", me.mark_active, "Say that the user is looking, for a minute"),
    _in_workspace(
        "PATCH /v1/me/channels/{channel}",
        me.set_channel_level,
        "Mute a channel, or set its level",
        "Membership",
    ),
    Operation(
        "PUT /v1/me/devices", me.register_device, "Register a device", "Device", replies={200: "Id"}
    ),
    Operation(
        "DELETE /v1/me/devices", me.remove_device, "Remove a device", "Address", ("address?",)
    ),
]

_ANYONE = [
    Operation("GET /healthz", public.healthz, "Check that it runs", replies={200: "Ok"}),
    Operation("GET /readyz", public.readyz, "Check that it takes work", replies={200: "Ok"}),
    Operation(
        "GET /v1/vapid-key", public.vapid_key, "Read the Web Push key", replies={200: "VapidKey"}
    ),
    Operation(
        "GET /client/{file}",
        public.client_file,
        "Fetch the browser client",
        replies={200: "text/javascript", 304: None},
    ),
    Operation("POST /v1/receipts/{receipt}", me.mark_clicked, "Mark a clicked push's row read"),
    Operation(
        "GET /unsubscribe/{token}",
        unsubscribe.show_subscription,
        "Show the unsubscribe page",
        parameters=("undo", "everywhere"),
        replies={200: "text/html", 404: "text/html", 503: "text/html"},
    ),
    Operation(
        "POST /unsubscribe/{token}",
        unsubscribe.unsubscribe,
        "Unsubscribe an address from a category's email",
        parameters=("undo", "everywhere"),
        replies={200: "text/html", 303: None, 404: "text/html", 503: "text/html"},
    ),
]


def _hook(hook: Hook) -> Operation:
    return Operation(
        f"POST {hook.path}",
        hooks.handler_of(hook),
        hook.summary,
        event_schema_name(hook),
        parameters=(*hook.signature_headers, *hook.parameters),
        replies={200: hook.reply_schema if hook.reply_type == JSON else hook.reply_type},
        body_type=hook.media_type,
        largest_body=hook.largest_body or LARGEST_BODY,
        caller=Caller.SERVER if hook.takes_api_key else Caller.ANYONE,
        is_hook=True,
    )


_HOOKS = [
    *map(_hook, all_hooks()),
    *(
        evolve(
            _hook(hook),
            route=f"POST {hook.path}/{{workspace_id}}",
            handler=hooks.workspace_handler_of(hook),
            summary=f"{hook.summary}, for a workspace's own account",
        )
        for provider in account_providers()
        if (hook := provider.hook)
    ),
]

OPERATIONS = (
    *_SERVER,
    *(
        evolve(each, route=each.route.replace("/me/", "/users/{user}/"), takes_turns=True)
        for each in _USER
    ),
    *(evolve(each, caller=Caller.USER, takes_turns=True) for each in _USER),
    *(evolve(each, caller=Caller.ANYONE) for each in _ANYONE),
    *_HOOKS,
)
