-- Seven public functions gain an argument, which makes each a new function to PostgreSQL. The old
-- ones cannot simply be dropped: a call may have looked one up already, and the application's own
-- views and functions may be bound to it. So each is renamed, and passes its calls on.

-- step: set_old_functions_aside, with the schema
alter function enqueue(text, jsonb, text, timestamptz) rename to old_enqueue;
alter function retract(text) rename to old_retract;
alter function delete_channel(text) rename to old_delete_channel;
alter function set_member(text, text, jsonb) rename to old_set_member;
alter function remove_member(text, text) rename to old_remove_member;
alter function add_to_group(text, text) rename to old_add_to_group;
alter function remove_from_group(text, text) rename to old_remove_from_group;

-- step: forward_old_functions, with the schema, after the schema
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
