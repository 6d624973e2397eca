-- Finding sends, and how each went.

-- name: deliveries_to_users
-- Those of the events $2, and those of the batches $3.
select id from deliveries
where user_id = any ($1::text[]) and case
    when batch_id is not null then batch_id = any ($3::bigint[])
    else event_id = any ($2::bigint[])
end;

-- name: deliveries_to_others
-- Calls to webhooks if $2 is true, else sends to `address` targets, each with an event of $1.
select id, event_id from (
    select id, event_id from deliveries
    where event_id = any ($1::bigint[]) and user_id is null and (webhook_number is not null) = $2
    union
    -- A batch's delivery is filed under its newest event.
    select d.id, m.event_id from live_members m
    cross join lateral (select id from deliveries d where d.batch_id = m.batch_id offset 0) d
    where m.event_id = any ($1) and not m.is_user and not $2
    offset 0
) d
order by id desc, event_id desc limit $3;

-- name: deliveries_to_address
-- The newest $3 sends that named one of the addresses $1, of the events $4 if that is not null.
select id from (select * from deliveries where address_hash = any ($1::uuid[]) offset 0) d
where user_id is null and (created_at >= now() - $2::interval) is not false
  and (event_id = any ($4::bigint[]) or $4 is null or exists (
      select from batch_members m where m.batch_id = d.batch_id and m.event_id = any ($4)
  ))
order by id desc limit $3;

-- name: deliveries
select s.id, s.event_id, s.user_id, s.medium, s.status, s.error, s.device_id, s.address,
    s.webhook_id,
    s.provider_id, s.next_attempt_at, s.sent_at, s.attempts, d.batch_id, d.revises, s.created_at,
    s.next_attempt_at <= now() is true as is_due, e.kind, e.workspace,
    s.status in ('pending', 'sending') and is_retry(d.wait_reason) as is_retry,
    (select deactivated_reason from webhook_status w where w.id = s.webhook_id) as switched_off,
    s.status = 'failed' and not exists (select from given_up_deliveries g where g.id = s.id)
        as found_dead_device,
    case when s.status = 'failed' then retry_obstacle(s.id) end as retry_obstacle,
    (select reason from suppressed_in(d.address_hash, short_hash(e.workspace), s.medium))
        as suppressed,
    (
        select jsonb_object_agg(provider, jsonb_build_object('state', state, 'reason', reason))
        from accounts a where a.workspace = e.workspace
    ) as accounts,
    (
        select error from refused_sends r
        where r.concurrency_key = d.concurrency_key and s.status in ('pending', 'sending')
          and (r.id = s.id or r.concurrency_key <> s.medium)
        limit 1
    ) as refusal,
    (select jsonb_build_object('purpose', purpose, 'key', key, 'size', size)
        from batches b where b.id = d.batch_id) as batch,
    to_jsonb(array(
        select to_jsonb(a) from attempts a where a.delivery_id = s.id order by a.at
    )) as attempt_log
from unnest($1::bigint[]) asked (id)
cross join lateral (select * from delivery_status s where s.id = asked.id offset 0) s
cross join lateral (
    select * from deliveries d where d.id = asked.id offset 0
) d
left join lateral (select kind, workspace from events e where e.id = s.event_id offset 0) e on true
order by s.id;
