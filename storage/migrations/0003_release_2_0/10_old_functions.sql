-- Drops the columns and functions that only earlier releases used.

-- step: drop_old_event_columns, after the schema
drop trigger fill_new_columns on events;
alter table events drop column lane, drop column line;

-- step: drop_old_device_columns, after the schema
drop trigger fill_new_columns on devices;
alter table devices drop column lane;

-- step: drop_old_tombstone_columns, after the schema
alter table tombstones drop column swept_at;

-- step: drop_old_functions, after the schema
drop function if exists rename_in_use, addresses_of(record), may_be_in, workspace_of, chat_line,
    mailbox_hashes, fill_new_columns, line_of, address_lane, hush, hush_left, hush_length,
    patched_preferences(jsonb, jsonb), checked_clock(text, text), old_ensure_channel,
    is_retry(text), repliers(text, bigint, text, integer), is_served, turn_away, oldest_program;
drop sequence events_hushed_at, labels_hushed_at, tombstones_hushed_at, inbox_hushed_at;
alter table migrations drop column if exists oldest_program;

-- step: drop_forwarding_functions, after the schema
-- One stays if something of the application's is bound to it.
do $$
declare
    old regprocedure;
begin
    for old in
        select oid from pg_proc p
        where pronamespace = 'tocsin'::regnamespace and prosecdef and proname ^@ 'old_'
          and not exists (
              select from pg_depend where refclassid = 'pg_proc'::regclass and refobjid = p.oid
          )
    loop
        execute format('drop function %s', old);
    end loop;
end $$;

-- step: drop_progress, after the schema
drop table progress;
