-- One index finds the sends that the verdict names.

-- step: index_held_deliveries, outside a transaction
create index concurrently if not exists deliveries_held
on tocsin.deliveries (split_part(error, ': ', 1), concurrency_key)
where finished_at is null
  and split_part(error, ': ', 1) in ('sender_refused', 'internal_error', 'hourly_limit');

-- step: drop_index_of_refused_senders, outside a transaction
drop index concurrently if exists tocsin.deliveries_of_refused_senders;
