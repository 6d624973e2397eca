-- Counting and marking a user's unread rows, at a cost that suits an inbox of any size.

-- What the unread count counts. The index `notifications_unread_by_workspace` must hold just these.
create or replace function is_unread(n notifications) returns boolean
language sql immutable
return n.read_at is null;

-- A null workspace stands for them all.
create or replace function is_in(n notifications, workspace text) returns boolean
language sql immutable
return workspace is null or n.workspace = workspace;

-- A look-up by the primary key. Given two equalities, the planner may take the user for one with
-- few rows, and read them all.
create or replace function notification_of(event_id bigint, user_id text)
returns setof notifications
language sql stable as $$
    select * from (
        select * from notifications n where (n.event_id, n.user_id) >= ($1, $2)
        order by n.event_id, n.user_id limit 1
    ) n
    where n.event_id = $1 and n.user_id = $2
$$;

-- Counts the index, and takes off the rows that are withdrawn but not yet deleted. Those are found
-- from the withdrawn events or from the user's rows, whichever are fewer.
create or replace function unread_count(user_id text, workspace text default null) returns bigint
language plpgsql stable as $$
#variable_conflict use_variable
declare
    stored bigint;
    doubtful bigint[];
begin
    if workspace is null then
        stored := (select count(*) from notifications n where n.user_id = user_id and is_unread(n));
    else
        stored := (
            select count(*) from notifications n
            where n.user_id = user_id and n.workspace = workspace and is_unread(n)
        );
    end if;

    doubtful := array(select id from doubtful_events limit stored);
    if stored > 0 and (
        cardinality(doubtful) = stored
        or exists (select from tombstones t where t.subject = 'user:' || user_id)
    ) then
        return (
            select count(*) from notifications n
            where n.user_id = user_id and is_unread(n) and is_in(n, workspace)
              and exists (
                  select from inbox i
                  where i.event_id = n.event_id and i.user_id = n.user_id and i.id = n.id
                    and (workspace is null or i.workspace = workspace)
                  offset 0
              )
        );
    elsif doubtful = '{}' then
        return stored;
    end if;
    return stored - (
        select count(*)
        from (select distinct unnest(doubtful) as id) d
        cross join notification_of(d.id, user_id) n
        where is_unread(n) and not exists (select from live_events e where e.id = d.id offset 0)
          and is_in(n, workspace)
    );
end $$;

-- The user's unread rows that may be in that channel and workspace. They are found from the
-- channel's events or from the user's rows, whichever are fewer.
create or replace function unread_ids(user_id text, channel text, workspace text) returns bigint[]
language plpgsql stable as $$
#variable_conflict use_variable
declare
    stored bigint;
    in_channel bigint[];
begin
    if channel is not null then
        stored := (select count(*) from notifications n where n.user_id = user_id and is_unread(n));
        in_channel := array(select e.id from events e where e.channel = channel limit stored);
    end if;
    if cardinality(in_channel) < stored then
        return array(select n.id from unnest(in_channel) e (id), notification_of(e.id, user_id) n);
    end if;
    return array(
        select n.id from notifications n
        where n.user_id = user_id and is_unread(n) and is_in(n, workspace)
    );
end $$;

-- For a channel that is named with no workspace: the `id` of the shared one. If there is none, the
-- user's rows must come from only one of that name, and this is null.
create or replace function shared_channel_to_read(user_id text, channel text) returns text
language plpgsql as $$
#variable_conflict use_variable
declare
    key text := (select id from own_channel(null, channel));
begin
    if key is null and cardinality(workspaces_with('channel:' || channel)) > 1 then
        perform only_candidate('channel', channel, array(
            select distinct n.workspace from notifications n
            where n.user_id = user_id and n.channel_facet = facet(channel) and n.workspace <> ''
        ));
    end if;
    return key;
end $$;

create or replace function mark_read(
    user_id text, ids bigint[] default null, channel text default null, workspace text default null
) returns integer
language plpgsql security definer set search_path = tocsin, pg_temp as $$
declare
    shared text;
    locked tid[];
    marked bigint[];
    workspace_facets integer[];
begin
    perform checked_id('the user id', user_id);
    if channel is not null and workspace is null then
        shared := shared_channel_to_read(user_id, channel);
    end if;
    ids := coalesce(ids, unread_ids(user_id, channel, workspace));
    -- Locks in id order, so that two calls cannot deadlock, and leaves alone the withdrawn rows
    -- that the daemon may be deleting.
    locked := array(
        select n.ctid
        from (select distinct unnest(ids) as id order by 1) asked
        cross join lateral (
            select n.ctid from notifications n
            where n.user_id = mark_read.user_id and n.id = asked.id
              and (n.read_at is null) is true -- Spelt so that the unread index cannot be chosen.
              and is_in(n, mark_read.workspace)
              and exists (
                  select from live_events e
                  where e.id = n.event_id
                    and (mark_read.channel is null or e.channel = mark_read.channel)
                    and (shared is null or e.workspace is null
                        or channel_key(e.workspace, e.channel) = shared)
                  offset 0
              )
            for no key update of n
        ) n
    );
    with updated as (
        update notifications n set read_at = now() where ctid = any (locked)
        returning id, n.workspace as home
    )
    select array_agg(id), array_agg(facet(home)) into marked, workspace_facets
    from (select * from updated order by id) in_order;

    if marked is not null then
        insert into inbox_changes (change, user_id, notification_ids, workspace_facets)
        values ('read', user_id, marked, workspace_facets);
        perform wake('inbox');
    end if;
    return coalesce(cardinality(marked), 0);
end $$;
