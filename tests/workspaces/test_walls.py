"""Two workspaces with the same names and the same users each end as one does alone."""

import random
from collections import Counter

import pytest
import trio

from tests.support.batches import person
from tests.support.database import connect, scratch_database

USERS = ["ana", "bo", "cy", "di"]
CHANNELS = ["general", "issue:1"]
STEPS = 90
CATALOG = """
[kinds.invoice]
dedup_key = "invoice:{{ n }}"
webhook = true
[[kinds.invoice.in_app]]
user = "user"
title = "{{ text }}"
[[kinds.invoice.email]]
user = "user"
subject = "{{ text }}"
text = "Pay."

[kinds.alert]
throttle = { key = "{{ n }}", limit = 1, per = 3600 }
[[kinds.alert.in_app]]
user = "user"
title = "{{ text }}"

[kinds.comment]
channel = "issue:1"
dedup_key = "comment:{{ n }}"
[[kinds.comment.in_app]]
user = "user"
batch = { key = "comments", window = 3600 }
title = "{{ batch.count }}: {{ text }}"
[[kinds.comment.email]]
user = "user"
delay = 3600
subject = "{{ text }}"
text = "Read it."
"""
IS_SETTLED = """select not exists (
    select from tocsin.events where finished_at is null or needs_purge
    union all select from tocsin.deliveries where finished_at is null
    union all select from tocsin.batches where due_at <= clock_timestamp()
    union all select from tocsin.tombstones)"""
TIME_PASSES = "update tocsin.batches set due_at = now(), ready_at = now() where due_at is not null"
OF_EVENTS = {
    "inbox": "event_id, user_id, type, workspace, channel, title, body, count, read_at is null",
    "skips": "event_id, user_id, reason",
    "delivery_status": "event_id, user_id, medium, status, error",
    "event_status": "id, status, dedup_key, error",
}
OF_WORKSPACE = {
    "members": "channel, user_id, level, is_muted",
    "channels": "id, name",
    "groups": "group_id, user_id",
    "workspace_users": "user_id, name",
}


def script(seed):
    """Steps as (kind or function, arguments), with `$` wherever the workspace's name goes."""
    dice = random.Random(seed)
    steps = [("set_member", ("general", user)) for user in USERS]
    for number in range(STEPS):
        user, channel, n = dice.choice(USERS), dice.choice(CHANNELS), dice.randint(1, 3)
        text = {"text": f"$ {number}"}
        said, about = text | {"sender": user}, text | {"user": user, "n": n}
        often = [
            ("channel_message", said | {"channel": "general", "message_id": n}),
            ("thread_reply", said | {"parent_id": n, "message_id": dice.randint(4, 6)}),
            ("reaction", {"sender": user, "message_id": n, "reaction": "+1"}),
            ("message_edited", text | {"message_id": n}),
            ("notify", {"group": dice.choice(["admins", "everyone"]), "title": text["text"]}),
            *((kind, about) for kind in ("invoice", "alert", "comment")),
            ("set_member", (channel, user, {"is_muted": dice.random() < 0.2})),
            ("add_to_group", ("admins", user)),
        ]
        seldom = [
            ("retract", (f"{dice.choice(['invoice', 'message', 'comment'])}:{n}",)),
            ("remove_member", (channel, user)),
            ("remove_from_group", ("admins", user)),
            ("remove_from_workspace", (user,)),
            ("set_user", (user, {"name": text["text"]})),
            ("set_channel", (channel, text["text"])),
            ("mark_read", (user, None, channel)),
            *[("delete_channel", (channel,))] * (dice.random() < 0.3),
        ]
        steps.append(dice.choice(often * 2 + seldom))
    return steps


class Tenant:
    def __init__(self, app, sandbox, name):
        self.app, self.sandbox, self.name = app, sandbox, name
        self.events = []

    async def begin(self):
        hook = self.sandbox.webhooks.endpoint()
        fields = {"url": hook.url, "secret": hook.secret, "workspace": self.name}
        await self.app.call("set_webhook", self.name, fields)

    async def take(self, step):
        name, given = step
        if isinstance(given, dict):
            payload = self._own(given) | {"workspace": self.name}
            self.events.append(await self.app.call("enqueue", name, payload))
        elif name == "set_channel":
            fields = {"name": given[1], "workspace": "$"}
            await self.app.call(name, given[0], self._own(fields))
        elif name == "remove_from_workspace":
            await self.app.call(name, self.name, *given)
        else:
            await self.app.call(name, *map(self._own, given), workspace=self.name)
        await self.app.until(IS_SETTLED)

    def _own(self, value):
        if isinstance(value, dict):
            return {key: self._own(each) for key, each in value.items()}
        return value.replace("$", self.name) if isinstance(value, str) else value

    async def outcome(self):
        """All that it can see, with each event as its place in the script."""
        seen = {}
        for view, names in OF_EVENTS.items():
            query = f"select {names} from tocsin.{view} where {names.split(',')[0]} = any ($1)"
            rows = await self.app.tuples(query, self.events)
            seen[view] = [(self.events.index(event), *rest) for event, *rest in rows]
        for view, names in OF_WORKSPACE.items():
            query = f"select {names} from tocsin.{view} where workspace = $1"
            seen[view] = await self.app.tuples(query, self.name)
        mail = self.sandbox.resend.accepted
        seen["emails"] = [
            (each.address, each.subject) for each in mail if self.name in each.subject
        ]
        return {
            what: Counter(repr(row).replace(self.name, "$") for row in rows)
            for what, rows in seen.items()
        }


async def run(tenants, turns):
    app = tenants[0].app
    for user in USERS:
        await person(app, user, tenants[0].sandbox)
    for tenant in tenants:
        await tenant.begin()
    for tenant, step in turns:
        await tenant.take(step)
    await app.execute(TIME_PASSES)
    await app.until(IS_SETTLED)


@pytest.fixture
def other_database_url(cluster):
    yield from scratch_database(cluster, "migrated")


@pytest.mark.parametrize("seed", [1, 2])
async def test_each_ends_as_it_does_alone(app, sandbox, daemons, other_database_url, seed):
    steps = script(seed)
    sandbox.resend.rate = 1000
    settings = {"poll_interval": 0.02, "email": {"resend": {"rate": 1000}}}
    await daemons.start(settings, catalog=CATALOG)
    await daemons.start(settings | {"database_url": other_database_url}, catalog=CATALOG)
    async with connect(other_database_url) as other:
        acme, globex = Tenant(app, sandbox, "acme"), Tenant(app, sandbox, "globex")
        alone = Tenant(other, sandbox, "solo")
        left = {acme: iter(steps), globex: iter(steps)}
        order = random.Random(seed).sample([acme, globex] * len(steps), 2 * len(steps))
        async with trio.open_nursery() as nursery:
            nursery.start_soon(run, [acme, globex], [(each, next(left[each])) for each in order])
            nursery.start_soon(run, [alone], [(alone, step) for step in steps])

        expected = await alone.outcome()
    assert all(expected[what] for what in [*OF_EVENTS, "emails", "workspace_users"])
    assert await acme.outcome() == expected
    assert await globex.outcome() == expected
