-- Who may use what.

create or replace function public_views() returns text[]
language sql immutable
return array[
    'inbox', 'event_status', 'delivery_status', 'delivery_attempts', 'device_status', 'feedback',
    'webhook_status', 'skips', 'preferences', 'members', 'workspaces', 'outbox', 'users',
    'workspace_users', 'channels', 'groups', 'wordings', 'contacts', 'accounts'
];

-- Runs with its caller's rights, so only the schema's owner can open it to others. The public
-- functions are exactly the SECURITY DEFINER ones.
create or replace function grant_access(role text) returns void
language plpgsql set search_path = tocsin, pg_temp as $$
declare
    signature regprocedure;
begin
    if not exists (select from pg_roles where rolname = role) then
        perform refuse('there is no database role %I', coalesce(role, 'null'));
    end if;
    execute format('grant usage on schema tocsin to %I', role);
    execute format('grant select on %s to %I', array_to_string(public_views(), ', '), role);
    for signature in
        select oid from pg_proc where pronamespace = 'tocsin'::regnamespace and prosecdef
    loop
        execute format('grant execute on function %s to %I', signature, role);
    end loop;
end $$;

revoke all on all functions in schema tocsin from public;
revoke all on all tables in schema tocsin from public;
