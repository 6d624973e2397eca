-- Each batch returns a row's id, what it is, why it failed, and why it was left alone, if it was.
-- Unless it says otherwise, it takes $1 rows after the id $2. $3 is the greatest age, $4 the kind,
-- $5 a part of the reason, and $6 is false for a dry run.

-- name: retry_events
-- A cursor and its counts stay, so fan-out goes on from where it stopped. The catalog may have
-- been corrected since, so a domain event is labelled afresh.
with found as (
    select e.id, e.kind, e.error,
        case
            when not exists (select from live_events l where l.id = e.id offset 0) then 'retracted'
            when e.payload = '{}' then 'payload_erased'
        end as obstacle
    from events e
    where e.status = 'failed' and e.id > $2
      and (e.finished_at >= now() - $3::interval) is not false
      and (e.kind = $4) is not false and (e.id = $7::bigint) is not false
      and ($8::text is null or coalesce(e.workspace, e.payload ->> 'workspace') = $8)
      and ($5::text is null or strpos(lower(e.error), lower($5)) > 0)
    order by e.id limit $1
    for update of e
), queued as (
    update events e
    set status = 'pending', attempts = 0, error = null, finished_at = null,
        due_at = greatest(e.run_at, now()), has_blind_label = false,
        needs_label = e.kind not in
            ('channel_message', 'dm_message', 'thread_reply', 'reaction', 'message_edited')
    where $6 and e.id = any (array(select id from found where obstacle is null))
    returning e.needs_label
)
select id, kind, case when obstacle is distinct from 'retracted' then error end, obstacle,
    (select count(wake(topic)) from (
        select distinct case when needs_label then 'labels' else 'events' end as topic from queued
    ) topics)
from found order by id;

-- name: failed_deliveries
-- Listed once, since the index of failures is by time and a retry may soon be among them again.
select id from deliveries d
where status = 'failed' and finished_at >= coalesce(now() - $1::interval, '-infinity')
  and (medium = any ($2::text[]::medium[])) is not false
  and ($3::bigint is null or event_id = $3
      or exists (select from batch_members m where m.batch_id = d.batch_id and m.event_id = $3))
  and ($4::text is null or (select workspace from events e where e.id = d.event_id) = $4)
order by id;

-- name: retry_deliveries
-- $1 holds the batch's ids, $2 the kind, $3 a part of the reason, and $4 is false for a dry run.
-- An email whose batch is still kept may have been accepted: repeating that batch sends it once.
with found as (
    select d.id, d.medium, d.error, retry_obstacle(d.id) as obstacle
    from deliveries d
    where d.id = any ($1::bigint[]) and d.status = 'failed'
      and ($2::text is null or exists (
          select from events e where e.id = d.event_id and e.kind = $2 offset 0
      ))
      and ($3::text is null or strpos(lower(d.error), lower($3)) > 0)
    order by d.id
    for update of d
), queued as (
    update deliveries d
    set status = 'pending', attempts = 0, stalls = 0, unconfirmed = 0, error = null,
        finished_at = null, wait_reason = null, due_at = now(),
        -- An email that was reported to have failed goes as a new one, with reports of its own.
        public_id = case when d.medium = 'email' and exists (
            select from reported_attempts(d.id) a where a.error = d.error
        ) then gen_random_uuid() else d.public_id end,
        (batch_key, batch_position) = (
            select b.key, d.batch_position from email_batches b where b.key = d.batch_key for share
        )
    where $4 and d.id = any (array(select id from found where obstacle is null))
)
select id, medium::text, split_part(error, ': ', 1), obstacle from found;

-- name: revive_devices
-- The send that killed an address failed in the same transaction, which is how $4 finds its event.
with found as (
    select x.device_id, d.platform, x.reason
    from dead_devices x
    join devices d on d.id = x.device_id and d.registration = x.registration
    where x.device_id > $2 and (d.platform = any ($7::text[]::medium[])) is not false
      and (x.at >= now() - $3::interval) is not false
      and ($4::text is null or exists (
          select from deliveries f join events e on e.id = f.event_id
          where f.status = 'failed' and f.finished_at = x.at and f.device_id = x.device_id
            and e.kind = $4
          offset 0
      ))
      and ($5::text is null or strpos(lower(x.reason), lower($5)) > 0)
    order by x.device_id limit $1
    for update of x
), revived as (
    delete from dead_devices where $6 and device_id = any (array(select device_id from found))
)
select device_id, platform::text, reason, null from found order by device_id;

-- name: revive_webhooks
with found as (
    select x.webhook_number, x.reason
    from dead_webhooks x
    join webhooks w on w.number = x.webhook_number and w.revision = x.revision
    where x.webhook_number > $2
      and (x.at >= now() - $3::interval) is not false
      and ($4::text is null or exists (
          select from deliveries f join events e on e.id = f.event_id
          where f.status = 'failed' and f.finished_at = x.at and f.webhook_number = x.webhook_number
            and e.kind = $4
          offset 0
      ))
      and ($5::text is null or strpos(lower(x.reason), lower($5)) > 0)
    order by x.webhook_number limit $1
    for update of x
), revived as (
    delete from dead_webhooks
    where $6 and webhook_number = any (array(select webhook_number from found))
)
select webhook_number, 'webhook', reason, null from found order by webhook_number;

-- name: revive_addresses
-- $7 has the reasons that may be undone, which are those of the medium $8.
with found as (
    select s.address_hash, s.workspace_hash, s.reason
    from (
        select address_hash, null::uuid as workspace_hash, reason, at from suppressions
        union all
        select address_hash, workspace_hash, reason, at from workspace_suppressions
    ) s
    where s.address_hash > $2 and s.reason = any ($7::text[])
      and (s.at >= now() - $3::interval) is not false
      and ($4::text is null or exists (
          select from deliveries f join events e on e.id = f.event_id
          where f.status = 'failed' and f.address_hash = s.address_hash and e.kind = $4
          offset 0
      ))
      and ($5::text is null or strpos(lower(s.reason), lower($5)) > 0)
    order by s.address_hash fetch first $1 rows with ties
), revived as (
    delete from suppressions
    where $6 and reason = any ($7)
      and address_hash = any (array(select address_hash from found where workspace_hash is null))
), revived_in_workspaces as (
    delete from workspace_suppressions
    where $6 and reason = any ($7)
      and (address_hash, workspace_hash) in (select address_hash, workspace_hash from found)
)
select address_hash, $8::text, reason, null from found order by address_hash;
