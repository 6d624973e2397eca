-- The change from the previous release's functions and views to today's.
--
-- A call that is under way goes on with the code of its own release. So nothing that such a call
-- may use is dropped here: `10_old_functions.sql` does that, once the last steps of this file have
-- waited for it.

-- step: drop_known_messages
drop view known_messages; -- Only daemons read it.

-- step: change_columns, with the schema
alter type event_lane rename to size_class;
alter table events rename lane to size_class;
alter table events rename line to partition;
alter table events drop column has_remains;
alter table notifications drop column key_hash;
alter table devices rename lane to concurrency_key;
update progress set last_old_event = coalesce(pg_sequence_last_value('events_id_seq'), 0);

-- step: set_old_functions_aside, with the schema
-- Each gains an argument, which makes it a new function to PostgreSQL. A call may have looked the
-- old one up already, and the application's own views and functions may be bound to a public one.
alter function enqueue(text, jsonb, text, timestamptz) rename to old_enqueue;
alter function retract(text) rename to old_retract;
alter function delete_channel(text) rename to old_delete_channel;
alter function set_member(text, text, jsonb) rename to old_set_member;
alter function remove_member(text, text) rename to old_remove_member;
alter function add_to_group(text, text) rename to old_add_to_group;
alter function remove_from_group(text, text) rename to old_remove_from_group;
alter function ensure_channel(text) rename to old_ensure_channel;

-- step: forward_old_functions, with the schema, after the schema
-- The public ones pass their calls on.
do $$
declare
    definition text;
begin
    for definition in
        select format(
            'create or replace function %I(%s) returns %s language sql security definer
            set search_path = tocsin, pg_temp as %L',
            proname, pg_get_function_arguments(oid), pg_get_function_result(oid),
            format('select %I(%s)', substr(proname, 5), (
                select string_agg('$' || n, ', ') from generate_series(1, pronargs) n
            ))
        )
        from pg_proc where pronamespace = 'tocsin'::regnamespace and prosecdef and proname ^@ 'old_'
    loop
        execute definition;
    end loop;
end $$;

-- step: accept_old_columns, with the schema, after the schema
alter table events add column lane size_class, add column line smallint;
alter table devices add column lane text;

-- Completes a row that an old call writes, as today's function would have written it.
create function fill_new_columns() returns trigger language plpgsql as $$
begin
    if tg_table_name = 'events' then
        select 'direct', partition, workspace, needs_label
        into new.size_class, new.partition, new.workspace, new.needs_label
        from tocsin.new_event(new.kind, new.payload, new.dedup_key, new.run_at);
    else
        new.concurrency_key := case new.platform
            when 'web' then tocsin.checked_origin('endpoint', new.address)
            when 'ios' then 'ios:' || new.environment
            else new.platform::text
        end;
    end if;
    return new;
end $$;

create trigger fill_new_columns before insert on events
for each row when (new.size_class is null) execute function fill_new_columns();
create trigger fill_new_columns before insert or update of lane on devices
for each row execute function fill_new_columns();

-- step: wait_for_old_calls, outside a transaction, after the schema
-- Nothing reads this index. Building it waits for every statement that is already running.
create index concurrently if not exists after_old_calls on tocsin.progress (last_old_event);

-- step: wait_for_old_writes, after the schema
-- What those calls wrote may not be committed yet, and the passes that follow must see it.
do $$
declare
    writers text[] := array(
        select virtualtransaction from pg_locks l join pg_class c on c.oid = l.relation
        where l.database = (select oid from pg_database where datname = current_database())
          and c.relnamespace = 'tocsin'::regnamespace and l.mode = 'RowExclusiveLock'
    );
begin
    while exists (select from pg_locks where virtualtransaction = any (writers)) loop
        perform pg_sleep(0.05);
    end loop;
end $$;
