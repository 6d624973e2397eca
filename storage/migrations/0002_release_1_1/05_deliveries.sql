-- Sends, and what providers and readers have said of each address.

-- step: add_platforms
alter type medium add value if not exists 'sms';
alter type medium add value if not exists 'expo';

-- step: add_delivery_columns
alter table deliveries
    -- The attempts that may have arrived although the provider never said so.
    add column copies integer not null default 0,
    -- For a push whose provider says only later what became of it: when to ask, and which
    -- registration of the device it went to.
    add column receipt_due_at timestamptz,
    add column registration bigint,
    -- Its text is composed from this batch's members at each attempt.
    add column batch_id bigint;

-- step: index_unfinished_deliveries, outside a transaction
create index concurrently if not exists deliveries_unfinished on tocsin.deliveries (event_id, id)
where finished_at is null;

-- step: index_deliveries_by_text, outside a transaction
-- A push is left out, since its text is its inbox row's.
create index concurrently if not exists deliveries_by_text
on tocsin.deliveries ((event_id + 0), (variant + 0)) where device_id is null;

-- step: index_provider_id, outside a transaction
-- For a provider's later word on a send. Devices and webhooks never get one.
create index concurrently if not exists deliveries_by_provider_id on tocsin.deliveries (provider_id)
where address is not null and provider_id is not null;

-- step: index_refused_senders, outside a transaction
create index concurrently if not exists deliveries_of_refused_senders on tocsin.deliveries (lane)
where finished_at is null and starts_with(error, 'sender_refused');

-- step: index_receipts, outside a transaction
create index concurrently if not exists deliveries_awaiting_receipts
on tocsin.deliveries (receipt_due_at) where receipt_due_at is not null;

-- step: index_delivery_batch, outside a transaction
create index concurrently if not exists deliveries_of_batch on tocsin.deliveries (batch_id)
where batch_id is not null;

-- step: index_failures_by_event, outside a transaction
create index concurrently if not exists deliveries_failed_by_event
on tocsin.deliveries (event_id, id) where status = 'failed';

-- step: add_heard_replies
-- The STOPs and STARTs that have been acted on, so that a repeat cannot undo a later one.
-- `restored` is the hash of the address that a START came from.
create table heard_replies (
    provider_id text collate "C" primary key,
    restored uuid,
    at timestamptz not null default now()
);
create index heard_replies_by_age on heard_replies (at);
create index heard_starts on heard_replies (restored) where restored is not null;

-- step: add_workspace_unsubscribes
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

-- step: count_unanswered_calls
-- Release 1.0 kept an email's batch only while its outcome was unknown, so it is repeated as it was.
update deliveries set copies = 1 where batch_key is not null and finished_at is null;
