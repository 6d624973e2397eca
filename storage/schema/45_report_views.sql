-- Private views behind `explain` and the console.

-- Each unsubscribe, with the last email of its category that the reader had been sent by then.
create view unsubscribed_deliveries as
select mail.id, mail.event_id, mail.batch_id, u.address_hash, u.at
from (
    select address_hash, null::uuid as workspace_hash, category, at from unsubscribes
    union all
    select address_hash, workspace_hash, category, at from workspace_unsubscribes where not is_lifted
) u
cross join lateral (
    select d.id, d.event_id, d.batch_id from deliveries d
    cross join lateral (select category, workspace from events where id = d.event_id offset 0) e
    where d.address_hash = u.address_hash and d.status = 'sent' and d.finished_at <= u.at
      and (u.workspace_hash is null or u.workspace_hash = short_hash(e.workspace))
      and u.category = coalesce(
          (select 'digest' from batches where id = d.batch_id and purpose in ('digest', 'unread')),
          (select category from contents c where c.event_id = d.event_id and c.variant = d.variant),
          e.category, ''
      )
    order by d.finished_at + interval '0' desc, d.id desc limit 1
) mail;

-- The kinds of the events in a send. A digest has several.
create or replace function kinds_of(event_id bigint, batch_id bigint) returns setof text
language sql stable as $$
    select kind from events where id = $1
    union
    select (select kind from events where id = m.event_id) from batch_members m where m.batch_id = $2
$$;

-- Why a digest that is waiting will not be sent, as things stand.
create or replace function digest_obstacle(batch_id bigint) returns text
language sql stable as $$
    select case
        when exists (select from suppressed_in(hash, short_hash(b.workspace))) then 'suppressed'
        when 'digest' in (select category from unsubscribed_from(hash, short_hash(b.workspace)))
            then 'unsubscribed'
    end
    from batches b, user_records u, address_hash(u.email) hash
    where b.id = $1 and b.purpose in ('digest', 'unread') and u.id = b.recipient
$$;

-- Why `retry` would pass over a failed send. No report advises it for one that it would.
create or replace function retry_obstacle(delivery_id bigint) returns text
language sql stable as $$
    select case
            when checked.id is null then 'user_deleted'
            when checked.obsolete is not null then checked.obsolete
            when d.batch_id is null and not exists (
                select from contents c
                where c.event_id = d.event_id and c.variant = d.variant
                  and (c.title <> '' or c.body <> '') -- Release 1.1 left a sensitive one blank.
                offset 0
            ) then 'erased'
            when d.device_id is not null
                and not exists (select from live_devices v where v.id = d.device_id offset 0)
                then 'device_inactive'
            when d.webhook_number is not null
                and not exists (
                    select from live_webhooks w where w.number = d.webhook_number offset 0
                )
                then 'webhook_disabled'
            when exists (
                select from events e,
                    suppressed_in(d.address_hash, short_hash(e.workspace), d.medium::text)
                where e.id = d.event_id offset 0
            ) then 'suppressed'
        end
    from deliveries d
    left join lateral (
        select c.id, c.obsolete from checked_deliveries c where c.id = d.id offset 0
    ) checked on true
    where d.id = $1
$$;

-- Archiving and snoozing mark a row read, though nobody has read it.
create or replace function reading_state(
    read_at timestamptz, archived_at timestamptz, snoozed_until timestamptz
) returns text
language sql immutable
return case when read_at is null then 'unread' when snoozed_until is not null then 'snoozed'
    when read_at = archived_at then 'archived' else 'read' end;

-- Failed sends, but for those that found a dead device, which is routine. A device's death stays on
-- record after it registers again, so an older one than the send does not count.
create view given_up_deliveries as
select id, finished_at from deliveries d
where status = 'failed' and not exists (
    select from dead_devices x where x.device_id = d.device_id and x.at >= d.created_at offset 0
);

-- Sends whose own sender is refused, and which hold their concurrency key. A held concurrency key
-- is probed every minute, so an older refusal was mended while no daemon remembered it.
create view refused_sends as
select id, medium, concurrency_key, event_id, error, touched_at from deliveries
where finished_at is null and wait_reason = 'sender_refused'
  and touched_at > now() - interval '10 minutes';
