-- The hourly limit, which starts to count at the upgrade.

-- step: add_hourly_sends
create table hourly_sends (
    key uuid,
    delivery_id bigint,
    claim bigint not null,
    at timestamptz not null,
    primary key (key, delivery_id)
);
create index hourly_sends_by_age on hourly_sends (at);
