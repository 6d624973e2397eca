-- step: add_deliveries_revises
alter table deliveries add column revises bigint, add column counted_in bigint;
