-- Deletes what cancelled events wrote. Each `clear_` query but the last is a step of a walk, as
-- `storage/erasure/walks.py` describes.

-- name: cancelled_events
-- The releaser takes each out of its batches first, since it may have to pass a row on to another.
select id from events e
where status = 'cancelled' and needs_purge and id > coalesce($1::bigint, 0)
  and not exists (select from batch_members m where m.event_id = e.id offset 0)
order by id limit $2;

-- name: clear_inbox_rows
-- Also for a sensitive event's rows that have expired. Their skips keep a repeat from being shown.
with batch as (
    select n.* from unnest($1::bigint[]) e (id) cross join lateral (
        select ctid, event_id, user_id from notifications
        where event_id = e.id and user_id > coalesce(case when e.id = $1[1] then $3::text end, '')
        order by user_id limit $2
    ) n limit $2
), inbox_rows as (
    delete from notifications
    where ctid = any (array(
        select ctid from notifications where ctid = any (array(select ctid from batch))
        for update skip locked
    ))
    returning event_id, user_id, id, workspace
), former as (
    insert into former_recipients (event_id, recipient)
    select event_id, user_id from inbox_rows r
    where exists (select from user_records u where u.id = r.user_id offset 0)
), expired as (
    insert into skipped (event_id, user_id, medium, reason)
    select event_id, user_id, 'in_app', 'row_expired' from inbox_rows r
    where exists (select from live_events e where e.id = r.event_id offset 0)
      and exists (select from user_records u where u.id = r.user_id offset 0)
), changes as (
    insert into inbox_changes (change, user_id, notification_ids, workspace_facets)
    select 'retracted', user_id, array_agg(id), array_agg(facet(workspace)) from inbox_rows r
    where exists (select from user_records u where u.id = r.user_id offset 0)
    group by user_id
    returning 1
)
select count(*) over (), event_id, user_id,
    array(select event_id from batch except all select event_id from inbox_rows),
    (select wake('inbox') from changes limit 1)
from batch order by event_id desc, user_id desc limit 1;

-- name: clear_unsent
-- Deliveries stay, as history. One that is locked or in flight is checked when it is next claimed.
with batch as (
    select d.* from unnest($1::bigint[]) e (id) cross join lateral (
        select event_id, id from deliveries
        where event_id = e.id and finished_at is null
          and id > coalesce(case when e.id = $1[1] then $3::bigint end, 0)
        order by event_id, id limit $2
    ) d limit $2
), unsent as (
    update deliveries set status = 'cancelled', finished_at = now(), error = 'retracted'
    where id = any (array(
        select d.id from batch cross join lateral (
            select id, status, batch_id, revises from deliveries where id = batch.id
            offset 0 for update skip locked
        ) d
        where d.status = 'pending' and d.batch_id is null and d.revises is null
    ))
)
select count(*) over (), event_id, id, '{}'::bigint[]
from batch order by event_id desc, id desc limit 1;

-- name: revise_sent
-- Has up to $2 of the messages deleted that messengers sent for the events $1. Clearing a
-- delivery's variant marks it as done. A batch's message is revised when the event leaves the batch.
with marked as (
    update deliveries set variant = null
    where id = any (array(
        select id from deliveries
        where event_id + 0 = any ($1::bigint[]) and variant + 0 is not null and device_id is null
          and medium::text = any ((select revising_media())::text[])
        limit $2 for update skip locked
    ))
    returning id, status
)
select exists (table marked), revise_messages(array(select id from marked where status <> 'pending'));

-- name: unrevised
select distinct event_id from deliveries
where event_id + 0 = any ($1::bigint[]) and variant + 0 is not null and device_id is null
  and medium::text = any ((select revising_media())::text[]);

-- name: clear_skips
-- A user may have several, so a step begins with the user that the last one ended on.
with batch as (
    select s.* from unnest($1::bigint[]) e (id) cross join lateral (
        select ctid, event_id, user_id from skipped
        where event_id = e.id and user_id >= coalesce(case when e.id = $1[1] then $3::text end, '')
        order by user_id limit $2
    ) s limit $2
), skip_rows as (
    delete from skipped where ctid = any (array(select ctid from batch))
)
select count(*) over (), event_id, user_id, '{}'::bigint[]
from batch order by event_id desc, user_id desc limit 1;

-- name: clear_events
-- One of the sensitive kinds $2 still has its key as text if it was cancelled before its label.
with strangers as (
    delete from skipped where ctid = any (array(
        select s.ctid from unnest($1::bigint[]) e (id) cross join lateral (
            select ctid from skipped where event_id = e.id and user_id is null offset 0
        ) s
    ))
)
update events
set needs_purge = false, dedup_key = case when kind <> all ($2::text[]) then dedup_key end
where id = any ($1) returning id;
