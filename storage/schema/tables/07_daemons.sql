-- What daemons tell each other and the SQL functions.

-- What each daemon last said of itself. One that stops in good order takes its row with it.
create table daemons (
    id uuid primary key,
    host text not null,
    pid integer not null,
    version text not null,
    started_at timestamptz not null,
    state text not null, -- running, draining or drained
    providers jsonb not null,
    catalog text not null, -- Its fingerprint.
    loaded_at timestamptz not null default now(),
    kinds jsonb not null, -- Each with the identities of its envelopes.
    heard_at timestamptz not null default now(),
    returned_at timestamptz, -- When it was last heard again after a gap.
    backend_pid integer, -- Of the session that it beats on. Null behind a pooler.
    reconnected_at timestamptz -- When that last changed.
);

-- For each topic of `wake`, when its last backoff began, in milliseconds since 1970. A sequence is
-- read with no row lock and no snapshot, so no isolation level can fail the application over it.
create sequence events_backoff_at;
create sequence labels_backoff_at;
create sequence tombstones_backoff_at;
create sequence inbox_backoff_at;

-- One row. The key signs unsubscribe links, so every daemon must have the same one.
create table installation (
    signing_key bytea not null,
    environment text, -- This and `app_url` say whose database it is, so that a copy is noticed.
    app_url text
);
insert into installation
values (sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())
    || uuid_send(gen_random_uuid())));

-- The versions that have been applied.
create table migrations (
    version integer primary key,
    applied_at timestamptz not null default now()
);

-- The finished steps of an upgrade that is under way, so that it can resume after a kill.
create table migration_steps (
    version integer,
    name text,
    primary key (version, name)
);
