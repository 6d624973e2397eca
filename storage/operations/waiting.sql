-- What `tocsin cancel` and `tocsin retry --waiting` act on. Each of the three lists follows
-- `matching`, and gives what a row is, why it waits, whether it is in flight, and then its key.

-- name: matching
-- $1 is the greatest age, $2 the kind, $3 the event and $4 the workspace.
with matching as not materialized (
    select * from live_events e
    where (event_time(e.created_at, e.run_at) >= now() - $1::interval) is not false
      and (e.kind = $2) is not false and (e.id = $3::bigint) is not false
      and ($4::text is null or coalesce(e.workspace, e.payload ->> 'workspace') = $4)
)

-- name: events
-- One that is fanning out can be stopped between two pages, so it does not count as in flight.
select kind, coalesce(error, case when run_at > now() then 'scheduled' end), false, id
from matching
where status = 'pending' and (needs_label or not needs_label) -- As its index is worded.
   or status = 'processing'
order by id;

-- name: members
-- Of the media $5. A batch that has been released is cancelled as a delivery if all of it matches,
-- and otherwise loses the members that do.
, unsent as (
    select id, medium, coalesce(held_by, purpose) as reason, false as is_released
    from batches where due_at is not null and medium <> 'in_app'
    union
    select b.id, b.medium, b.purpose, true
    from deliveries d join batches b on b.id = d.batch_id
    where d.status = 'pending'
), members as (
    select b.*, m.event_id, exists (select from matching e where e.id = m.event_id) as is_match
    from unsent b join batch_members m on m.batch_id = b.id
    where (b.medium = any ($5::text[])) is not false
      and exists (select from live_events e where e.id = m.event_id)
)
select medium, reason, false, id, event_id
from (select *, bool_and(is_match) over (partition by id) as is_whole from members) m
where is_match and not (is_released and is_whole)
order by id, event_id;

-- name: deliveries
-- To the platforms $5. One that quiet hours have held from the start has no error.
select d.medium::text, coalesce(d.error, case when d.due_at > now() then 'quiet_hours' end),
    d.status = 'sending', d.id
from checked_deliveries d
where d.finished_at is null and d.obsolete is null
  and (d.medium = any ($5::text[]::medium[])) is not false
  and case when d.batch_id is null then exists (select from matching e where e.id = d.event_id)
      else not exists (
          select from batch_members m join live_events l on l.id = m.event_id
          where m.batch_id = d.batch_id and not exists (select from matching e where e.id = l.id)
      ) end
order by d.id;

-- name: cancel_events
-- A cancelled event would lose its inbox rows, so one that has written a page only ends early.
-- One that has no label may be sensitive, which the purger finds out.
update events e
set status = case when pages = 0 then 'cancelled' else 'done' end::event_state,
    error = $2, finished_at = now(), claim = null, progress = null,
    needs_purge = needs_label and pages = 0,
    addressee = coalesce(
        addressee, case when pages = 0 and message_id is null and dedup_key is not null then '' end
    ),
    payload = (
        select coalesce(jsonb_object_agg(key, value), '{}') from jsonb_each(e.payload)
        where e.inserted > 0 and key in ('url', 'data')
    )
where id = any ($1::bigint[]) and finished_at is null
returning id;

-- name: lock_members
-- The members ($1, $2) that are still unsent. The releaser takes the same lock.
with locked as materialized (
    select id, is_user from batches b
    where id = any ($1::bigint[]) and not exists (
        select from deliveries d where d.batch_id = b.id and d.status in ('sending', 'sent')
    )
    order by id for no key update
)
select m.batch_id, m.event_id, m.recipient, m.medium, b.is_user
from unnest($1::bigint[], $2::bigint[]) as asked (batch_id, event_id)
join locked b on b.id = asked.batch_id
join batch_members m on m.batch_id = asked.batch_id and m.event_id = asked.event_id;

-- name: recount
-- A message keeps the size with which it was released.
update batches b set size = (select count(*) from batch_members m where m.batch_id = b.id)
where id = any ($1::bigint[]) and due_at is not null;

-- name: cancel_deliveries
update deliveries set status = 'cancelled', finished_at = now(), error = $2
where id = any ($1::bigint[]) and status = 'pending'
returning id;

-- name: expedite_events
with expedited as (
    update events
    set due_at = least(due_at, now()), run_at = case when run_at > now() then now() else run_at end,
        fingerprint = coalesce(fingerprint, fingerprint_of(kind, payload, run_at))
    where id = any ($1::bigint[]) and finished_at is null
    returning id
)
select id, (select wake('events')), (select wake('labels')) from expedited;

-- name: expedite_members
-- Of the members ($1, $2). The rest of their batches go with them.
with expedited as (
    update batches set ready_at = least(ready_at, now()), due_at = least(due_at, now())
    where id = any ($1::bigint[]) and due_at is not null
)
select * from unnest($1::bigint[], $2::bigint[]);

-- name: expedite_deliveries
update deliveries set due_at = least(due_at, now()), is_expedited = true
where id = any ($1::bigint[]) and status = 'pending'
returning id;
