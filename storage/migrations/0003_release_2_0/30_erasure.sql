-- Sensitive inbox rows that expire, events that only a snooze keeps, and the time of a deletion.

-- step: add_event_expiry_columns
alter table events add column rows_expire_at timestamptz, add column pruned_at timestamptz;

-- step: index_expiring_rows, outside a transaction
create index concurrently if not exists events_with_expiring_rows on tocsin.events (rows_expire_at)
where rows_expire_at is not null;

-- step: fill_rows_expire_at, until no rows
-- Only the catalog knows a kind's `expires_after`, so these rows get the usual day.
update events
set dedup_key = null, rows_expire_at = case
    when inserted > 0 then greatest(created_at, run_at) + interval '24 hours' end
where id = any (array(
    select id from events
    where holds_secret and (dedup_key is not null or inserted > 0 and rows_expire_at is null)
    limit 500
));

-- step: start_forgetting_keys
create table forgotten_keys as select 0::bigint as id;

-- step: forget_erased_keys, until no rows
-- An event whose secret has been erased is no longer marked. It shows by its texts, which are blank
-- where it has inbox rows, and gone where it only has sends.
with next as (
    select id from events where id > (table forgotten_keys) order by id limit 2000
), forgotten as (
    update events e set dedup_key = null
    where id = any (array(table next)) and dedup_key is not null and status = 'done'
      and payload = '{}' and message_id is null
      and not exists (
          select from contents c where c.event_id = e.id and (title <> '' or body <> '') offset 0
      )
      and (inserted > 0 or exists (select from deliveries d where d.event_id = e.id offset 0))
)
update forgotten_keys set id = (select max(id) from next) where exists (table next);

-- step: finish_forgetting_keys
drop table forgotten_keys;

-- step: add_tombstone_time
alter table tombstones add column created_at timestamptz not null default statement_timestamp();

-- step: add_erased_at
alter table erased_addresses add column erased_at timestamptz not null default now();

-- step: drop_expiring_members_index, outside a transaction
drop index concurrently if exists tocsin.batch_members_expiring;

-- step: drop_swept_at, after the schema
alter table tombstones drop column swept_at;
