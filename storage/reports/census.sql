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
    select event_id, push_skip, count(*),
        count(*) filter (where reading_state(read_at, archived_at, snoozed_until) = 'read') as read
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
    where event_id between $1 and $2 and status in ('sent', 'failed') and batch_id is null
    group by 1, 2
) measured
join counted on counted.id = measured.event_id
where counted.status <> 'cancelled' or measure not in ('inbox', 'read', 'skipped')
group by 1, 2, 3
union all
select kind, d.status::text, null, count(*)
from deliveries d, kinds_of(d.event_id, d.batch_id) kind
where d.event_id between $1 and $2 and d.event_id in (select id from counted)
  and d.status in ('sent', 'failed') and d.batch_id is not null and kind is not null
group by 1, 2;

-- name: unsubscribes
-- Those since $1, however old the email was.
select kind, 'unsubscribed', null, count(distinct u.id)
from unsubscribed_deliveries u, kinds_of(u.event_id, u.batch_id) kind
where u.at >= $1 and kind is not null
group by kind;

-- name: turned_off
-- Of the $2 users after $1: the last, and how many have turned each category or a cell of it off.
with slice as materialized (select id, preferences from user_records where id > $1 order by id limit $2)
select (select max(id) from slice), array(
    select (category, count(distinct id)) from (
        select id, preferences from slice where preferences is not null
        union all
        select user_id, preferences from profiles
        where user_id > $1 and user_id <= (select max(id) from slice) and preferences is not null
    ) chosen
    cross join lateral (
        select key from jsonb_each(preferences -> 'categories') where value = 'false'
        union all
        select key from jsonb_each(preferences -> 'media') where value @? '$.* ? (@ == false)'
    ) off (category)
    group by category
);
