-- Frees the names `users` and `channels` for public views.
--
-- The application goes on calling the previous release's functions, so these are rewritten to use
-- the new names. A call that was waiting for the table's lock still has the old text, and finds a
-- view of the old name, which stands until the schema changes.

-- step: add_rename_function
create function rename_in_use(old text, new text) returns void
language plpgsql as $$
declare
    definition text;
    mention text := format('\m(from|join|into|update|gone) %s\M', old);
begin
    execute format('alter table %I rename to %I', old, new);
    execute format('alter index %I rename to %I', old || '_pkey', new || '_pkey');
    execute format('create view %I as select *, xmax from %I', old, new);
    for definition in
        select pg_get_functiondef(oid) from pg_proc
        where pronamespace = 'tocsin'::regnamespace and prosrc ~ mention
    loop
        execute regexp_replace(definition, mention, '\1 ' || new, 'g');
    end loop;
end $$;
revoke all on function rename_in_use from public;

-- step: rename_users
select rename_in_use('users', 'user_records');
create function addresses_of(who record) returns uuid[] -- For a row of the view.
language plpgsql as $$
begin
    return (select addresses_of(u) from user_records u where u.id = who.id);
end $$;
revoke all on function addresses_of(record) from public;

-- step: rename_channels
select rename_in_use('channels', 'channel_records');
