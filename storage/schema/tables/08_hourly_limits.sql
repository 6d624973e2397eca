-- The sends that passed the hourly limit in the last hour. `hourly_key` gives the key.
create table hourly_sends (
    key uuid,
    delivery_id bigint,
    claim bigint not null,
    at timestamptz not null,
    primary key (key, delivery_id)
);
create index hourly_sends_by_age on hourly_sends (at);
