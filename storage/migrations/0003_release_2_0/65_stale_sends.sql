-- step: add_stale_at
alter table deliveries add column stale_at timestamptz;

-- step: index_sends_to_date, outside a transaction
create index concurrently if not exists sends_to_date on tocsin.deliveries (id)
where finished_at is null and expires_at is null and stale_at is null
  and medium not in ('email', 'webhook');

-- step: fill_stale_at, until no rows
-- Only the configuration knows `push.ttl`, so pushes get the usual day. A retry has moved `due_at`,
-- so it counts from its first attempt. A batch lasts while any member does.
update deliveries d
set stale_at = greatest(
    interval '24 hours' + coalesce((
        select min(at) from attempts a
        where a.delivery_id = d.id and d.error not in ('quiet_hours', 'paused')
    ), due_at),
    (select max(expires_at) from batch_members m where m.batch_id = d.batch_id)
)
where id = any (array(
    select id from deliveries
    where finished_at is null and expires_at is null and stale_at is null
      and medium not in ('email', 'webhook')
    order by id limit 2000
));

-- step: drop_sends_to_date, outside a transaction
drop index concurrently if exists tocsin.sends_to_date;
