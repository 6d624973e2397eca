-- Sends, their history, and what providers have said of each address.

create type delivery_state as enum ('pending', 'sending', 'sent', 'failed', 'cancelled');

create table deliveries (
    id bigint generated always as identity primary key,
    event_id bigint not null,
    variant bigint, -- Null when the text is composed from `covers` at each attempt.
    medium medium not null,
    lane text collate "C" not null,
    priority smallint not null,
    user_id text collate "C",
    notification_id bigint,
    covers bigint[], -- The inbox rows that a summary push or a digest stands for.

    device_id bigint,
    webhook_number bigint,
    address text,
    address_hash uuid,
    once_key uuid, -- A hash of the event's key with the address or the webhook.
    public_id uuid, -- Lets the receiver merge repeats: the Message-ID or webhook-id.
    batch_key uuid,
    batch_position integer,

    status delivery_state not null default 'pending',
    created_at timestamptz not null default now(),
    due_at timestamptz not null default now(),
    expires_at timestamptz,
    attempts integer not null default 0,
    stalls integer not null default 0, -- Claims that went stale.
    claim bigint,
    touched_at timestamptz,
    finished_at timestamptz,
    error text,
    provider_id text,

    constraint finished_when_ended check ((finished_at is null) = (status <= 'sending'))
);
create index deliveries_ready on deliveries (medium, lane, priority, due_at, id)
    where status = 'pending';
create index deliveries_in_flight on deliveries (id) where status = 'sending';
create index deliveries_failed on deliveries (finished_at) where status = 'failed';
create index deliveries_expiring on deliveries (expires_at)
    where status = 'pending' and expires_at is not null;
create index deliveries_by_event on deliveries (event_id);
create index deliveries_by_user on deliveries (user_id) where user_id is not null;
create index deliveries_by_address on deliveries (address_hash) where address_hash is not null;
create index deliveries_by_once_key on deliveries (once_key) where once_key is not null;
create index deliveries_by_batch on deliveries (batch_key) where batch_key is not null;

create table attempts (
    delivery_id bigint not null,
    at timestamptz not null default clock_timestamp(),
    outcome text not null,
    error text,
    provider_id text
);
create index attempts_by_delivery on attempts (delivery_id);

-- The exact bytes of a request, kept until its outcome is known so that a repeat sends once.
create table email_batches (
    key uuid primary key,
    body bytea not null,
    shortenings jsonb not null default '[]' -- The positions in each call that left some out.
);

-- Apart from `devices` and `webhooks`, so that the daemon never locks the application's rows.
create table dead_devices (
    device_id bigint primary key,
    registration bigint not null,
    reason text not null,
    at timestamptz not null default now()
);

create table dead_webhooks (
    webhook_number bigint primary key,
    revision bigint not null,
    reason text not null,
    at timestamptz not null default now()
);

-- By hash alone, so that these can outlive the user without keeping their address.
create table suppressions (
    address_hash uuid primary key,
    reason text not null,
    at timestamptz not null default now()
);

create table unsubscribes (
    address_hash uuid,
    category text,
    at timestamptz not null default now(),
    primary key (address_hash, category)
);

-- One row. The key signs unsubscribe links, so every daemon must have the same one.
create table installation (
    signing_key bytea not null
);
insert into installation
values (sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())
    || uuid_send(gen_random_uuid())));
