-- Moving a user's rows between the list, the archive and a snooze. A row off the list is also read,
-- so the unread count, digests and waiting pushes need know nothing of these places.

create or replace function is_listed(n notifications) returns boolean
language sql immutable
return n.archived_at is null and n.snoozed_until is null;

-- What a row keeps of its category and its channel, and a change of its workspace.
create or replace function facet(value text) returns integer
language sql immutable
return hashtext(coalesce(value, '') collate "C");

-- Whether the row is as that change leaves it.
create or replace function is_after(n notifications, change text) returns boolean
language sql immutable
return case change
    when 'read' then n.read_at is not null
    when 'unread' then n.read_at is null
    when 'archived' then n.archived_at is not null
    when 'unarchived' then n.archived_at is null
    when 'snoozed' then n.snoozed_until is not null
end;

-- Private: tells the user's streams. These changes can be undone and made again without end, so
-- past a thousand, or a thousand rows in one, they all give way to one that says to reload.
create or replace function note_change(
    user_id text, change text, ids bigint[], workspace_facets integer[]
) returns void
language plpgsql as $$
#variable_conflict use_variable
begin
    if cardinality(ids) > 1000
        or exists (select from inbox_changes c where c.user_id = user_id offset 1000) then
        delete from inbox_changes where id = any (array(
            select c.id from inbox_changes c where c.user_id = user_id for update skip locked
        ));
        change := 'reset';
        ids := '{}';
        workspace_facets := '{}';
    end if;
    insert into inbox_changes (change, user_id, notification_ids, workspace_facets)
    values (change, user_id, ids, workspace_facets);
end $$;

-- Private: makes the change to those of the rows that need it, and returns how many did.
create or replace function move_rows(
    user_id text, ids bigint[], workspace text, change text, until timestamptz default null
) returns integer
language plpgsql as $$
#variable_conflict use_variable
declare
    locked tid[];
    moved bigint[];
    workspace_facets integer[];
begin
    perform checked_id('the user id', user_id);
    if ids is null then
        perform refuse('the ids must not be null');
    end if;
    -- In id order, and not the withdrawn rows, as in `mark_read`.
    locked := array(
        select n.ctid
        from (select distinct unnest(ids) as id order by 1) asked
        cross join lateral (
            select n.ctid from notifications n
            where n.user_id = user_id and n.id = asked.id
              and (not is_after(n, change) or n.snoozed_until <> until)
              and is_in(n, workspace)
              and exists (select from live_events e where e.id = n.event_id offset 0)
            for no key update of n
        ) n
    );
    with updated as (
        update notifications n
        set read_at = case when change <> 'unread' then coalesce(n.read_at, now()) end,
            archived_at = case when change = 'archived' then now() end,
            snoozed_until = until,
            returned_at = case when n.snoozed_until is null then n.returned_at else now() end,
            -- Streams send a row again when it comes back to the list.
            xid = case when change in ('unread', 'unarchived') and not is_listed(n)
                then pg_current_xact_id() else n.xid end
        where n.ctid = any (locked)
        returning n.id, n.workspace as home
    )
    select array_agg(id), array_agg(facet(home)) into moved, workspace_facets
    from (select * from updated order by id) in_order;

    if moved is null then
        return 0;
    elsif change <> 'unarchived' then
        perform note_change(user_id, change, moved, workspace_facets);
    end if;
    perform wake('inbox');
    return cardinality(moved);
end $$;

create or replace function mark_unread(user_id text, ids bigint[], workspace text default null)
returns integer
language sql security definer set search_path = tocsin, pg_temp as $$
    select move_rows(user_id, ids, workspace, 'unread')
$$;

create or replace function archive(
    user_id text, ids bigint[] default null, workspace text default null
) returns integer
language sql security definer set search_path = tocsin, pg_temp as $$
    select move_rows(user_id, coalesce(ids, array(
        select n.id from notifications n
        where n.user_id = archive.user_id and is_listed(n) and is_in(n, archive.workspace)
    )), workspace, 'archived')
$$;

create or replace function unarchive(user_id text, ids bigint[], workspace text default null)
returns integer
language sql security definer set search_path = tocsin, pg_temp as $$
    select move_rows(user_id, ids, workspace, 'unarchived')
$$;

create or replace function snooze(
    user_id text, ids bigint[], until timestamptz, workspace text default null
) returns integer
language plpgsql security definer set search_path = tocsin, pg_temp as $$
begin
    if until is null or until > now() + interval '366 days' then
        perform refuse('"until" must be a time at most 366 days from now');
    end if;
    return move_rows(user_id, ids, workspace, 'snoozed', greatest(until, now()));
end $$;
