-- Each query here is one of the sweeper's jobs. It clears away up to $1 rows, and returns a row for
-- each. A table whose rows go by their age alone needs no query, only a line in `sweeps.py`.

-- name: expiry
-- A claim would cancel these too, but none comes while their provider is paused.
update deliveries set status = 'cancelled', finished_at = now(), error = 'expired'
where id = any (array(
    select id from deliveries where status = 'pending' and expires_at <= now()
    order by expires_at limit $1 for update skip locked
))
returning id;

-- name: inbox_changes
-- Ids follow time closely enough, and save an index.
delete from inbox_changes
where id = any (array(select id from inbox_changes order by id limit $1))
  and at < now() - interval '24 hours'
returning id;

-- name: departures
-- One is needed for as long as an earlier event is kept.
delete from departures
where before_event = any (array(
    select before_event from departures
    where before_event < (select min(id) from events) and left_at < now() - interval '24 hours'
    order by before_event limit $1 for update skip locked
))
returning 1;

-- name: daemons
-- One that still has claims stays, since its row is how they are found.
delete from daemons
where id = any (array(
    select id from daemons d
    where heard_at < now() - interval '10 minutes' and not exists (
        select from events where status = 'processing' and claimed_by = d.id
        union all
        select from deliveries where status = 'sending' and claimed_by = d.id
    )
    limit $1 for update skip locked
))
returning 1;

-- name: throttles
-- A count stays while an event from before its end is still to be judged by it.
with ended as (
    select ctid, expires_at from throttles where expires_at < now()
    order by expires_at limit $1 for update skip locked
)
delete from throttles
where ctid = any (array(select ctid from ended)) and not exists (
    select from unfinished_events where created_at < (select max(expires_at) from ended)
)
returning 1;

-- name: account_states
-- Of accounts that have been changed or deleted.
delete from account_states
where revision = any (array(
    select revision from account_states except select revision from account_records limit $1
))
returning 1;
