-- What people did about what they were sent: replies, bounces, complaints and unsubscribes.

create table feedback_records (
    id bigint generated always as identity primary key,
    at timestamptz not null default clock_timestamp(),
    type text not null,
    -- Copied from the event, which may be pruned first.
    event_id bigint,
    kind text,
    dedup_key text,
    workspace text collate "C",
    user_id text collate "C",
    address text,
    address_hash uuid not null,
    data jsonb not null,
    once_key uuid,
    call_event_id bigint, -- The event that holds its webhooks' calls.
    exchanges integer not null default 0 -- For a reply: how many came in a quick row, ending with it.
);
-- Prevents a report or a reply that arrives twice from counting twice.
create unique index feedback_once on feedback_records (once_key) where once_key is not null;
create index feedback_by_age on feedback_records (at);
create index feedback_by_event on feedback_records (event_id);
create index feedback_by_address on feedback_records (address_hash, at);
create index feedback_by_user on feedback_records (user_id) where user_id is not null;
create index feedback_by_workspace on feedback_records (workspace, id) where workspace is not null;
