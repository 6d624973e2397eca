-- name: rescue_events
-- Takes the claims of the dead daemons $4, and those not renewed for $1 seconds, unless that is
-- null. $2 is the most attempts. A daemon that is away ($5) or has just returned ($6) could not
-- renew its claims, so they are left until it is found dead, or has had time to.
update events
set status = case when attempts >= $2 then 'failed' else 'pending' end::event_state,
    finished_at = case when attempts >= $2 then now() end,
    claim = null, error = format('its claim went stale on attempt %s', attempts),
    -- Spread out, so that an event which kills the daemon does not take the same others each time.
    due_at = now() + (attempts - 1) * random() * make_interval(secs => coalesce($1::float8, 1))
where id = any (array(
    select id from events
    where status = 'processing' and (claimed_by = any ($4::uuid[])
        or touched_at < now() - make_interval(secs => $1) and not exists (
            select from daemons o where o.id = claimed_by
              and (o.heard_at < now() - $5::interval or o.returned_at > now() - $6::interval)
        ))
    limit $3 for update skip locked
))
returning status = 'failed';

-- name: rescue_deliveries
-- With the same parameters.
with rescued as (
    update deliveries
    set status = case when stalls + 1 >= $2 then 'failed' else 'pending' end::delivery_state,
        finished_at = case when stalls + 1 >= $2 then now() end,
        claim = null, stalls = stalls + 1, due_at = now(), wait_reason = 'retry',
        error = 'its claim went stale: the outcome is unknown'
    where id = any (array(
        select id from deliveries
        where status = 'sending' and (claimed_by = any ($4::uuid[])
            or touched_at < now() - make_interval(secs => $1) and not exists (
                select from daemons o where o.id = claimed_by
                  and (o.heard_at < now() - $5::interval or o.returned_at > now() - $6::interval)
            ))
        limit $3 for update skip locked
    ))
    returning id, status, error
), logged as (
    insert into attempts (delivery_id, outcome, error) select id, 'lost', error from rescued
)
select status = 'failed' from rescued;

-- name: expire_stale
-- Like the job `expiry`, for `stale_at`, which is in no index. It looks at the front of each of the
-- queues $2 to $4, where the oldest sends are.
update deliveries set status = 'cancelled', finished_at = now(), error = 'expired'
where id = any (array(
    select id from deliveries
    where id = any (array(
        select front.id
        from unnest($2::text[]::medium[], $3::text[], $4::smallint[]) as q (medium,
            concurrency_key, priority)
        cross join lateral (
            select id, expires_at, stale_at from deliveries d
            where d.status = 'pending' and d.medium = q.medium
              and d.concurrency_key = q.concurrency_key
              and d.priority = q.priority and d.due_at <= now()
            order by d.due_at, d.id limit $1
        ) front
        where front.expires_at is null and front.stale_at <= now()
        limit $1
    )) and (status = 'pending' and stale_at <= now()) is true
    for update skip locked
))
returning id;

-- name: old_rows
-- Deletes up to $1 of a table's rows whose time is more than $2 seconds ago.
delete from {table} where ctid = any (array(
    select ctid from {table} where {time} < now() - make_interval(secs => $2)
    order by {time} limit $1 for update skip locked
))
returning 1;

-- name: prunable
select e.id from events e
where e.finished_at < now() - make_interval(secs => $1) and not e.needs_purge
  and not exists (
      select from deliveries d where d.event_id = e.id and d.finished_at is null offset 0
  )
  and not exists (select from unsent_members m where m.event_id = e.id offset 0)
  -- An event that it replaced may have committed too late for the purger, and still be scheduled.
  and not exists (
      select from replacements r cross join events_with_key(r.workspace, r.key_hash) o
      where r.event_id = e.id and o.id < e.id and o.status = 'pending' offset 0
  )
  -- A later event's row may quote it, and could not be reworded if it were erased after this.
  and not exists (
      select from counted_events r
      where r.event_id = e.id and r.row_event_id <> e.id and e.id = any (r.newest) and exists (
          select from notifications n
          where n.event_id = r.row_event_id and n.user_id = r.user_id
            and (coalesce(n.snoozed_until, n.returned_at) > now() - make_interval(secs => $1))
                is not true
          offset 0
      )
      offset 0
  )
  -- What snoozes have kept is pruned again when the last of them lets go, and daily until then.
  and case when e.pruned_at > now() - interval '1 day' then not exists (
      select from snoozed_events s
      where s.event_id = e.id and s.returns_at > now() - make_interval(secs => $1) offset 0
  ) else true end
order by e.finished_at
limit $2;

-- name: prune_rows
-- Deletes up to $2 rows of each kind, and says whether there may be more. A row that was snoozed
-- is as old as its return, and stays until that is $3 seconds ago. An event keeps its place in a
-- batch while a row that quotes it stands, even one that changed after the event was chosen.
with inbox_rows as (
    delete from notifications
    where ctid = any (array(
        select ctid from notifications
        where event_id = any ($1::bigint[])
          and (coalesce(snoozed_until, returned_at) > now() - make_interval(secs => $3)) is not true
        limit $2 for update skip locked
    ))
    returning id
), skip_rows as (
    delete from skipped
    where ctid = any (array(select ctid from skipped where event_id = any ($1) limit $2))
    returning 1
), former_rows as (
    delete from former_recipients
    where ctid = any (array(select ctid from former_recipients where event_id = any ($1) limit $2))
    returning 1
), delivery_rows as (
    delete from deliveries
    where id = any (array(
        select id from deliveries where event_id = any ($1) and finished_at is not null
        limit $2 for update skip locked
    ))
    returning id, case when status = 'failed' then device_id end as device_id
), attempt_rows as (
    delete from attempts where delivery_id = any (array(select id from delivery_rows))
), verdicts as (
    delete from dead_devices x
    where device_id = any (array(select device_id from delivery_rows where device_id is not null))
      and not exists (select from devices d where d.id = x.device_id offset 0)
), member_rows as (
    delete from batch_members
    where ctid = any (array(
        select ctid from batch_members m
        where event_id = any ($1) and (select count(*) from inbox_rows) < $2
          and not (medium = 'in_app' and exists (
              select from batches b
              cross join lateral (
                  select id from notifications n
                  where n.event_id = b.newest[cardinality(b.newest)] and n.user_id = m.recipient
                  offset 0
              ) n
              where b.id = m.batch_id and m.event_id = any (b.newest)
                and n.id not in (select id from inbox_rows)
              offset 0
          ))
        limit $2
    ))
    returning batch_id
), batch_rows as (
    -- Each goes with its last member.
    delete from batches b
    using (select batch_id, count(*) from member_rows group by batch_id) pruned
    where b.id = pruned.batch_id and b.due_at is null and not exists (
        select from batch_members m where m.batch_id = b.id offset pruned.count
    )
)
select greatest(
    (select count(*) from inbox_rows), (select count(*) from skip_rows),
    (select count(*) from delivery_rows), (select count(*) from member_rows),
    (select count(*) from former_rows)
) = $2;

-- name: prune_events
-- Follows `prune_rows`. An event that still has rows keeps only what those show.
with pruned as (
    delete from events e
    where e.id = any ($1::bigint[]) and e.finished_at is not null
      and not exists (select from notifications n where n.event_id = e.id offset 0)
      and not exists (select from deliveries d where d.event_id = e.id offset 0)
      and not exists (select from batch_members m where m.event_id = e.id offset 0)
    returning e.id, e.kind, e.status, e.message_id, e.parent_id, e.channel, e.sender,
        coalesce(e.workspace, '') as workspace
), kept as (
    update events e
    set pruned_at = now(), dedup_key = null, payload = case
        when e.status = 'done' and e.payload ? 'data'
        then jsonb_build_object('data', e.payload -> 'data') else '{}' end
    where e.id = any ($1) and e.finished_at is not null and e.id not in (select id from pruned)
      and not exists (select from deliveries d where d.event_id = e.id offset 0)
    returning e.id
), ended as (
    select id from pruned union all select id from kept
), texts as (
    delete from contents c
    where c.event_id = any (array(table ended))
      and not exists (select from rows_with_text(c.event_id, c.variant) offset 0)
      and not exists (select from members_with_text(c.event_id, c.variant) offset 0)
), payloads as (
    delete from batch_payloads p
    where p.event_id = any (array(table ended))
      and not exists (select from batch_members m where m.event_id = p.event_id offset 0)
), replaced as (
    delete from replacements where event_id = any (array(select id from pruned))
), remembered as (
    insert into past_messages (message_id, workspace, parent_id, channel, sender)
    select distinct on (message_id, workspace) message_id, workspace, parent_id, channel, sender
    from pruned
    where message_id is not null and channel is not null
      and kind <> 'reaction' and kind <> 'message_edited' and status <> 'failed'
    order by message_id, workspace, status = 'done' desc, id desc
    on conflict (message_id, workspace) do update
    set parent_id = excluded.parent_id, channel = excluded.channel, sender = excluded.sender
)
select count(*) from ended;

-- name: backlog
-- Work that is due, and how long its oldest has waited. Retries and scheduled work are `later`.
-- It reads up to $1 waiting rows of each sort.
select queue, count(*) filter (where is_due), count(*) filter (where not is_due),
    extract(epoch from now() - min(since) filter (where is_due))::float8,
    count(*) filter (where is_retry), count(*) filter (where not is_due and not is_retry),
    extract(epoch from now() - min(since) filter (where is_retry))::float8,
    max(left(error, 300) collate "C") filter (where is_retry)
from (
    select 'events' as queue, status = 'processing' or due_at <= now() as is_due,
        starts_at(created_at, run_at) as since, error is not null as is_retry, error
    from (
        (select * from events where status = 'pending' and not needs_label limit $1)
        union all (select * from events where status = 'pending' and needs_label limit $1)
        union all select * from events where status = 'processing'
    ) e
    union all
    select medium::text, status = 'sending' or due_at <= now(),
        case when wait_reason >= 'deferred' then created_at else due_at end, is_retry(wait_reason),
        case when webhook_number is null then error else concurrency_key || ': ' || error end
    from (
        select d.* from unnest(enum_range(null::medium)) platform cross join lateral (
            select * from deliveries where status = 'pending' and medium = platform limit $1
        ) d
        union all select * from deliveries where status = 'sending'
    ) d
) unfinished
group by queue;
