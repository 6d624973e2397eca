-- The public functions for users and groups. A call that changes nothing locks nothing.

-- Private: the hash of every address that the user has or has had.
create or replace function addresses_of(who user_records) returns uuid[]
language plpgsql stable as $$
begin
    return (
        select array_agg(distinct hash)
        from unnest(who.past_addresses || address_hash(who.email) || phone_hash(who.phone)) hash
        where hash is not null
    );
end $$;

-- Private: makes the user one of the workspace's people, which only the application may do.
create or replace function admit(user_id text, workspace text) returns void
language plpgsql as $$
#variable_conflict use_variable
begin
    if workspace is null or current_setting('tocsin.caller', true) = 'user' or exists (
        select from profiles p where p.user_id = user_id and p.workspace = workspace and p.is_member
    ) then
        return;
    end if;
    insert into profiles as p (user_id, workspace, is_member)
    values (user_id, checked_id('the workspace', workspace), true)
    on conflict on constraint profiles_pkey do update set is_member = true;
end $$;

-- Private. The daemon cancels what waits, since changing its rows from here could wait on it.
create or replace function note_departure(user_id text, workspace text, channel text) returns void
language sql as $$
    insert into departures (before_event, user_id, workspace, channel)
    values (nextval('events_id_seq'), $1, coalesce($2, ''), $3)
$$;

-- Private: merges by key, and null removes. The limits let every daemon read what is stored.
create or replace function patched_attributes(stored jsonb, patch jsonb) returns jsonb
language plpgsql as $$
declare
    merged jsonb := (
        select jsonb_object_agg(key, value)
        from jsonb_each(coalesce(stored, '{}') || nullif(patch, 'null')) where value <> 'null'
    );
begin
    if patch is null then
        return stored;
    elsif octet_length(merged::text) > 8192 then
        perform refuse('"attributes" would have %s bytes; the limit is 8 KiB',
            octet_length(merged::text)::text);
    elsif merged @? 'strict $.**{17}' then
        perform refuse('"attributes" is nested more than 16 levels deep');
    elsif merged @? 'strict $.** ? (@.abs() >= 1e300)' then
        perform refuse('"attributes" holds a number that is too large');
    end if;
    return merged;
end $$;

create or replace function set_user(id text, fields jsonb, workspace text default null) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
begin
    if workspace is null then
        perform check_fields('a user''s fields', fields, '{"name": "string", "handle": "string",
            "email": "string", "locale": "string", "timezone": "string", "is_bot": "boolean",
            "avatar_url": "string", "phone": "string", "is_active": "boolean",
            "attributes": "object"}');
    else
        perform check_fields('a user''s fields in a workspace', fields,
            '{"name": "string", "handle": "string", "timezone": "string"}');
    end if;
    if octet_length(fields ->> 'handle') > 512 then
        perform refuse('"handle" is longer than 512 bytes');
    elsif fields ? 'handle' then
        fields := fields || jsonb_build_object('handle', ltrim(trimmed(fields ->> 'handle'), '@'));
    end if;
    if fields ? 'avatar_url' then
        fields := fields || jsonb_build_object('avatar_url', trimmed(fields ->> 'avatar_url'));
    end if;
    if fields ->> 'avatar_url' ~ '[\x01-\x1f]'
        or fields ->> 'avatar_url' !~* '^(https?://[^/]|[^:]*([/?#]|$))' then
        perform refuse('"avatar_url" must be an http or https URL, or a path');
    end if;
    perform ensure_user(id);

    if workspace is not null then
        perform admit(id, workspace);
        perform ensure_profile(id, workspace);
        update profiles p
        set name = patched(fields, 'name', p.name), handle = patched(fields, 'handle', p.handle),
            timezone = patched(fields, 'timezone', p.timezone)
        where p.user_id = id and p.workspace = set_user.workspace and not to_jsonb(p) @> fields;
        if found and fields ? 'timezone' then
            perform review_holds(id);
        end if;
        return;
    end if;

    if fields ? 'email' then
        perform carry_unsubscribes(u.id, u.email, fields ->> 'email') from user_records u
        where u.id = set_user.id and u.email is distinct from fields ->> 'email';
    end if;
    update user_records u
    set name = patched(fields, 'name', u.name),
        handle = patched(fields, 'handle', u.handle),
        email = patched(fields, 'email', u.email),
        phone = patched(fields, 'phone', u.phone),
        phone_key = phone_key(patched(fields, 'phone', u.phone)),
        past_addresses = addresses_of(u),
        locale = patched(fields, 'locale', u.locale),
        timezone = patched(fields, 'timezone', u.timezone),
        avatar_url = patched(fields, 'avatar_url', u.avatar_url),
        is_bot = coalesce(patched(fields, 'is_bot', u.is_bot::text)::boolean, false),
        is_active = coalesce(patched(fields, 'is_active', u.is_active::text)::boolean, true),
        attributes = patched_attributes(u.attributes, fields -> 'attributes')
    where u.id = set_user.id and (
        not to_jsonb(u) @> (fields - 'attributes')
        or fields ? 'attributes'
            and u.attributes is distinct from patched_attributes(u.attributes, fields -> 'attributes')
    );
    if found and fields ? 'timezone' then
        perform review_holds(id);
    end if;
end $$;

create or replace function revoke_tokens(user_id text) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
declare
    hash uuid := short_hash(checked_id('the user id', user_id));
begin
    if not reads_the_past() then -- There, a row that another call has deleted would be an error.
        delete from token_revocations where ctid = any (array(
            select ctid from token_revocations where user_hash = hash for update skip locked
        ));
    end if;
    insert into token_revocations (user_hash) values (hash);
    perform wake('inbox');
end $$;

create or replace function delete_user(id text) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
declare
    gone user_records;
    contacts uuid[] := contacts_of(checked_id('the user id', id));
begin
    delete from user_records u where u.id = delete_user.id returning u.* into gone;
    delete from profiles p where p.user_id = id;
    delete from memberships m where m.user_id = id;
    delete from group_members g where g.user_id = id;
    delete from devices d where d.user_id = delete_user.id;
    perform revoke_tokens(id);
    perform forget_unsubscribes(subscriber_hash(id, null));
    insert into deleted_users select short_hash(id) where not was_deleted(id);
    insert into tombstones (subject, address_hash)
    select 'user:' || id, null
    union all
    select 'address:', unnest(addresses_of(gone) || contacts);
    perform wake('tombstones');
end $$;

-- A user who has this address is left as they are, with what was sent to them as a user.
create or replace function erase_address(address text) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
begin
    insert into tombstones (subject, address_hash)
    select 'address:', unnest(checked_address_hash(address) || hashes_as_contacts(address));
    perform wake('tombstones');
end $$;

create or replace function add_to_group(group_id text, user_id text, workspace text default null)
returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
begin
    perform ensure_user(user_id);
    perform admit(user_id, workspace);
    if checked_id('the group id', group_id) <> 'everyone' then
        insert into group_members (group_id, user_id, workspace)
        values (group_id, user_id, coalesce(workspace, '')) on conflict do nothing;
        if found and workspace is not null then
            perform note_used(workspace, 'group', group_id);
        end if;
    end if;
end $$;

create or replace function remove_from_group(
    group_id text, user_id text, workspace text default null
) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
begin
    perform checked_id('the user id', user_id), checked_workspace(workspace);
    if checked_id('the group id', group_id) = 'everyone' then
        perform refuse('the group "everyone" is built in; see remove_from_workspace');
    end if;
    delete from group_members g
    where g.group_id = remove_from_group.group_id and g.user_id = remove_from_group.user_id
      and g.workspace = coalesce(remove_from_group.workspace, '');
end $$;

create or replace function remove_from_workspace(workspace text, user_id text) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
#variable_conflict use_variable
begin
    perform checked_id('the workspace', workspace), checked_id('the user id', user_id);
    if not exists (select from user_records u where u.id = user_id) then
        return;
    end if;
    perform ensure_user(user_id);
    perform ensure_profile(user_id, workspace);
    update profiles p set is_member = false
    where p.user_id = user_id and p.workspace = workspace and p.is_member is not false;
    if found then
        perform note_departure(user_id, workspace, null);
    end if;
    delete from group_members g where g.user_id = user_id and g.workspace = workspace;
    delete from memberships m
    where m.user_id = user_id
      and (select c.workspace from channel_records c where c.id = m.channel) = workspace;
end $$;
