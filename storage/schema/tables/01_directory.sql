-- Who exists and how to reach them. The application writes these tables and the daemon reads them.
--
-- The schema has no foreign keys: one from the daemon's rows to these would lock them against the
-- application. Ids use the "C" collation so that keyset cursors are quick and never change order.

create type member_level as enum ('all', 'mentions', 'none');
create type medium as enum ('web', 'android', 'ios', 'email', 'webhook', 'sms', 'expo');

-- Numbers each registration of a device and each revision of a webhook, so that a provider's
-- verdict on an earlier one cannot switch off a later one.
create sequence revisions;

create table user_records (
    id text collate "C" primary key,
    name text,
    handle text,
    email text,
    locale text,
    timezone text,
    is_bot boolean not null default false,
    preferences jsonb,
    past_addresses uuid[], -- By hash, so that `delete_user` finds what was sent to them.
    avatar_url text,
    phone text, -- As it was typed.
    phone_key text collate "C", -- What the function of this name makes of it.
    is_active boolean not null default true,
    -- Addresses by the medium's name. Fan-out reads this row anyway, so they cost it no look-up.
    contacts jsonb,
    attributes jsonb
);
create index users_by_contact on user_records using gin (contacts) where contacts is not null;
create index users_by_handle on user_records (lower(handle)) where handle is not null;
create index inactive_users on user_records (id) where not is_active;
create index users_by_phone on user_records (phone_key) where phone_key is not null;
create index users_by_email on user_records (lower(btrim(email, E' \t\r\n')))
    where email is not null;

-- What overrides a user's own row inside one workspace.
create table profiles (
    user_id text collate "C",
    workspace text collate "C",
    name text,
    handle text,
    preferences jsonb,
    timezone text,
    -- True once the application has named them there, and false after `remove_from_workspace`.
    is_member boolean,
    contacts jsonb,
    primary key (user_id, workspace)
);
create index profiles_by_contact on profiles using gin (contacts) where contacts is not null;
create index profiles_in_workspace on profiles (workspace, user_id);
-- The handle comes first, so that this serves a mention in one workspace and a search of them all.
create index profiles_by_any_handle on profiles (lower(handle), workspace) where handle is not null;

-- A workspace needs no row to be used.
create table workspace_settings (
    id text collate "C" primary key,
    defaults jsonb,
    name text,
    logo_url text,
    color text,
    app_url text,
    email_from text,
    reply_to text,
    -- An unsubscribe link names its workspace by this, which is short and tells the reader nothing.
    id_hash uuid,
    -- For people who have none, and for posts.
    locale text,
    timezone text,
    providers text[] -- Of its rows in `account_records`, so that fan-out need not read those.
);
create index workspace_settings_by_hash on workspace_settings (id_hash);

-- A workspace's own words for a kind, by envelope and key.
create table wording_records (
    workspace text collate "C",
    kind text collate "C",
    wording jsonb,
    primary key (workspace, kind)
);

-- Memberships and webhooks refer to a channel by `id`, so adopting it changes none of them.
create table channel_records (
    id text collate "C" primary key,
    name text,
    workspace text collate "C",
    is_dm boolean not null default false,
    -- The application's id for it, if that is not `id`, which another workspace may have taken.
    external_id text collate "C"
);
-- Prevents a workspace from having two channels of one name.
create unique index one_channel_per_name
    on channel_records (coalesce(external_id, id), coalesce(workspace, ''));
create index channels_by_workspace on channel_records (workspace) where workspace is not null;

create table memberships (
    channel text collate "C",
    user_id text collate "C",
    level member_level not null default 'all',
    is_muted boolean not null default false,
    muted_until timestamptz,
    joined_at timestamptz not null default now(),
    primary key (channel, user_id)
);
create index memberships_by_user on memberships (user_id);

create table group_members (
    group_id text collate "C",
    user_id text collate "C",
    -- It is '' in a shared group.
    workspace text collate "C" not null default '',
    primary key (group_id, workspace, user_id)
);
create index group_members_by_user on group_members (user_id);
create index group_members_by_workspace on group_members (workspace) where workspace <> '';

-- The groups and deleted channels that each workspace has had, so that it never falls back on a
-- shared one of the same name. It has no unique key, which would make one call wait for another.
create table used_names (name_hash uuid not null);
create index used_names_by_hash on used_names (name_hash);

-- Someone has left a channel or, if that is null, a workspace. Nothing more of the events before
-- `before_event` reaches them. The workspace is '' for a shared channel.
create table departures (
    before_event bigint primary key,
    user_id text collate "C" not null,
    workspace text collate "C" not null,
    channel text collate "C",
    left_at timestamptz not null default clock_timestamp()
);
create index departures_by_user on departures (user_id, before_event);
create index departures_by_place on departures (workspace, channel, before_event);

create table devices (
    id bigint generated by default as identity primary key,
    user_id text collate "C" not null,
    platform medium not null,
    address text not null,
    address_hash uuid not null constraint address_has_one_owner unique,
    concurrency_key text collate "C" not null,
    p256dh bytea,
    auth bytea,
    environment text,
    installation_id text,
    user_agent text,
    registration bigint not null default nextval('revisions'),
    registered_at timestamptz not null default clock_timestamp(),
    -- Null for a device that gets every push. A token for one workspace adds that workspace.
    workspaces text[] collate "C"
);
create index devices_by_user on devices (user_id);
create index devices_by_workspace on devices using gin (workspaces) where workspaces is not null;

create table webhooks (
    id text collate "C" primary key,
    -- Calls are queued for this number, so none outlives a deletion of the id.
    number bigint generated always as identity unique,
    revision bigint not null default nextval('revisions'),
    channel text collate "C",
    url text not null,
    secrets text[] not null,
    kinds text[],
    format text not null default 'standard',
    workspace text collate "C"
);
create index webhooks_by_channel on webhooks (channel);
-- Each tenant may have a webhook, and an event must not read them all.
create index webhooks_by_workspace on webhooks (workspace, channel);

-- Who is looking at the application, until when. Rows are only ever added by `mark_active`, so
-- that two of the application's transactions never wait for each other.
create table presence (
    user_id text collate "C" not null,
    daemon uuid, -- The one that has their stream, and keeps the row fresh.
    until timestamptz not null
);
create index presence_by_user on presence (user_id, until);
