-- Who exists, how to reach them, and what they and their workspaces have chosen.

-- step: add_user_columns
alter table users
    add column past_addresses uuid[], -- By hash, so that `delete_user` finds what was sent to them.
    add column avatar_url text,
    add column phone text, -- As it was typed.
    add column phone_key text collate "C"; -- What the function of this name makes of it.

-- step: index_phone, outside a transaction
create index concurrently if not exists users_by_phone on tocsin.users (phone_key)
where phone_key is not null;

-- step: index_users_by_email, outside a transaction
create index concurrently if not exists users_by_email
on tocsin.users (lower(btrim(email, E' \t\r\n'))) where email is not null;

-- step: add_profile_timezone
alter table profiles add column timezone text;

-- step: index_profiles_by_workspace, outside a transaction
create index concurrently if not exists profiles_by_workspace on tocsin.profiles (workspace);

-- step: index_profiles_by_any_handle, outside a transaction
-- The handle comes first, so that this serves a mention in one workspace and a search of them all.
create index concurrently if not exists profiles_by_any_handle
on tocsin.profiles (lower(handle), workspace) where handle is not null;

-- step: index_channels_by_workspace, outside a transaction
create index concurrently if not exists channels_by_workspace on tocsin.channels (workspace)
where workspace is not null;

-- step: add_device_workspaces
-- Null for a device that gets every push. A token for one workspace adds that workspace.
alter table devices add column workspaces text[] collate "C";

-- step: index_devices_by_workspace, outside a transaction
create index concurrently if not exists devices_by_workspace on tocsin.devices
using gin (workspaces) where workspaces is not null;

-- step: add_webhook_columns
alter table webhooks
    add column format text not null default 'standard',
    add column workspace text collate "C";

-- step: index_webhooks_by_workspace, outside a transaction
-- Each tenant may have a webhook, and an event must not read them all.
create index concurrently if not exists webhooks_by_workspace
on tocsin.webhooks (workspace, channel);

-- step: add_workspaces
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
    id_hash uuid
);
create index workspace_settings_by_hash on workspace_settings (id_hash);

-- step: add_presence
-- Who is looking at the application, until when. Rows are only ever added by `mark_active`, so
-- that two of the application's transactions never wait for each other.
create table presence (
    user_id text collate "C" not null,
    daemon uuid, -- The one that has their stream, and keeps the row fresh.
    until timestamptz not null
);
create index presence_by_user on presence (user_id, until);
create index presence_ending on presence (until);
