-- step: add_accounts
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

-- step: add_workspaces_providers
alter table workspace_settings add column providers text[];

-- step: add_provider_workspace
alter table deliveries add column provider_workspace text collate "C";

-- step: index_due_deliveries, outside a transaction
create index concurrently if not exists deliveries_due on tocsin.deliveries (medium, due_at)
where status = 'pending' and device_id is null;
