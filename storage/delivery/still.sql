-- What the last check needs in order to ask `still` again.

-- name: waited
-- For each of the sends $1 that has waited, its events of the kinds $2. One that has only stood in
-- its queue has waited once that has taken $3 seconds.
select d.id, e.id, e.kind, e.partition,
    extract(epoch from now() - greatest(d.due_at, d.created_at))::float8,
    extract(epoch from now() - d.created_at)::float8,
    d.wait_reason is not distinct from 'being_checked', member.total
from unnest($1::bigint[]) asked (id)
cross join lateral (select * from deliveries d where d.id = asked.id offset 0) d
cross join lateral (
    select d.event_id, 1 where d.batch_id is null
    union all
    select m.event_id, count(*) over () from batch_members m where m.batch_id = d.batch_id
) member (event_id, total)
cross join lateral (
    select id, kind, partition from live_events e where e.id = member.event_id offset 0
) e
where e.kind = any ($2::text[]) and d.revises is null
  and (d.batch_id is not null or d.attempts > 1 or d.wait_reason is not null
      or d.due_at <> d.created_at or d.created_at < now() - make_interval(secs => $3))
  and exists (select from batch_payloads p where p.event_id = e.id and p.is_for_still offset 0);

-- name: payload
select payload::text from batch_payloads where event_id = $1;

-- name: members
select m.event_id, m.recipient, m.medium, b.is_user
from unnest($1::bigint[], $2::bigint[]) as asked (batch_id, event_id)
join batches b on b.id = asked.batch_id
join batch_members m
    on m.event_id = asked.event_id and m.recipient = b.recipient and m.batch_id = b.id;
