-- New types, sequences and tables. `schema/tables/` says what each is for.

-- step: add_tables
create type wait_reason as enum (
    'user_hold', 'hourly_limit', 'deferred', 'being_checked',
    'retry', 'rate_limited', 'sender_refused', 'internal_error'
);

create sequence events_backoff_at;
create sequence labels_backoff_at;
create sequence tombstones_backoff_at;
create sequence inbox_backoff_at;

create table token_revocations (
    user_hash uuid not null,
    revoked_at timestamptz not null default clock_timestamp(),
    xid xid8 not null default pg_current_xact_id()
);
create index token_revocations_by_user on token_revocations (user_hash, revoked_at);
create index token_revocations_by_xid on token_revocations (xid);

create table hourly_sends (
    key uuid,
    delivery_id bigint,
    claim bigint not null,
    at timestamptz not null,
    primary key (key, delivery_id)
);
create index hourly_sends_by_age on hourly_sends (at);

create table ambiguous_erasures (
    before_event bigint primary key,
    event_ids bigint[] not null,
    at timestamptz not null default now()
);
create table used_names (name_hash uuid not null);
create index used_names_by_hash on used_names (name_hash);

create table departures (
    before_event bigint primary key,
    user_id text collate "C" not null,
    workspace text collate "C" not null,
    channel text collate "C",
    left_at timestamptz not null default clock_timestamp()
);
create index departures_by_user on departures (user_id, before_event);
create index departures_by_place on departures (workspace, channel, before_event);

create table invitations (
    uid_hash uuid,
    event_id bigint,
    sequence integer,
    revised_at timestamptz not null,
    expires_at timestamptz not null,
    primary key (uid_hash, event_id)
);
create index invitations_expiring on invitations (expires_at);

create table replacements (
    event_id bigint primary key,
    key_hash uuid not null,
    workspace text collate "C" not null,
    fingerprint bytea not null,
    is_carried_out boolean not null default false
);
create index replacements_by_key on replacements (key_hash, workspace, event_id);
create index replacements_to_carry_out on replacements (event_id) where not is_carried_out;

create table stored_catalog (
    kinds jsonb
);
insert into stored_catalog default values;

create table feedback_records (
    id bigint generated always as identity primary key,
    at timestamptz not null default clock_timestamp(),
    type text not null,
    event_id bigint,
    kind text,
    dedup_key text,
    workspace text collate "C",
    user_id text collate "C",
    address text,
    address_hash uuid not null,
    data jsonb not null,
    once_key uuid,
    call_event_id bigint,
    exchanges integer not null default 0
);
create unique index feedback_once on feedback_records (once_key) where once_key is not null;
create index feedback_by_age on feedback_records (at);
create index feedback_by_event on feedback_records (event_id);
create index feedback_by_address on feedback_records (address_hash, at);
create index feedback_by_user on feedback_records (user_id) where user_id is not null;
create index feedback_by_workspace on feedback_records (workspace, id) where workspace is not null;

create table media (
    name text collate "C" primary key,
    address_rewrites text[] not null default '{}',
    address_pattern text,
    address_in_words text,
    revises_messages boolean not null default false
);
insert into media (name) values ('push'), ('email'), ('sms');

create table contact_links (
    user_id text collate "C",
    medium text collate "C",
    workspace text collate "C",
    token_hash uuid not null unique,
    created_at timestamptz not null default clock_timestamp(),
    primary key (user_id, medium)
);

create table webhook_nonces (
    signature bytea primary key,
    digest bytea not null,
    at timestamptz not null default now()
);
create index webhook_nonces_by_age on webhook_nonces (at);

create table wording_records (
    workspace text collate "C",
    kind text collate "C",
    wording jsonb,
    primary key (workspace, kind)
);

create table providers (
    name text collate "C" primary key,
    key_types jsonb not null,
    section_types jsonb not null,
    main_keys text[] not null,
    credentials text[] not null
);

create table account_records (
    workspace text collate "C",
    provider text collate "C",
    fields jsonb not null,
    revision uuid not null default gen_random_uuid(),
    primary key (workspace, provider)
);

create table account_states (
    revision uuid primary key,
    state text not null,
    reason text,
    checked_at timestamptz not null default now()
);

create table workspace_suppressions (
    address_hash uuid,
    workspace_hash uuid,
    reason text not null,
    at timestamptz not null default now(),
    primary key (address_hash, workspace_hash)
);

-- step: add_progress
-- One row, which says how far each pass over a large table has got. The last step drops it.
create table progress (
    last_old_event bigint,
    event_id bigint default 0,
    delivery_id bigint default 0,
    change_id bigint default 0,
    inbox_event_id bigint default 0,
    inbox_user_id text collate "C" default '',
    message_id text collate "C" default '',
    user_id text collate "C" default '',
    member_id text collate "C" default ''
);
insert into progress default values;
