-- New and renamed columns, with one step for each table. None rewrites its table.
--
-- The triggers named `turn_away` let a daemon of release 1.0 run beside the schema of 1.1. A
-- database that comes straight from 1.0 never had them.

-- step: add_rename_function
-- Frees the name of a table for a public view. The application goes on calling the previous
-- release's functions, so these are rewritten to use the new name. A call that was waiting for the
-- table's lock still has the old text, and finds a view of the old name until the schema changes.
create function rename_in_use(old text, new text) returns void
language plpgsql as $$
declare
    definition text;
    mention text := format('\m(from|join|into|update|gone) %s\M', old);
begin
    execute format('alter table %I rename to %I', old, new);
    execute format('alter index %I rename to %I', old || '_pkey', new || '_pkey');
    execute format('create view %I as select *, xmax from %I', old, new);
    -- Those that take the table's row are replaced too, so that such a call plans its use of them
    -- again, for a row of the view.
    for definition in
        select pg_get_functiondef(oid) from pg_proc
        where pronamespace = 'tocsin'::regnamespace
          and (prosrc ~ mention or new::regtype = any (proargtypes))
    loop
        execute regexp_replace(definition, mention, '\1 ' || new, 'g');
    end loop;
end $$;
revoke all on function rename_in_use from public;

-- step: alter_users
select rename_in_use('users', 'user_records');
create function addresses_of(who record) returns uuid[] -- For a row of the view.
language plpgsql as $$
begin
    return (select addresses_of(u) from user_records u where u.id = who.id);
end $$;
revoke all on function addresses_of(record) from public;
alter table user_records
    add column is_active boolean not null default true,
    add column contacts jsonb,
    add column attributes jsonb;

-- step: alter_channels
select rename_in_use('channels', 'channel_records');
alter table channel_records add column external_id text collate "C";

-- step: alter_profiles
alter table profiles add column is_member boolean, add column contacts jsonb;

-- step: alter_group_members
alter table group_members add column workspace text collate "C" not null default '';

-- step: alter_workspace_settings
alter table workspace_settings
    add column locale text,
    add column timezone text,
    add column providers text[];

-- step: alter_events
drop trigger if exists turn_away on events;
alter table events
    add column rows_expire_at timestamptz,
    add column pruned_at timestamptz,
    add column claimed_by uuid,
    add column fingerprint bytea,
    add column wording_error text,
    add column busy_key bigint not null default 0;

-- step: alter_past_messages
alter table past_messages add column workspace text collate "C" not null default '';

-- step: alter_contents
alter table contents add column original_variant bigint, add column original_data jsonb;

-- step: alter_notifications
drop trigger if exists turn_away on notifications;

-- step: alter_skipped
alter table skipped add column address text, add column address_hash uuid;

-- step: alter_deliveries
drop trigger if exists turn_away on deliveries;
alter table deliveries rename copies to unconfirmed;
alter table deliveries rename lane to concurrency_key;
alter table deliveries
    add column wait_reason wait_reason,
    add column claimed_by uuid,
    add column is_expedited boolean not null default false,
    add column stale_at timestamptz,
    add column provider text,
    add column provider_workspace text collate "C",
    add column revises bigint,
    add column counted_in bigint;

-- step: alter_holds
drop trigger if exists turn_away on holds;

-- step: alter_batch_payloads
alter table batch_payloads add column is_for_still boolean not null default false;

-- step: alter_tombstones
drop trigger if exists turn_away on tombstones;
alter table tombstones
    add column created_at timestamptz not null default statement_timestamp(),
    add column workspace text collate "C",
    add column spared text[] collate "C",
    add column is_undecided boolean not null default false;

-- step: alter_erased_addresses
alter table erased_addresses add column erased_at timestamptz not null default now();

-- step: alter_overlapped_deletions
alter table overlapped_deletions
    add column workspace text collate "C",
    add column spared text[] collate "C";

-- step: alter_daemons
alter table daemons add column backend_pid integer, add column reconnected_at timestamptz;

-- step: alter_installation
alter table installation add column environment text, add column app_url text;
