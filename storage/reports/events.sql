-- Finding events, and what became of each as a whole.

-- name: find_events
-- The newest events with the id $1 or the key $2, or of all if both are null. Ids follow time
-- closely enough to apply the age $3 after the limit, which saves an index.
select id from (
    (select id, created_at from events where id = $1)
    union all
    (
        select * from (
            select id, created_at from events where key_hash = short_hash($2) offset 0
        ) keyed
        order by id desc limit $4
    )
    union all
    (select id, created_at from events where $1 is null and $2 is null order by id desc limit $4)
) newest
where (created_at >= now() - $3::interval) is not false
order by id desc;

-- name: events
-- A withdrawn event shows nothing that its tombstone may be about to erase. Of its sends, it counts
-- the first $2, and as many again of the failed and of the unfinished, which must not be missed.
select s.id, s.kind, s.status, s.created_at, s.run_at, s.finished_at, s.attempts,
    l.dedup_key, l.channel, l.wording_error,
    case when e.status = 'cancelled' then e.error else l.error end as error,
    s.status = 'pending' and s.run_at > now() is true as is_scheduled,
    s.status = 'failed' and l.payload <> '{}' is true as can_retry,
    e.pages, e.inserted, e.duplicates, e.skipped, e.emails_queued, l.workspace,
    (
        with own as materialized (
            select id, status, error, device_id from deliveries
            where event_id = s.id limit $2
        ), counted as (
            table own
            union (
                select id, status, error, device_id from deliveries
                where event_id = s.id and status = 'failed' limit $2
            ) union (
                select id, status, error, device_id from deliveries
                where event_id = s.id and finished_at is null limit $2
            )
            union
            select d.* from (select batch_id from batch_members where event_id = s.id limit $2) m
            cross join lateral (
                select id, status, error, device_id from deliveries d
                where d.batch_id = m.batch_id offset 0
            ) d
        )
        select coalesce(jsonb_object_agg(state, jsonb_build_object(
            'count', least(count, $2), 'error', error, 'is_partial',
            count >= $2 or state in ('sent', 'cancelled') and (select count(*) from own) = $2
        ) || case when state = 'failed' then jsonb_build_object('can_retry', count > 100 or exists (
            select from unnest(ids) id where retry_obstacle(id) is null
        )) else '{}' end), '{}')
        from (
            select count(*), left(max(error) filter (where status <> 'sent'), 200) as error, case
                when status <= 'sending' then 'waiting'
                when status = 'failed' and device_id is not null and not exists (
                    select from given_up_deliveries g where g.id = counted.id offset 0
                ) then 'gone'
                else status::text
            end as state, array_agg(id) filter (where status = 'failed') as ids
            from counted group by state
        ) states
    ) as sends,
    (
        select jsonb_build_object('count', count(*), 'is_partial', max(seen) = $2)
        from (
            select *, count(*) over () as seen
            from (select batch_id from batch_members where event_id = s.id limit $2) first
        ) m
        where (select due_at from batches b where b.id = m.batch_id) is not null
        having count(*) > 0
    ) as held,
    to_jsonb(array(
        select jsonb_build_object('medium', medium, 'reason', reason)
        from (select medium, reason from skipped where event_id = l.id limit $2) first
        group by medium, reason order by count(*) desc, reason limit 2
    )) as skips
from event_status s
join events e using (id)
left join lateral (select * from live_events l where l.id = s.id offset 0) l on true
where s.id = any ($1::bigint[])
order by s.id desc;

-- name: outcomes
-- Grouped before the event's own tombstones are looked up, so that is done once and not per row.
with kept as not materialized (
    select * from (
        select user_id, 'in_app' as medium, 'notified' as outcome, null as reason
        from notifications where event_id = $1
        union all
        select user_id, 'push', 'skipped', push_skip from notifications
        where event_id = $1 and push_skip is not null
        union all
        select user_id, medium, 'skipped', reason from skipped where event_id = $1
        union all
        select recipient, medium, case when medium = 'in_app' then 'notified' else 'held' end, null
        from live_members m
        where event_id = $1 and (due_at is not null or medium = 'in_app' and not exists (
            select from notifications n where n.event_id = $1 and n.user_id = m.recipient offset 0
        ))
    ) decided
    where not exists (
        select from tombstones t
        where t.subject = 'user:' || decided.user_id and t.before_event > $1
    )
)
select * from (
    select medium, outcome, reason, count(*) from kept
    where exists (select from live_events where id = $1)
    group by 1, 2, 3
    union all
    select medium, status, case when status <> 'sent' then split_part(error, ': ', 1) end, count(*)
    from (
        select * from delivery_status where event_id = $1
        union all
        -- A batch's delivery is filed under its newest event.
        select s.* from batch_members m
        cross join lateral (
            select id from deliveries d where d.batch_id = m.batch_id and d.event_id <> $1 offset 0
        ) d
        cross join lateral (select * from delivery_status s where s.id = d.id offset 0) s
        where m.event_id = $1
    ) sends
    group by 1, 2, 3
) counted
order by count desc, reason
limit 100;
