-- Recipients who are alike travel together, as one JSON object, so that a broadcast costs little
-- more than its rows.

-- name: lock_open
-- Locks the open batches of each cohort's recipients, in an order that every daemon shares, and
-- groups those that are in the same state.
with locked as (
    select asked.cohort, b.*
    from (
        select cohort, key_hash, medium, unnest(recipients) as recipient
        from jsonb_to_recordset($1)
            as cohorts (cohort integer, key_hash uuid, medium text, recipients text[])
        order by recipient, key_hash, medium
    ) asked
    cross join lateral (
        select id, recipient, ready_at, due_at, latest, size, newest from batches b
        where b.recipient = asked.recipient and b.key_hash = asked.key_hash
          and b.medium = asked.medium and b.is_open
        for no key update
    ) b
)
select cohort, array_agg(recipient), array_agg(id), ready_at, due_at, latest, size, newest
from locked
group by cohort, ready_at, due_at, latest, size, newest;

-- name: find_unread
select cohort, array_agg(asked.recipient), array_agg(b.id), null, null, null, size, newest
from jsonb_to_recordset($1) as cohorts (cohort integer, key_hash uuid, medium text, recipients text[])
cross join unnest(recipients) asked (recipient)
cross join lateral (
    select id, size, newest from batches b
    where b.recipient = asked.recipient and b.key_hash = cohorts.key_hash
      and b.medium = cohorts.medium and b.is_open
    offset 0
) b
where exists (
    select from notifications n
    where n.event_id = b.newest[cardinality(b.newest)] and n.user_id = asked.recipient
      and n.read_at is null
    offset 0
)
group by cohort, size, newest;

-- name: open
-- Makes each group's batches and their members. The order keeps two daemons from deadlocking when
-- both open the same ones: the second waits, and then breaks `one_open_batch`.
with wanted as materialized (
    -- Not `g.*`, which would copy the whole group's recipients into each row.
    select nextval('batches_id_seq') as id, recipient, address, key_hash, purpose, workspace, kind,
        envelope, key, medium, priority, unless_read, is_open, size, ready_at, due_at, held_by,
        latest, reopens_for, newest, event_ids, variants, expiries
    from jsonb_to_recordset($1) as g (
        recipients text[], address text, key_hash uuid, purpose text, workspace text, kind text,
        envelope text, key text, medium text, priority smallint, unless_read boolean,
        is_open boolean, size integer, ready_at timestamptz, due_at timestamptz, held_by text,
        latest timestamptz, reopens_for float8, newest bigint[],
        event_ids bigint[], variants bigint[], expiries timestamptz[]
    ), unnest(g.recipients) recipient
), opened as (
    insert into batches (
        id, recipient, is_user, address, key_hash, purpose, workspace, kind, envelope, key, medium,
        priority, unless_read, is_open, size, ready_at, due_at, held_by, latest, reopens_for, newest
    )
    select id, recipient, address is null, address, key_hash, purpose, workspace, kind, envelope,
        key, medium, priority, unless_read, is_open, size, ready_at, due_at, held_by, latest,
        reopens_for, newest
    from wanted
    order by recipient, key_hash, medium
), tombstones_again as (
    -- For mail that was enqueued before its owner's deletion. If it was due by then, it goes out.
    insert into tombstones (subject, address_hash, seen_at, created_at)
    select t.* from wanted,
        tombstone_again(event_ids[1], case when address is not null then recipient::uuid end) t
)
insert into batch_members (event_id, variant, expires_at, recipient, medium, batch_id)
select unnest(event_ids), unnest(variants), unnest(expiries), recipient, medium, id from wanted
on conflict do nothing;

-- name: join
with wanted as materialized (
    select g.size, g.ready_at, g.due_at, g.newest, g.event_ids, g.variants, g.expiries, g.medium,
        unnest(g.ids) as id, unnest(g.recipients) as recipient
    from jsonb_to_recordset($1) as g (
        ids bigint[], recipients text[], medium text, size integer, ready_at timestamptz,
        due_at timestamptz, newest bigint[],
        event_ids bigint[], variants bigint[], expiries timestamptz[]
    )
), grown as (
    update batches b
    set size = w.size, ready_at = w.ready_at, due_at = w.due_at, newest = w.newest,
        held_by = case when w.due_at = b.due_at then b.held_by end
    from wanted w where b.id = w.id
)
insert into batch_members (event_id, variant, expires_at, recipient, medium, batch_id)
select unnest(event_ids), unnest(variants), unnest(expiries), recipient, medium, id from wanted
on conflict do nothing;

-- name: trimmed
-- Goes before each of the next two. It gives what is kept of the payloads $2 of the events $1. $3
-- names the fields that an inbox row's templates read, and $4 says whether those are enough.
-- $5 says whether it is kept for `still`.
with trimmed as (
    select event_id, payload, octet_length(payload::text) as bytes, fields, is_for_still
    from (
        select given.event_id, array(select jsonb_array_elements_text(given.fields)) as fields,
            case when not given.is_only_shown then given.payload else (
                select coalesce(jsonb_object_agg(key, value), '{}') from jsonb_each(given.payload)
                where given.fields ? key
            ) end as payload, given.is_for_still
        from unnest($1::bigint[], $2::jsonb[], $3::jsonb[], $4::boolean[], $5::boolean[])
            as given (event_id, payload, fields, is_only_shown, is_for_still)
    ) given
)

-- name: keep_payloads
, kept as (
    insert into batch_payloads (event_id, payload, bytes, shown_fields, is_for_still) table trimmed
    on conflict do nothing
    returning event_id
)
insert into batch_leftovers (event_id) select event_id from kept;

-- name: payloads
-- The newest of the events $6 whose payloads fit in $7 bytes, and the very newest in any case.
select event_id, payload::text
from (
    select *, sum(bytes) over (order by event_id desc) as so_far
    from (
        select event_id, payload, bytes from batch_payloads
        where event_id = any ($6::bigint[]) and event_id <> all ($1)
        union all
        select event_id, payload, bytes from trimmed
    ) p
    where exists (select from live_events e where e.id = p.event_id offset 0)
) newest
where so_far <= $7 or so_far = bytes
order by event_id;

-- name: any_withdrawn
-- One that has been pruned does not count.
select exists (
    select from events e
    where e.id = any ($1::bigint[])
      and not exists (select from live_events l where l.id = e.id offset 0)
);

-- name: already_joined
-- Which of the recipients $3 have a member by the medium $2 from the event $1, or a member or an
-- inbox row from another with the key $4 in the workspace $5. One that was left out as read still
-- counts, since a repeat has no row to be read. So does a sensitive row that has expired.
select m.recipient, m.event_id = $1
from (
    select $1::bigint as event_id, unnest($3::text[]) as recipient
    union all
    select * from earlier_with_key($5, $4, $3) where event_id <> $1
) asked
cross join lateral (
    select event_id, recipient from batch_members m
    where m.event_id = asked.event_id and m.recipient = asked.recipient and m.medium = $2
    union all
    select n.event_id, n.user_id from notification_of(asked.event_id, asked.recipient) n
    where $2 = 'in_app' and asked.event_id <> $1
    union all
    select event_id, user_id from skipped s
    where s.event_id = asked.event_id and s.user_id = asked.recipient and s.medium = $2
      and s.reason in ('already_read', 'row_expired')
    offset 0
) m
where not exists (select from deletions_after(m.event_id, m.recipient) offset 0);

-- name: leave_digests
-- Only a member that came with its inbox row, and so has no variant or else that row's.
delete from batch_members m
using unnest($1::bigint[], $2::text[], $3::text[]) as leaving (event_id, recipient, medium)
where m.event_id = leaving.event_id and m.recipient = leaving.recipient
  and m.medium = leaving.medium and (m.variant is null or exists (
      select from notifications n
      where n.event_id = m.event_id and n.user_id = m.recipient and n.variant = m.variant offset 0
  ));
