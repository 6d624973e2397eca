-- A call that began before the schema changed may still need the private functions and columns of
-- its release. So these go last: building an index concurrently, above, has waited for every such
-- call to end.

-- step: drop_old_event_columns, after the schema
drop trigger fill_new_columns on events;
alter table events drop column lane, drop column line;

-- step: drop_old_device_columns, after the schema
drop trigger fill_new_columns on devices;
alter table devices drop column lane;

-- step: drop_old_functions, after the schema
drop function if exists rename_in_use, addresses_of(record), may_be_in, workspace_of, chat_line,
    mailbox_hashes, fill_new_columns, line_of, address_lane, hush, hush_left, hush_length,
    patched_preferences(jsonb, jsonb), checked_clock(text, text);
drop sequence events_hushed_at, labels_hushed_at, tombstones_hushed_at, inbox_hushed_at;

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
