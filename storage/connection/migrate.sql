-- name: has_table
-- Asks the catalog itself: to_regclass may answer from a cache filled before the lock was won.
select from pg_tables where schemaname = 'tocsin' and tablename = $1;

-- name: latest_version
select max(version) from tocsin.migrations;

-- name: first_unfinished_version
select min(version) from tocsin.migration_steps;

-- name: add_versions
insert into migrations (version) select unnest($1::integer[]) on conflict do nothing;

-- name: create_steps
-- Version 1 has no such table.
create table tocsin.migration_steps (
    version integer,
    name text,
    primary key (version, name)
);

-- name: finished_steps
select name from migration_steps where version = $1;

-- name: begin_step
-- What a step makes must belong to the schema's owner, even if an administrator runs it.
-- Functions are made before the views that they read, so their bodies cannot be checked.
select set_config('statement_timeout', '0', true), set_config('check_function_bodies', 'off', true),
    (
        select set_config('role', tableowner, true)
        from pg_tables where schemaname = 'tocsin' and tablename = 'migrations'
    );

-- name: finish_step
insert into migration_steps (version, name) values ($1, $2) on conflict do nothing;

-- name: begin_upgrade
-- Readers wait for this transaction, so it must use its indexes whatever the statistics say.
select set_config('tocsin.relations', $1::text[]::text, true),
    set_config('enable_seqscan', 'off', true);

-- name: finish_upgrade
delete from migration_steps;

-- name: unfinished_indexes
-- A concurrent build that is interrupted leaves an index that IF NOT EXISTS would pass over.
select format('tocsin.%I', c.relname)
from pg_index i join pg_class c on c.oid = i.indexrelid
where c.relnamespace = 'tocsin'::regnamespace and not i.indisvalid
  and c.relname = any ($1::text[]);
