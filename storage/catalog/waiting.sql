-- name: scheduled
select id, kind from live_events
where finished_at is null and run_at is not null and not is_replaced and kind <> all ($1::text[])
order by id;

-- name: batched
-- Each event once for each envelope, with the number of recipients who wait for it.
select event_id, kind, medium, purpose, envelope, members
from (
    select m.event_id, b.kind, b.medium, b.purpose, b.envelope, count(*) as members
    from (
        select id, kind, medium, purpose, envelope from batches where due_at is not null
        union
        select b.id, b.kind, b.medium, b.purpose, b.envelope
        from deliveries d
        cross join lateral (select * from batches b where b.id = d.batch_id offset 0) b
        where d.finished_at is null and d.batch_id is not null
    ) b
    cross join lateral (select event_id from batch_members m where m.batch_id = b.id offset 0) m
    where b.kind is not null and b.envelope is not null
    group by 1, 2, 3, 4, 5
) unsent
where exists (
    select from live_events e where e.id = unsent.event_id and not e.is_replaced offset 0
)
order by event_id;

-- name: payloads
-- Of the events $1. Where $2 is true, it is the copy that their batches keep.
select case when is_batched
    then (select payload::text from batch_payloads p where p.event_id = asked.id)
    else (select payload::text from events e where e.id = asked.id and e.finished_at is null)
end
from unnest($1::bigint[], $2::boolean[]) with ordinality as asked (id, is_batched, place)
order by place;
