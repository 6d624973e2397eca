-- step: add_stale_at
alter table deliveries add column stale_at timestamptz;
