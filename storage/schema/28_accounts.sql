-- A workspace's own accounts with providers.

-- Private: stores the program's list of the providers with which a workspace may have an account.
create or replace function register_providers(listed jsonb) returns void
language sql set search_path = tocsin, pg_temp as $$
    insert into providers as p
    select * from jsonb_populate_recordset(null::providers, listed) order by name
    on conflict (name) do update
    set key_types = excluded.key_types, section_types = excluded.section_types,
        main_keys = excluded.main_keys, credentials = excluded.credentials
    where p is distinct from excluded
$$;

create or replace function checked_provider(provider text) returns providers
language plpgsql as $$
declare
    found_one providers;
begin
    select * into found_one from providers p where p.name = lower(trimmed(provider) collate "C");
    if not found then
        perform refuse('the provider must be one of %s', coalesce(
            (select string_agg(name, ', ' order by name) from providers),
            'those that `tocsin migrate` lists, and it has not been run'
        ));
    end if;
    return found_one;
end $$;

-- No message here repeats a value, since any of them may be a secret.
create or replace function check_account_fields(what text, fields jsonb, types jsonb) returns void
language plpgsql as $$
begin
    if jsonb_typeof(fields) = 'object' and exists (
        select from jsonb_object_keys(fields) key where key like '%\_file'
    ) then
        perform refuse('%s cannot name a file; give the secret itself', what);
    end if;
    perform check_fields(what, fields, types);
end $$;

-- Keys that are left out stay as they were, so a secret need not be given again. Null removes one.
create or replace function set_account(workspace text, provider text, fields jsonb) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
declare
    service providers := checked_provider(provider);
    what text := format('a %s account', service.name);
    merged jsonb;
begin
    perform checked_id('the workspace', workspace);
    perform check_account_fields(what, fields, service.key_types || '{"fallback": "boolean"}');
    perform check_account_fields(format('"%s" of %s', key, what), fields -> key, value)
    from jsonb_each(service.section_types) where jsonb_typeof(fields -> key) = 'object';
    if octet_length(fields::text) > 16384 then
        perform refuse('the fields of %s are longer than 16 KiB', what);
    end if;

    -- The workspace's row is the lock for its accounts.
    perform set_workspace(workspace, '{}');
    perform from workspace_settings w where w.id = workspace for no key update;
    select coalesce(jsonb_object_agg(key, value), '{}') into merged
    from jsonb_each(jsonb_strip_nulls(coalesce((
        select a.fields from account_records a
        where a.workspace = set_account.workspace and a.provider = service.name
    ), '{}') || set_account.fields))
    where trimmed(value #>> '{}') is not null;
    if not merged ?| service.main_keys then
        perform refuse('%s needs "%s"', what, service.main_keys[1]);
    elsif merged ? service.main_keys[1] and not merged ?& service.credentials then
        perform refuse('%s needs "%s", since it may not use this machine''s own role',
            what, array_to_string(service.credentials, '" and "'));
    end if;

    insert into account_records as a (workspace, provider, fields)
    values (set_account.workspace, service.name, merged)
    on conflict on constraint account_records_pkey do update
    set fields = excluded.fields, revision = excluded.revision
    where a.fields <> excluded.fields;
    update workspace_settings w set providers = array_append(w.providers, service.name)
    where w.id = workspace and (service.name = any (w.providers)) is not true;
end $$;

create or replace function delete_account(workspace text, provider text) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
declare
    service providers := checked_provider(provider);
begin
    perform checked_id('the workspace', workspace);
    update workspace_settings w set providers = array_remove(w.providers, service.name)
    where w.id = workspace;
    delete from account_records a
    where a.workspace = delete_account.workspace and a.provider = service.name;
end $$;

-- Private: why a workspace's messages must not go to an address, if they must not. An account that
-- has the name of the `medium` has its own members, of whom the operator's account knows nothing.
create or replace function suppressed_in(
    address_hash uuid, workspace_hash uuid, medium text default null
) returns table (reason text)
language sql stable as $$
    select s.reason from suppressions s where s.address_hash = $1 and not exists (
        select from workspace_settings w where w.id_hash = $2 and $3 = any (w.providers) offset 0
    )
    union all
    select w.reason from workspace_suppressions w
    where w.address_hash = $1 and w.workspace_hash = $2
    limit 1
$$;

-- Private: `workspace` is the one whose own account gave the reason, and it holds there alone.
-- An address that is already suppressed keeps its first reason.
create or replace function suppress(address_hash uuid, workspace text, reason text) returns void
language sql as $$
    insert into suppressions (address_hash, reason) select $1, $3 where $2 is null
    on conflict do nothing;
    insert into workspace_suppressions (address_hash, workspace_hash, reason)
    select $1, short_hash($2), $3 where $2 is not null
    on conflict do nothing;
$$;

-- Private: takes back what `suppress` did with the same `workspace`, and returns its reason.
create or replace function unsuppress(address_hash uuid, workspace text) returns text
language sql as $$
    with everywhere as (
        delete from suppressions s where s.address_hash = $1 and $2 is null returning reason
    ), in_workspace as (
        delete from workspace_suppressions w
        where w.address_hash = $1 and w.workspace_hash = short_hash($2)
        returning reason
    )
    table everywhere union all table in_workspace
$$;

create or replace view accounts as
select a.workspace, a.provider, coalesce(s.state, 'unchecked') as state, s.reason, s.checked_at
from account_records a
left join account_states s using (revision);
