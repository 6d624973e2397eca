"""Who is in a benchmark's database, and what they say."""

import json
import os
from functools import cache

from attrs import frozen
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from actors.media.push.keys import to_base64url

TEXT = "The release is out. Please read the notes before Thursday, and tell me what is missing."
URL = "/messages/1"
SMALL_CHANNEL = 10

# Straight into the tables, since the public functions would take longer than the benchmarks.
USERS = (
    "insert into tocsin.user_records (id, name, handle) select u, u, u from unnest($1::text[]) u"
)
MEMBERS = (
    "insert into tocsin.memberships (channel, user_id) select * from unnest($1::text[], $2::text[])"
)
DIRECT_CHANNELS = "insert into tocsin.channel_records (id, is_dm) select unnest($1::text[]), true"
DEVICES = "select count(tocsin.register_device(u, d)) from unnest($1::text[], $2::jsonb[]) t (u, d)"
HISTORY = """
with past as (
    insert into tocsin.events (
        kind, payload, weight, dedup_key, key_hash, message_id, sender, channel, needs_label,
        status, size_class, due_at, finished_at, attempts, pages, inserted, skipped
    )
    select 'dm_message', '{}', 1, 'message:past-' || n, md5(n::text)::uuid, 'past-' || n, 'ana',
        ($2::text[])[1 + n % cardinality($2)], false, 'done', 'direct', now(), now(), 1, 1, 1, 1
    from generate_series(1, $1) n
    returning id, channel
), texts as (
    insert into tocsin.contents (event_id, variant, type, category, title, body)
    select id, 1, 'dm_message', 'messages', 'Ana', $3 from past
), skips as (
    insert into tocsin.skipped select id, 'ana', 'in_app', 'self' from past
), inbox as (
    insert into tocsin.notifications (event_id, variant, user_id)
    select id, 1, channel from past
    returning id, event_id, user_id
), sent as (
    insert into tocsin.deliveries (
        event_id, variant, medium, concurrency_key, priority, user_id, notification_id, device_id,
        status, attempts, finished_at
    )
    select i.event_id, 1, 'web', d.concurrency_key, 1, i.user_id, i.id, d.id, 'sent', 1, now()
    from inbox i join tocsin.devices d using (user_id)
    returning id
)
insert into tocsin.attempts (delivery_id, outcome) select id, 'sent' from sent
"""


@frozen(kw_only=True)
class Population:
    """Ana sends everything. Each of her `friends` shares with her a channel of the same id."""

    members: int = 0  # Of the channel `general`. The first few are also in `small`.
    friends: int = 0
    service: str | None = "instant"  # Where each user's one device is. None for no devices.
    members_have_devices: bool = True
    history: int = 0  # Direct messages that have been delivered already.

    @property
    def member_ids(self):
        return [f"member-{number:07}" for number in range(self.members)]

    @property
    def friend_ids(self):
        return [f"friend-{number:07}" for number in range(self.friends)]

    def subscriptions(self, origin, users):
        return [{"endpoint": f"{origin}/{self.service}/{u}", "keys": _keys(u)} for u in users]

    async def fill(self, connection, origin):
        members, friends = self.member_ids, self.friend_ids
        users = members + friends
        await connection.execute(USERS, ["ana", *users])
        for channel, ids in ("general", members), ("small", members[:SMALL_CHANNEL]):
            fields = json.dumps({"name": channel, "workspace": "acme"})
            await connection.execute("select tocsin.set_channel($1, $2)", channel, fields)
            await connection.execute(MEMBERS, [channel] * (len(ids) + 1), ["ana", *ids])
        await connection.execute(DIRECT_CHANNELS, friends)
        await connection.execute(MEMBERS, friends * 2, friends + ["ana"] * len(friends))
        if self.service:
            users = users if self.members_have_devices else friends
            devices = [json.dumps(each) for each in self.subscriptions(origin, users)]
            await connection.execute(DEVICES, users, devices)
        if self.history:
            await connection.execute(HISTORY, self.history, friends, TEXT)
        await connection.execute("vacuum analyze")


def message(channel):
    """An event's kind and payload. A trial sends at most one to each channel."""
    payload = {"channel": channel, "message_id": channel, "sender": "ana", "text": TEXT, "url": URL}
    return "channel_message" if channel == "general" else "dm_message", json.dumps(payload)


@cache
def _keys(_user):
    key = ec.generate_private_key(ec.SECP256R1()).public_key()
    point = key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    return {"p256dh": to_base64url(point), "auth": to_base64url(os.urandom(16))}
