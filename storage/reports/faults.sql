-- name: faults
-- The work that waits after a fault of Tocsin's own, by fault. It reads up to $1 rows of each sort.
select queue, substr(split_part(error, ': ', 2), 1, 300), count(*)
from (
    (
        select medium::text as queue, error from deliveries
        where finished_at is null and wait_reason = 'internal_error' limit $1
    ) union all (
        select 'events', error from events where status = 'failed' order by id desc limit $1
    ) union all (
        select 'events', error from events where status = 'pending' and not needs_label limit $1
    )
    union all
    select 'events', error from events where status = 'processing'
    union all
    select 'batches', held_by from generate_series(0, 3) p cross join lateral (
        select held_by from batches
        where priority = p::smallint and due_at <= now() + interval '1 minute'
        order by due_at desc limit $1
    ) put_off
) work
where starts_with(error, 'internal_error')
group by 1, 2
order by 3 desc, 1, 2
limit $2;
