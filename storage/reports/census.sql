-- name: slice
-- The first of the events up to $1 that together have about $2 rows.
select min(id) from (
    select id, sum(rows) over (order by id desc) - rows as rows_before
    from (
        select id, 1 + inserted + skipped + emails_requested as rows
        from events where id <= $1 order by id desc limit $2
    ) newest
) weighed
where rows_before < $2;

-- name: count
-- For the events from $1 to $2 that have happened since $3.
with counted as materialized (
    select id, kind, status from events
    where id between $1 and $2 and event_time(created_at, run_at) >= $3
), inbox_rows as materialized (
    select event_id, push_skip, count(*), count(read_at) as read
    from notifications where event_id between $1 and $2 group by 1, 2
)
select kind, measure, reason, sum(count)::bigint
from (
    select id as event_id, 'events' as measure, null as reason, 1 as count from counted
    union all
    select id, 'failed_events', null, 1 from counted where status = 'failed'
    union all
    select event_id, 'inbox', null, count from inbox_rows
    union all
    select event_id, 'read', null, read from inbox_rows
    union all
    select event_id, 'skipped', push_skip, count from inbox_rows where push_skip is not null
    union all
    select event_id, 'skipped', reason, count(*) from skipped
    where event_id between $1 and $2 group by 1, 3
    union all
    select event_id, status::text, null, count(*) from deliveries
    where event_id between $1 and $2 and status in ('sent', 'failed') group by 1, 2
    union all
    select event_id, 'unsubscribed', null, 1 from unsubscribed_deliveries
    where event_id between $1 and $2
) measured
join counted on counted.id = measured.event_id
where counted.status <> 'cancelled' or measure not in ('inbox', 'read', 'skipped')
group by 1, 2, 3;
