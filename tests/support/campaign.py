"""A finished event for many people, written straight into the tables since fan-out takes long."""

# $1 is its key, and $2 how many got it: member-1 and so on. Each has a text of their own, an inbox
# row, a skip, a place in a digest, and a push that waits for tomorrow.
CAMPAIGN = """
with event as (
    insert into tocsin.events (
        kind, payload, weight, dedup_key, key_hash, needs_label, status, size_class, due_at,
        finished_at,
        pages, inserted
    )
    values ('hello', '{}', 1, $1, tocsin.short_hash($1), false, 'done', 'broadcast', now(), now(),
        1, $2)
    returning id as event_id
), who as (
    select event_id, 'member-' || n as user_id, hashint8extended(n, 0) | 1 as variant
    from event, generate_series(1, $2) n order by 2
), people as (
    insert into tocsin.user_records (id) select user_id from who on conflict do nothing
), texts as (
    insert into tocsin.contents (event_id, variant, type, title, body)
    select event_id, variant, 'hello', 'Hello ' || user_id || '!', '' from who
), skips as (
    insert into tocsin.skipped (event_id, user_id, medium, reason)
    select event_id, user_id, 'email', 'invalid_address' from who
), inbox as (
    insert into tocsin.notifications (event_id, variant, user_id)
    select event_id, variant, user_id from who
    returning *
), digests as (
    insert into tocsin.batches (
        recipient, key_hash, purpose, medium, priority, unless_read, is_open, size, ready_at, due_at
    )
    select user_id, gen_random_uuid(), 'unread', 'email', 2, true, true, 1,
        now() + interval '1 day', now() + interval '1 day'
    from inbox
    returning id, recipient
), members as (
    insert into tocsin.batch_members (event_id, recipient, medium, batch_id)
    select event_id, recipient, 'email', id from event, digests
)
insert into tocsin.deliveries (
    event_id, variant, medium, concurrency_key, priority, user_id, notification_id, device_id,
    due_at
)
select event_id, variant, 'web', 'https://push.example', 1, user_id, id, id,
    now() + interval '1 day'
from inbox
"""
DELETE_MEMBERS = "select tocsin.delete_user('member-' || n) from generate_series(1, $1) n"
