-- Why a delivery waits gets a column. Earlier releases told it from `error`.

-- step: add_wait_reason
create type wait_reason as enum (
    'user_hold', 'hourly_limit', 'deferred', 'retry', 'sender_refused', 'internal_error'
);
alter table deliveries add column wait_reason wait_reason;

-- step: index_sends_put_off, outside a transaction
create index concurrently if not exists sends_put_off on tocsin.deliveries (id)
where finished_at is null and wait_reason is null
  and (error is not null or attempts = 0 and due_at > created_at);

-- step: fill_wait_reason, until no rows
-- One that quiet hours have held from the start has no error.
update deliveries
set wait_reason = case
    when error is null or error in ('quiet_hours', 'paused') then 'user_hold'
    when error in ('paced', 'being_rewritten') then 'deferred'
    when split_part(error, ': ', 1) = 'sender_refused' then 'sender_refused'
    else 'retry'
end::wait_reason
where id = any (array(
    select id from deliveries
    where finished_at is null and wait_reason is null
      and (error is not null or attempts = 0 and due_at > created_at)
    order by id limit 2000
));

-- step: drop_sends_put_off, outside a transaction
drop index concurrently if exists tocsin.sends_put_off;

-- step: index_held_deliveries, outside a transaction
create index concurrently if not exists deliveries_held
on tocsin.deliveries (wait_reason, concurrency_key)
where finished_at is null and wait_reason in ('hourly_limit', 'sender_refused', 'internal_error');

-- step: drop_old_is_retry, after the schema
drop function if exists is_retry(text);

-- step: drop_index_of_refused_senders, outside a transaction
drop index concurrently if exists tocsin.deliveries_of_refused_senders;
