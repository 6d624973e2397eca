-- Private views behind `explain` and the console.

-- Each email after which its reader unsubscribed: the last that they were sent of that category.
create view unsubscribed_deliveries as
with mail as not materialized (
    select d.id, d.event_id, d.address_hash, d.finished_at, coalesce(
        (select 'digest' from batches b where b.id = d.batch_id and purpose in ('digest', 'unread')),
        (select category from contents c where c.event_id = d.event_id and c.variant = d.variant),
        (select category from events e where e.id = d.event_id),
        ''
    ) as category
    from deliveries d where d.status = 'sent' and d.address_hash is not null
)
select m.id, m.event_id from mail m
where exists (
    select from (
        select address_hash, category, at from unsubscribes
        union all
        select address_hash, category, at from workspace_unsubscribes where not is_lifted
    ) u
    where u.address_hash = m.address_hash and u.at >= m.finished_at and u.category = m.category
      and not exists (
          select from mail later
          where later.address_hash = m.address_hash and later.category = u.category
            and (later.finished_at, later.id) > (m.finished_at, m.id) and later.finished_at <= u.at
          offset 0
      )
    offset 0
);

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
where finished_at is null and split_part(error, ': ', 1) = 'sender_refused'
  and touched_at > now() - interval '10 minutes';
