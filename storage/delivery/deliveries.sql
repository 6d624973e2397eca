-- A delivery's platform is in the column `medium`, which is its name in the public view.

-- name: scan
-- Finds the queues that have due work, in one of two ways:
-- - While few sends are due, it reads them by time. So its cost does not grow with the workspaces
--   whose mail is waiting for later.
-- - Otherwise it hops from each queue's first row to the next queue's, which costs the number of
--   queues and not the number of rows. Pushes have few queues and no index by time, so they hop.
with recursive due as materialized (
    select first_due.*, count(*) over (partition by first_due.medium) = 500 as are_many
    from unnest($1::text[]::medium[]) as asked (medium)
    cross join lateral (
        select d.medium, d.concurrency_key, d.priority, d.due_at from deliveries d
        where d.status = 'pending' and d.medium = asked.medium and d.device_id is null
          and d.due_at <= now()
        order by d.due_at
        limit 500
    ) first_due
), heads as (
    select head.medium, head.concurrency_key, head.priority, head.due_at
    from unnest($1::text[]::medium[]) as asked (medium)
    cross join lateral (
        select d.medium, d.concurrency_key, d.priority, d.due_at, d.device_id from deliveries d
        where d.status = 'pending' and d.medium = asked.medium
        order by d.concurrency_key, d.priority, d.due_at
        limit 1
    ) head
    where head.device_id is not null or asked.medium in (select medium from due where are_many)
    union all
    select head.*
    from heads previous
    cross join lateral (
        select d.medium, d.concurrency_key, d.priority, d.due_at from deliveries d
        where d.status = 'pending' and d.medium = previous.medium
          and (d.concurrency_key, d.priority)
          >= (previous.concurrency_key, (previous.priority + 1)::smallint)
        order by d.concurrency_key, d.priority, d.due_at
        limit 1
    ) head
)
select medium::text, concurrency_key, priority, due_at from heads where due_at <= now()
union all
select medium::text, concurrency_key, priority, min(due_at) from due where not are_many
group by medium, concurrency_key, priority;

-- name: claim
-- Text comes with the first delivery that uses it, since a broadcast's rows all share one. A push
-- gets only as much of the body and the data as could fit in it.
-- Quotas are weights: a delivery weighs 1, and 1 more for each $9 bytes of text that it will send.
-- None weighs over 128, so that the largest leaves slots for others.
-- Each share may run over by one heavy delivery, so all together stop at the sum of the quotas.
-- The batches of the envelopes in $7 are left to other daemons.
with offered as (
    select weighed.id, weighed.weight,
        sum(weight) over (order by share.position, weighed.weight_before) - weight as weight_before
    from unnest(
        $1::text[]::medium[], $2::text[], $3::smallint[], $4::timestamptz[], $5::bigint[],
        $6::integer[]
    ) with ordinality as share (medium, concurrency_key, priority, after_due_at, after_id, quota,
        position)
    cross join lateral (
        select id, weight, sum(weight) over (rows unbounded preceding) - weight as weight_before
        from (
            select d.id, 1 + case when d.device_id is not null then 0 else least(127, coalesce((
                select octet_length(c.body) + coalesce(octet_length(c.html), 0) from contents c
                where c.event_id = d.event_id and c.variant = d.variant
            ), 0) / $9::integer) end as weight
            from deliveries d
            where d.status = 'pending' and d.medium = share.medium
              and d.concurrency_key = share.concurrency_key
              and d.priority = share.priority
              and (d.due_at, d.id) > (share.after_due_at, share.after_id)
              and d.due_at <= now()
              and case when d.batch_id is null
                  then d.event_id <> all ((select undecided_events())::bigint[])
                  else d.batch_id <> all ((select undecided_batches())::bigint[]) end
              and (d.batch_id is null or cardinality($7::text[]) = 0 or not exists (
                  select from batches b
                  where b.id = d.batch_id and concat(b.kind, ' ', b.envelope) = any ($7) offset 0
              ))
            order by d.due_at, d.id
            -- A room's posts go one at a time, which keeps them in order and to its pace.
            limit case when share.medium = 'webhook' and exists (
                select from live_webhooks w
                where w.id = share.concurrency_key and w.format <> 'standard'
            ) then 1 else share.quota end
            for update of d skip locked
        ) locked
    ) weighed
    where weighed.weight_before < share.quota
), claimed as (
    update deliveries d
    set status = 'sending', claim = nextval('claims'), attempts = d.attempts + 1, touched_at = now(),
        claimed_by = $8
    from offered
    where d.id = offered.id and offered.weight_before < (select sum(quota) from unnest($6) quota)
    returning d.*, offered.weight
)
select d.id, d.claim, d.weight, d.due_at, d.event_id, d.variant, d.medium::text,
    d.concurrency_key, d.priority,
    d.attempts, d.unconfirmed, d.user_id, d.notification_id, d.batch_id,
    coalesce(d.expires_at, d.stale_at) as expires_at,
    case
        when checked.id is null then 'user_deleted'
        when checked.obsolete is not null then checked.obsolete
        when d.device_id is not null and v.id is null then 'device_inactive'
        -- The old platform's provider would call the token dead, which would switch the device off.
        when v.platform <> d.medium then 'device_removed'
        when d.webhook_number is not null and w.id is null then 'webhook_disabled'
    end as obsolete,
    v.id as device_id, v.registration, v.registered_at, v.address as device_address, v.p256dh,
    v.auth, v.environment,
    w.id as webhook_id, w.revision, w.url as webhook_url, w.secrets, w.format,
    d.address, replace(d.public_id::text, '-', '') as public_id, d.batch_key::text,
    d.batch_position, d.provider, d.provider_workspace, d.revises, shared.*
from (select *, row_number() over (partition by event_id, variant) = 1 as is_first from claimed) d
left join lateral (
    select c.id, c.obsolete from checked_deliveries c where c.id = d.id offset 0
) checked on true
left join lateral (select * from live_devices v where v.id = d.device_id offset 0) v on true
left join lateral (
    select * from live_webhooks w where w.number = d.webhook_number offset 0
) w on true
left join lateral (
    select c.type, c.category, c.title,
        case when d.device_id is not null then left(coalesce(c.plain_body, c.body), 4096)
            when d.medium = 'webhook' then '' else c.body end as body,
        case when d.medium = 'webhook' then convert_to(c.body, 'UTF8') else '' end as call_body,
        c.url, c.html, c.locale, c.extras, e.workspace, e.channel,
        (select w.fields[:4] from workspace_fields w where w.id = e.workspace) as brand,
        case when d.device_id is null then c.plain_body end as plain_body,
        starts_at(e.created_at, e.run_at) as enqueued_at,
        case when d.device_id is not null then (select data from push_data(e.payload)) end as data
    from contents c
    cross join lateral (select * from events e where e.id = c.event_id offset 0) e
    where d.is_first and c.event_id = d.event_id and c.variant = d.variant
    offset 0
) shared on true
order by d.due_at, d.id;

-- name: release
-- The claims of the daemon $1 on the platforms $3, but for the tokens $2. None was attempted.
update deliveries set status = 'pending', claim = null, attempts = attempts - 1
where status = 'sending' and claimed_by = $1 and claim <> all ($2::bigint[])
  and medium::text = any ($3::text[]);

-- name: renew
update deliveries set touched_at = now()
where id = any (array(
    select id from deliveries
    where id = any ($1::bigint[]) and claim = any ($2::bigint[])
    for update skip locked
));

-- name: obsolete
select d.id, case when checked.id is null then 'user_deleted' else checked.obsolete end
from deliveries d
left join lateral (
    select c.id, c.obsolete from checked_deliveries c where c.id = d.id offset 0
) checked on true
where d.id = any ($1::bigint[]) and d.claim = any ($2::bigint[]);

-- name: readdress
update deliveries d
set address = $3, address_hash = $4::uuid,
    once_key = case when d.once_key is not null
        then short_hash(once_scope(e.workspace, e.key_hash, e.id) || ' ' || $4::uuid) end
from events e
where d.id = $1 and d.claim = $2 and e.id = d.event_id;

-- name: record
-- `revision` is the device's registration, or the webhook's revision, that the send went to.
with recorded as (
    update deliveries d
    set status = o.status::delivery_state, claim = null, error = o.error,
        wait_reason = o.wait_reason::wait_reason,
        provider_id = coalesce(o.provider_id, d.provider_id),
        attempts = d.attempts - (not o.spends_attempt)::integer,
        unconfirmed = coalesce(o.unconfirmed, d.unconfirmed),
        receipt_due_at = now() + make_interval(secs => o.receipt_in),
        registration = case when o.receipt_in is not null then o.revision end,
        due_at = case when o.status = 'pending' then now() + make_interval(secs => o.wait)
            else d.due_at end,
        stale_at = coalesce(now() + make_interval(secs => o.wait + o.stale_after), d.stale_at),
        finished_at = case when o.status <> 'pending' then now() end
    from unnest(
        $1::bigint[], $2::bigint[], $3::text[], $4::boolean[], $5::float8[], $6::text[], $7::text[],
        $8::text[], $9::text[], $10::bigint[], $11::integer[], $12::float8[], $13::float8[],
        $14::text[]
    ) as o (
        id, claim, status, spends_attempt, wait, error, provider_id, logged_as, dead_because,
        revision, unconfirmed, receipt_in, stale_after, wait_reason
    )
    where d.id = o.id and d.claim = o.claim
    returning d.id, d.device_id, d.webhook_number, d.address_hash, o.error, o.provider_id,
        o.logged_as, o.dead_because, o.revision, d.provider_workspace
), logged as (
    insert into attempts (delivery_id, outcome, error, provider_id)
    select id, logged_as, error, provider_id from recorded where logged_as is not null
), devices_gone as (
    insert into dead_devices as x (device_id, registration, reason)
    select distinct on (device_id) device_id, revision, dead_because
    from recorded where dead_because is not null and device_id is not null
    order by device_id, revision desc
    on conflict (device_id) do update
    set registration = excluded.registration, reason = excluded.reason, at = excluded.at
    where x.registration < excluded.registration
), webhooks_gone as (
    insert into dead_webhooks as x (webhook_number, revision, reason)
    select distinct on (webhook_number) webhook_number, revision, dead_because
    from recorded where dead_because is not null and webhook_number is not null
    order by webhook_number, revision desc
    on conflict (webhook_number) do update
    set revision = excluded.revision, reason = excluded.reason, at = excluded.at
    where x.revision < excluded.revision
)
select suppress(address_hash, provider_workspace, dead_because) from recorded
where dead_because is not null and address_hash is not null;

-- name: held
with refused as (
    select distinct on (concurrency_key) medium, concurrency_key, event_id, error from refused_sends
    order by concurrency_key, touched_at desc
)
select r.medium::text, e.workspace, r.error, sum(waiting.count)::bigint,
    extract(epoch from now() - min(waiting.since))::float8
from refused r
cross join lateral (select workspace from live_events e where e.id = r.event_id offset 0) e
cross join lateral (
    select count(*), min(created_at) as since from (
        (
            select created_at from deliveries d
            where d.status = 'pending' and d.medium = r.medium
              and d.concurrency_key = r.concurrency_key limit $1
        )
        union all
        select created_at from deliveries d
        where d.status = 'sending' and d.concurrency_key = r.concurrency_key
    ) unsent
) waiting
group by 1, 2, 3
order by 4 desc, 2
limit $2;

-- name: lift_hold
update deliveries set error = null, wait_reason = null, due_at = least(due_at, now())
where id = any (array(
    select id from deliveries
    where finished_at is null and wait_reason = 'sender_refused' and concurrency_key = $1
      and status <> 'sending'
    for update skip locked
));
