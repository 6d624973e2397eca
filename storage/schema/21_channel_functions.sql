-- The public functions for channels and their members. A call that changes nothing locks nothing.

-- Private: the workspace whose channel a call means, or null for the shared one.
create or replace function channel_workspace(channel text, workspace text) returns text
language sql
return coalesce(checked_workspace(workspace), nullif(
    only_candidate('channel', channel, workspaces_with_channel(checked_id('the channel id', channel))),
    ''
));

-- Private: gives the shared channel to the workspace, with its members and its messages.
create or replace function adopt_channel(channel text, workspace text) returns boolean
language plpgsql as $$
#variable_conflict use_variable
declare
    key text;
begin
    update channel_records c set workspace = workspace
    where c.id = (select id from own_channel(null, channel)) and c.workspace is null
    returning c.id into key;
    if not found then
        return false;
    end if;
    insert into profiles as p (user_id, workspace, is_member)
    select m.user_id, workspace, true from memberships m
    where m.channel = key and not exists (
        select from profiles p
        where p.user_id = m.user_id and p.workspace = workspace and p.is_member is not null
    )
    order by m.user_id
    on conflict on constraint profiles_pkey do update set is_member = coalesce(p.is_member, true);
    update departures d set workspace = workspace where d.workspace = '' and d.channel = channel;
    update past_messages m set workspace = workspace
    where m.channel = channel and m.workspace = '' and not exists (
        select from past_messages o where o.message_id = m.message_id and o.workspace = workspace
    );
    -- One that is hidden stays, since its tombstone would not reach into the workspace.
    update events e set workspace = workspace
    where e.channel = channel and coalesce(e.workspace, '') = '' and e.message_id is not null
      and (e.status = 'cancelled' or exists (select from live_events l where l.id = e.id offset 0));
    return true;
end $$;

-- Private: the channel that a call means, which is made if there is none.
create or replace function ensure_channel(
    channel text, workspace text default null, may_adopt boolean default false
) returns channel_records
language plpgsql as $$
declare
    owner text;
    meant channel_records;
    key text;
begin
    perform checked_id('the channel id', channel);
    -- Another transaction may make it first, and is then waited for.
    for attempt in 1..4 loop
        owner := channel_workspace(channel, workspace);
        select * into meant from own_channel(owner, channel);
        if found then
            if reads_the_past() then
                -- A serialization failure, if it has been deleted.
                perform from channel_records c where c.id = meant.id and c.xmax <> 0
                for key share skip locked;
            end if;
            return meant;
        end if;
        continue when may_adopt and owner is not null and adopt_channel(channel, owner);
        -- The first channel of a name has it as its key, so two calls that race make only one. A key
        -- that was used before may still have members that a deletion missed.
        key := case when exists (select from channel_records c where c.id = channel)
            or owner is not null and has_used(null, 'channel', channel)
            then name_hash(owner, 'channel', channel)::text else channel end;
        insert into channel_records (id, external_id, workspace)
        values (key, nullif(channel, key), owner) on conflict do nothing;
        if found and key <> channel then
            -- The workspace's events stop using the shared channel, so its webhooks follow them.
            update webhooks w set channel = key
            where w.workspace = owner
              and w.channel = (select c.id from own_channel(null, ensure_channel.channel) c);
        end if;
    end loop;
    perform refuse('the channel id %s cannot be used', to_json(left(channel, 80))::text);
end $$;

create or replace function set_channel(id text, fields jsonb) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
declare
    meant channel_records;
begin
    perform check_fields('a channel''s fields', fields,
        '{"name": "string", "workspace": "string or number", "is_dm": "boolean"}');
    meant := ensure_channel(id, case when fields ->> 'workspace' is not null
        then required_id('a channel', fields, 'workspace') end, may_adopt => true);
    update channel_records c
    set name = patched(fields, 'name', c.name),
        is_dm = coalesce(patched(fields, 'is_dm', c.is_dm::text)::boolean, false)
    where c.id = meant.id and not to_jsonb(c) @> (fields - 'workspace');
end $$;

-- Private: erases a workspace's channel, or with a null workspace the shared one.
create or replace function erase_channel(workspace text, channel text) returns void
language plpgsql as $$
#variable_conflict use_variable
declare
    key text;
begin
    delete from channel_records c where c.id = (select id from own_channel(workspace, channel))
    returning c.id into key;
    if found then
        delete from memberships m where m.channel = key;
        delete from webhooks w where w.channel = key;
        perform note_used(workspace, 'channel', channel), note_used(null, 'channel', channel);
    end if;
    if workspace is null then
        insert into tombstones (subject, spared) values ('channel:' || channel, array(
            select c.workspace from channels_named(channel) c
            union
            select w from (
                select distinct coalesce(e.workspace, '') from events e
                where e.channel = channel and coalesce(e.workspace, '') > ''
            ) used (w)
            where has_used(w, 'channel', channel)
        ));
        return;
    end if;
    insert into tombstones (subject, workspace)
    select 'channel:' || channel, workspace
    union all
    -- It was the only one of its name, so the events that have no workspace meant it too.
    select 'channel:' || channel, '' where key is not null
      and not exists (select from channels_named(channel));
end $$;

-- A kind's own channel need not have been made, so events count among those who have the name.
create or replace function delete_channel(id text, workspace text default null) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
declare
    made text[] := workspaces_with_channel(checked_id('the channel id', id));
    meant text := checked_workspace(workspace);
begin
    if workspace is null and made <> '{""}' then
        meant := only_candidate('channel', id, either(made, workspaces_with('channel:' || id)));
    end if;
    if workspace is null and made = '{}' then
        insert into tombstones (subject, is_undecided) values ('channel:' || id, true);
    else
        perform erase_channel(meant, id);
    end if;
    perform wake('tombstones');
end $$;

create or replace function set_member(
    channel text, user_id text, fields jsonb default '{}', workspace text default null
) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
declare
    meant channel_records;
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
    meant := ensure_channel(channel, workspace);
    perform ensure_user(user_id);
    perform admit(user_id, meant.workspace);

    insert into memberships (channel, user_id, level, is_muted, muted_until)
    select meant.id, user_id, new_level, new_is_muted, new_muted_until
    where not exists (
        select from memberships m where m.channel = meant.id and m.user_id = set_member.user_id
    )
    on conflict do nothing;
    if not found then
        update memberships m
        set level = case when fields ? 'level' then new_level else m.level end,
            is_muted = case when fields ? 'is_muted' then new_is_muted else m.is_muted end,
            muted_until = case when fields ? 'muted_until' then new_muted_until
                else m.muted_until end
        where m.channel = meant.id and m.user_id = set_member.user_id and not to_jsonb(m) @> fields;
    end if;
end $$;

create or replace function remove_member(channel text, user_id text, workspace text default null)
returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
#variable_conflict use_variable
begin
    perform checked_id('the channel id', channel), checked_id('the user id', user_id);
    workspace := channel_workspace(channel, workspace);
    delete from memberships m
    where m.channel = (select id from own_channel(workspace, channel)) and m.user_id = user_id;
    if found then
        perform note_departure(user_id, workspace, channel);
    end if;
end $$;

-- Private: for a user's own token. Only the channels that they are in count, so a name that another
-- tenant uses makes no difference to them. A token that is limited to the workspace cannot change a
-- shared channel. False if they are in none.
create or replace function amend_member(
    channel text, user_id text, fields jsonb, workspace text, is_limited boolean
) returns boolean
language plpgsql as $$
#variable_conflict use_variable
declare
    workspaces text[];
begin
    perform set_config('tocsin.caller', 'user', true);
    -- Without the lock, `set_member` could bring back a member who is being removed.
    workspaces := array(
        select coalesce(c.workspace, '')
        from memberships m join channel_records c on c.id = m.channel
        where m.user_id = user_id and coalesce(c.external_id, c.id) = channel
          and (workspace is null or c.id = channel_key(workspace, channel))
          and (c.workspace is not null or not is_limited)
        for no key update of m
    );
    if workspaces = '{}' then
        return false;
    end if;
    workspace := nullif(only_candidate('channel', channel, either(workspaces, '{}')), '');
    perform set_member(channel, user_id, fields, workspace);
    return true;
end $$;
