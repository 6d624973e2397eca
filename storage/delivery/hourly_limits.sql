-- name: admit
select id, seconds from admit_sends($1, $2, $3);

-- name: would_wait
select asked, w.until
from unnest($1::uuid[]) asked, hourly_wait(hourly_key(asked, $2, $3), $4, 0) w;

-- name: waiting
select d.medium::text, e.kind, e.workspace, count(*), count(distinct d.address_hash)
from (
    select medium, event_id, address_hash from deliveries
    where finished_at is null and wait_reason = 'hourly_limit' limit $1
) d
cross join lateral (select kind, workspace from live_events e where e.id = d.event_id offset 0) e
group by 1, 2, 3
order by 4 desc, 1, 2, 3
limit $2;

-- name: exceeded
-- Of the newest $3 deliveries. It reads only what release 1.1 had too.
select kind, max(in_an_hour)
from (
    select e.kind, count(*) over (
        partition by d.address_hash, e.kind, e.workspace
        order by d.finished_at range interval '1 hour' preceding
    ) as in_an_hour
    from (
        select medium, status, event_id, address_hash, finished_at from deliveries
        order by id desc limit $3
    ) d
    join events e on e.id = d.event_id
    where d.medium::text = $1 and d.status = 'sent' and d.address_hash is not null
) counted
where in_an_hour > $2
group by kind
order by 2 desc, 1;
