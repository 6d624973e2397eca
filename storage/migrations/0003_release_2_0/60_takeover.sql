-- step: add_events_claimed_by
alter table events add column claimed_by uuid;

-- step: add_deliveries_claimed_by
alter table deliveries add column claimed_by uuid,
    add column is_expedited boolean not null default false;

-- step: add_daemons_sessions
alter table daemons add column backend_pid integer, add column reconnected_at timestamptz;
