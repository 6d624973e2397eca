-- Cancels the unsent work of replaced events. Nothing depends on how soon: pages, claims and
-- batches check `is_replaced` for themselves, which also catches what was in flight.

-- name: replacements
-- One waits until every earlier event has a label, since the catalog may give any of them its key.
select event_id from replacements
where not is_carried_out and event_id > coalesce($1::bigint, 0) and (event_id <= (
    select min(id + 0) from events where status = 'pending' and needs_label
)) is not false
order by event_id limit $2;

-- name: replaced_by
select distinct o.id
from replacements r cross join events_with_key(r.workspace, r.key_hash) o
where r.event_id = any ($1::bigint[]) and o.id < r.event_id
  and (select is_replaced from live_events l where l.id = o.id);

-- name: is_replaced
select is_replaced from live_events where id = $1;

-- name: events
-- This and the next two give the keys of up to $2 things that wait for the events $1.
select id from events where id = any ($1::bigint[]) and (finished_at is null) is true limit $2;

-- name: members
-- A batch that has been released loses its members when it is composed.
select m.batch_id, m.event_id
from unnest($1::bigint[]) e (id)
cross join lateral (select * from unsent_members m where m.event_id = e.id offset 0) m
where m.due_at is not null limit $2;

-- name: deliveries
-- A change to a message that has been sent follows the inbox, whose rows stay.
select d.id
from unnest($1::bigint[]) e (id)
cross join lateral (
    select * from deliveries d where d.event_id = e.id and d.finished_at is null offset 0
) d
where d.status = 'pending' and d.batch_id is null and d.revises is null limit $2;

-- name: mark_carried_out
update replacements set is_carried_out = true where event_id = any ($1::bigint[]);
