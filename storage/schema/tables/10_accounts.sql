-- Workspaces' own accounts with providers, and what has come of using them.

-- What `set_account` checks against. `register_providers` fills it from the program's list.
create table providers (
    name text collate "C" primary key,
    key_types jsonb not null, -- As `check_fields` takes them.
    section_types jsonb not null, -- The same for each key that is an object.
    main_keys text[] not null, -- An account needs one of these. The first lets it send.
    credentials text[] not null -- Without these it would send with the machine's own role.
);

-- No view shows `fields`, which has the secrets.
create table account_records (
    workspace text collate "C",
    provider text collate "C",
    fields jsonb not null,
    revision uuid not null default gen_random_uuid(),
    primary key (workspace, provider)
);

-- Apart from `account_records`, so that the daemon never locks the application's rows.
create table account_states (
    revision uuid primary key,
    state text not null,
    reason text,
    checked_at timestamptz not null default now()
);

-- What a workspace's own account has reported. Like `suppressions`, it has only hashes, and
-- outlives the user and the workspace.
create table workspace_suppressions (
    address_hash uuid,
    workspace_hash uuid,
    reason text not null,
    at timestamptz not null default now(),
    primary key (address_hash, workspace_hash)
);
