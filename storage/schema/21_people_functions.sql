-- The public functions for users, channels and groups. A call that changes nothing locks nothing.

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

create or replace function set_user(id text, fields jsonb, workspace text default null) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
begin
    if workspace is null then
        perform check_fields('a user''s fields', fields, '{"name": "string", "handle": "string",
            "email": "string", "locale": "string", "timezone": "string", "is_bot": "boolean",
            "avatar_url": "string", "phone": "string"}');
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
        is_bot = coalesce(patched(fields, 'is_bot', u.is_bot::text)::boolean, false)
    where u.id = set_user.id and not to_jsonb(u) @> fields;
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
begin
    perform checked_id('the user id', id);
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
    select 'address:', unnest(addresses_of(gone))
    union all
    -- Only the daemon can write such an address as it was mailed, so it works out the hash.
    select 'address:' || gone.email, null
    where gone.email !~ '^[ -~]*$' and length(gone.email) <= 300;
    perform wake('tombstones');
end $$;

create or replace function set_channel(id text, fields jsonb) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
begin
    perform check_fields('a channel''s fields', fields,
        '{"name": "string", "workspace": "string or number", "is_dm": "boolean"}');
    if fields ->> 'workspace' is not null then
        fields := fields
            || jsonb_build_object('workspace', required_id('a channel', fields, 'workspace'));
    end if;
    perform ensure_channel(id);
    update channel_records c
    set name = patched(fields, 'name', c.name),
        workspace = patched(fields, 'workspace', c.workspace),
        is_dm = coalesce(patched(fields, 'is_dm', c.is_dm::text)::boolean, false)
    where c.id = set_channel.id and not to_jsonb(c) @> fields;
end $$;

create or replace function delete_channel(id text) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
begin
    perform checked_id('the channel id', id);
    delete from channel_records c where c.id = delete_channel.id;
    delete from memberships m where m.channel = id;
    delete from webhooks w where w.channel = delete_channel.id;
    insert into tombstones (subject) values ('channel:' || id);
    perform wake('tombstones');
end $$;

create or replace function checked_time(what text, value text) returns timestamptz
language plpgsql as $$
begin
    -- "For ever" is a fair wish, but most drivers cannot read a time past the year 9999.
    return least(greatest(value::timestamptz, '1970-01-01Z'), '9999-01-01Z');
exception when data_exception then
    perform refuse('"%s" must be a time such as 2030-01-31T08:00:00Z', what);
end $$;

create or replace function set_member(channel text, user_id text, fields jsonb default '{}')
returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
declare
    new_level member_level;
    new_is_muted boolean;
    new_muted_until timestamptz;
begin
    perform check_fields('a member''s fields', fields,
        '{"level": "string", "is_muted": "boolean", "muted_until": "string"}');
    new_level := coalesce(
        checked_choice('level', fields ->> 'level', 'all', 'mentions', 'none'), 'all'
    );
    new_is_muted := coalesce((fields ->> 'is_muted')::boolean, false);
    if fields ->> 'muted_until' is not null then
        new_muted_until := checked_time('muted_until', fields ->> 'muted_until');
    end if;
    perform ensure_channel(channel);
    perform ensure_user(user_id);

    insert into memberships (channel, user_id, level, is_muted, muted_until)
    select channel, user_id, new_level, new_is_muted, new_muted_until
    where not exists (
        select from memberships m
        where m.channel = set_member.channel and m.user_id = set_member.user_id
    )
    on conflict do nothing;
    if not found then
        update memberships m
        set level = case when fields ? 'level' then new_level else m.level end,
            is_muted = case when fields ? 'is_muted' then new_is_muted else m.is_muted end,
            muted_until = case when fields ? 'muted_until' then new_muted_until
                else m.muted_until end
        where m.channel = set_member.channel and m.user_id = set_member.user_id
          and not to_jsonb(m) @> fields;
    end if;
end $$;

create or replace function remove_member(channel text, user_id text) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
begin
    perform checked_id('the channel id', channel), checked_id('the user id', user_id);
    delete from memberships m
    where m.channel = remove_member.channel and m.user_id = remove_member.user_id;
end $$;

create or replace function add_to_group(group_id text, user_id text) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
begin
    perform ensure_user(user_id);
    if checked_id('the group id', group_id) <> 'everyone' then
        insert into group_members (group_id, user_id)
        values (group_id, user_id) on conflict do nothing;
    end if;
end $$;

create or replace function remove_from_group(group_id text, user_id text) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
begin
    perform checked_id('the user id', user_id);
    if checked_id('the group id', group_id) = 'everyone' then
        perform refuse('the group "everyone" is built in, and always holds every user');
    end if;
    delete from group_members g
    where g.group_id = remove_from_group.group_id and g.user_id = remove_from_group.user_id;
end $$;
