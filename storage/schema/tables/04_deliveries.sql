-- Sends, their history, and what providers have said of each address.

create type delivery_state as enum ('pending', 'sending', 'sent', 'failed', 'cancelled');
-- Why an unfinished delivery was last put off. `user_hold` is quiet hours or a pause, and `deferred`
-- is a short wait with nothing wrong. Those from `retry` on follow a failure.
create type wait_reason as enum (
    'user_hold', 'hourly_limit', 'deferred', 'being_checked',
    'retry', 'rate_limited', 'sender_refused', 'internal_error'
);

create table deliveries (
    id bigint generated always as identity primary key,
    event_id bigint not null,
    variant bigint, -- Null when the text is composed from a batch at each attempt.
    medium medium not null,
    concurrency_key text collate "C" not null,
    priority smallint not null,
    user_id text collate "C",
    notification_id bigint,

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
    -- The attempts that may have arrived although the provider never said so.
    unconfirmed integer not null default 0,
    -- For a push whose provider says only later what became of it: when to ask, and which
    -- registration of the device it went to.
    receipt_due_at timestamptz,
    registration bigint,
    batch_id bigint, -- Its text is composed from this batch's members at each attempt.
    wait_reason wait_reason, -- Queries ask this, and leave `error` for people to read.
    claimed_by uuid, -- The daemon that made the last claim.
    is_expedited boolean not null default false, -- By an operator, so no hourly limit holds it.
    -- Stands for an `expires_at` that is null, and moves when it has to wait. Every push has one,
    -- so it is in no index.
    stale_at timestamptz,
    provider text, -- For a message to an address: the provider of its last attempt.
    provider_workspace text collate "C", -- Whose own account made that attempt, if anyone's did.
    revises bigint, -- It changes or deletes the message that this other delivery sent.
    counted_in bigint, -- The batch of the counted inbox row that its message shows.

    constraint finished_when_ended check ((finished_at is null) = (status <= 'sending'))
);
create index deliveries_ready on deliveries (medium, concurrency_key, priority, due_at, id)
    where status = 'pending';
-- For the scan of the queues. Pushes are left out, since it would slow a broadcast.
create index deliveries_due on deliveries (medium, due_at)
    where status = 'pending' and device_id is null;
create index deliveries_in_flight on deliveries (id) where status = 'sending';
create index deliveries_failed on deliveries (finished_at) where status = 'failed';
create index deliveries_expiring on deliveries (expires_at)
    where status = 'pending' and expires_at is not null;
create index deliveries_by_event on deliveries (event_id);
create index deliveries_by_user on deliveries (user_id) where user_id is not null;
create index deliveries_by_address on deliveries (address_hash) where address_hash is not null;
create index deliveries_by_once_key on deliveries (once_key) where once_key is not null;
create index deliveries_by_batch on deliveries (batch_key) where batch_key is not null;
create index deliveries_of_batch on deliveries (batch_id) where batch_id is not null;
create index deliveries_unfinished on deliveries (event_id, id) where finished_at is null;
create index deliveries_failed_by_event on deliveries (event_id, id) where status = 'failed';
-- A push is left out, since its text is its inbox row's.
create index deliveries_by_text on deliveries ((event_id + 0), (variant + 0))
    where device_id is null;
-- For a provider's later word on a send. Devices and webhooks never get one.
create index deliveries_by_provider_id on deliveries (provider_id)
    where address is not null and provider_id is not null;
create index deliveries_awaiting_receipts on deliveries (receipt_due_at)
    where receipt_due_at is not null;
create index deliveries_held on deliveries (wait_reason, concurrency_key)
    where finished_at is null and wait_reason in ('hourly_limit', 'sender_refused', 'internal_error');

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

-- In one workspace, a row here stands in place of the address's row in `unsubscribes`. Like those,
-- it has only hashes, and outlives the user and the workspace.
create table workspace_unsubscribes (
    address_hash uuid,
    workspace_hash uuid,
    category text,
    is_lifted boolean not null, -- They have left the category, but asked for it again here.
    at timestamptz not null default now(),
    primary key (address_hash, workspace_hash, category)
);

-- The STOPs and STARTs that have been acted on, so that a repeat cannot undo a later one.
-- `restored` is the hash of the address that a START came from.
create table heard_replies (
    provider_id text collate "C" primary key,
    restored uuid,
    at timestamptz not null default now()
);
create index heard_replies_by_age on heard_replies (at);
create index heard_starts on heard_replies (restored) where restored is not null;

-- The hash of each signature that does not cover its body, with that of the body it first came with.
create table webhook_nonces (
    signature bytea primary key,
    digest bytea not null,
    at timestamptz not null default now()
);
create index webhook_nonces_by_age on webhook_nonces (at);
