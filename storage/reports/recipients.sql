-- Whom an event reached, skipped or still waits for.

-- name: audience
-- The first $2 users that the events $1 reached or skipped, newest event first.
select asked.id, who.user_id
from (select id from unnest($1::bigint[]) id order by id desc) asked
cross join lateral (
    (
        select user_id from live_notifications where event_id between asked.id and asked.id
        order by event_id, user_id limit $2
    )
    union
    (
        select distinct user_id from (select * from skipped where event_id = asked.id offset 0) s
        where user_id is not null and not exists (
            select from tombstones t
            where t.subject = 'user:' || s.user_id and t.before_event > s.event_id
        )
        order by user_id limit $2
    )
    union
    (
        select distinct user_id
        from (select user_id from checked_deliveries where event_id = asked.id offset 0) d
        where user_id is not null order by user_id limit $2
    )
    union
    (
        select distinct recipient from live_members
        where event_id between asked.id and asked.id and is_user
        order by recipient limit $2
    )
    order by user_id limit $2
) who
order by asked.id desc
limit $2;

-- name: recipients
select asked.event_id, asked.user_id,
    (
        select jsonb_build_object('id', i.id, 'type', i.type, 'read_at', i.read_at)
            || case when i.count > 1 then jsonb_build_object('count', i.count) else '{}' end
            || jsonb_strip_nulls(
                jsonb_build_object('archived_at', i.archived_at, 'snoozed_until', i.snoozed_until)
            )
        from inbox i
        where i.user_id = asked.user_id and i.event_id = coalesce((
            select row_event_id from counted_events r
            where r.event_id = asked.event_id and r.user_id = asked.user_id
              and exists (select from live_events e where e.id = r.event_id offset 0)
        ), asked.event_id)
    ) as inbox,
    to_jsonb(array(
        select to_jsonb(s) from (
            select medium, reason from skipped
            where event_id = asked.event_id and user_id = asked.user_id
            union
            select 'push', push_skip from live_notifications
            where event_id = asked.event_id and user_id = asked.user_id and push_skip is not null
        ) s
        where not exists (select from deletions_after(asked.event_id, asked.user_id))
        order by s.medium <> 'in_app', s.medium desc, s.reason
    )) as stopped,
    to_jsonb(array(
        select to_jsonb(w) from (
            select medium, due_at as until, batch_id, purpose, key, size, held_by,
                digest_obstacle(batch_id) as obstacle
            from live_members m
            where m.event_id = asked.event_id and m.recipient = asked.user_id and due_at is not null
            order by medium desc
        ) w
    )) as held,
    array(
        select batch_id from live_members m
        where m.event_id = asked.event_id and m.recipient = asked.user_id
    ) as batch_ids,
    (
        select jsonb_object_agg(medium, jsonb_build_object(
            'address', address,
            'suppressed', (
                select reason
                from events e, suppressed_in(own.hash, short_hash(e.workspace), own.medium)
                where e.id = asked.event_id
            )
        ))
        from user_records u, lateral (
            values ('email', u.email, address_hash(u.email)), ('sms', u.phone, phone_hash(u.phone))
            union all
            select key, value, contact_hash(key, value)
            from jsonb_each_text(contacts_in_effect(u.contacts, (
                select p.contacts from events e join profiles p on p.workspace = e.workspace
                where e.id = asked.event_id and p.user_id = u.id
            )))
        ) as own (medium, address, hash)
        where u.id = asked.user_id
    ) as addresses
from unnest($1::bigint[], $2::text[]) with ordinality as asked (event_id, user_id, position)
order by asked.position;

-- name: choices
-- The preferences that bear on an event for a user, as they are now.
select e.kind, e.workspace, u.preferences::text as general, p.preferences::text as in_workspace,
    w.defaults::text as workspace_defaults,
    coalesce(e.category, (
        select category from inbox i where i.event_id = e.id and i.user_id = asked.user_id
    )) as category
from unnest($1::bigint[], $2::text[]) with ordinality as asked (event_id, user_id, position)
left join events e on e.id = asked.event_id
left join user_records u on u.id = asked.user_id
left join profiles p on p.user_id = asked.user_id and p.workspace = e.workspace
left join workspace_settings w on w.id = e.workspace
order by asked.position;

-- name: standing
-- Where the user $2 stands with the event $1, for when it left no trace of them.
select exists (select from user_records where id = $2) as is_known,
    e.channel is null or e.message_id is null or m.user_id is not null as is_member,
    e.message_id is not null and m.joined_at > e.finished_at is true as joined_later
from events e
left join memberships m on m.channel = channel_key(e.workspace, e.channel) and m.user_id = $2
where e.id = $1;

-- name: waiting_addresses
-- Those with one of the hashes $3, or all if that is null.
select event_id, address,
    jsonb_build_object(
        'medium', medium, 'until', due_at, 'batch_id', batch_id, 'purpose', purpose, 'key', key,
        'size', size, 'held_by', held_by
    ) as held
from live_members where event_id = any ($1::bigint[]) and not is_user and due_at is not null
  and (recipient = any ($3::uuid[]::text[])) is not false
order by event_id desc limit $2;

-- name: skipped_addresses
-- Those with one of the hashes $3, or all if that is null. Release 1.1 stored no hash.
select event_id, medium, reason, address from skipped
where event_id = any ($1::bigint[]) and user_id is null and case
    when $3::uuid[] is null then true
    when address_hash is not null then address_hash = any ($3)
    else event_id in (select event_id from former_recipients where recipient = any ($3::text[]))
        and event_id not in (select event_id from skipped where address_hash = any ($3))
        and reason <> 'invalid_address'
end
order by event_id desc, address limit $2;
