-- Private: how names are looked up. A key, message, channel or group means something only inside its
-- workspace, so a query finds one through these functions. They are written as the indexes are,
-- and a query that matches a name itself must do the same. A null workspace is "none".

create or replace function events_with_key(workspace text, key_hash uuid) returns setof events
language sql stable as $$
    select * from events e where e.key_hash = $2 and coalesce(e.workspace, '') = coalesce($1, '')
$$;

-- Events of one key with the same fingerprint are repeats of each other. `live_events` spells this
-- out, since the application's role may not call private functions.
create or replace function fingerprint_of(kind text, payload jsonb, run_at timestamptz) returns bytea
language sql stable
return sha256(convert_to(format('%s %s %s', extract(epoch from run_at), payload, kind), 'UTF8'));

-- The waiting event whose turn it is: one that has begun, or else the first to come due.
create or replace function next_with_key(workspace text, key_hash uuid) returns setof events
language sql stable as $$
    select * from events_with_key($1, $2) o
    where o.status = 'pending' and exists (select from live_events l where l.id = o.id offset 0)
    order by o.attempts + o.pages = 0, o.due_at, o.id limit 1
$$;

-- That event, unless another with the key is being fanned out.
create or replace function turn_of_key(workspace text, key_hash uuid) returns setof events
language sql stable as $$
    select * from next_with_key($1, $2)
    where not exists (select from events_with_key($1, $2) o where o.status = 'processing' offset 0)
$$;

-- The event, if it has the key, has begun, and has been neither withdrawn nor replaced.
create or replace function holder_of_key(event_id bigint, workspace text, key_hash uuid)
returns table (id bigint)
language sql stable as $$
    select e.id from (select id, key_hash, workspace, pages from events where id = $1 offset 0) e
    where e.key_hash = $3 and coalesce(e.workspace, '') = coalesce($2, '') and e.pages > 0
      and exists (select from live_events l where l.id = e.id and not is_replaced offset 0)
$$;

-- The events with the key that may have dealt with each recipient. A key may have very many events,
-- such as a "welcome" for each user, and a recipient may have had very many. So this reads more and
-- more of both lists, and answers from the one that ends first.
create or replace function earlier_with_key(workspace text, key_hash uuid, recipients text[])
returns table (event_id bigint, recipient text)
language plpgsql stable set enable_seqscan = off set enable_bitmapscan = off as $$
declare
    most bigint := 16; -- For each recipient.
    ids bigint[];
    owners text[];
begin
    loop
        ids := array(select id from events_with_key($1, $2) limit most);
        if cardinality(ids) < most then
            return query select e.id, unnest($3) from unnest(ids) one, holder_of_key(one, $1, $2) e;
            return;
        end if;
        select array_agg(had.event_id), array_agg(had.who) into ids, owners
        from (
            select h.event_id, who from unnest($3) who cross join lateral (
                select n.event_id from notifications n where n.user_id = who
                union all
                select s.event_id from skipped s where s.user_id = who
                union all
                select m.event_id from batches_of b cross join lateral (
                    select m.event_id from batch_members m where m.batch_id = b.id offset 0
                ) m
                where b.recipient = who
                offset 0
            ) h
            limit most * cardinality($3)
        ) had;
        if ids is null or cardinality(ids) < most * cardinality($3) then
            return query select distinct e.id, who
                from unnest(ids, owners) had (id, who), holder_of_key(had.id, $1, $2) e;
            return;
        end if;
        most := 4 * most;
    end loop;
end $$;

-- The message, each time that it was sent, and its edits.
create or replace function events_of_message(workspace text, message_id text) returns setof events
language sql stable as $$
    select * from events e
    where e.message_id = $2 and coalesce(e.workspace, '') = coalesce($1, '') and e.kind <> 'reaction'
$$;

-- The event that is due, and was waiting for this one because it has the same message or key.
create or replace function event_after(
    event_id bigint, kind text, workspace text, message_id text, key_hash uuid
) returns table (id bigint)
language sql stable as $$
    select coalesce(
        (
            select o.id from events_of_message($3, $4) o
            where $2 <> 'reaction' and o.id > $1 and o.status = 'pending' and o.due_at <= now()
            order by o.id limit 1
        ),
        (select o.id from next_with_key($3, $5) o where o.due_at <= now())
    )
$$;

-- Its replies and reactions.
create or replace function events_under_message(workspace text, message_id text)
returns setof events
language sql stable as $$
    select * from events e where e.parent_id = $2 and coalesce(e.workspace, '') = coalesce($1, '')
$$;

-- The replies to a message that have been pruned.
create or replace function past_replies(workspace text, message_id text)
returns setof past_messages
language sql stable as $$
    select * from past_messages m where m.parent_id = $2 collate "C" and m.workspace = coalesce($1, '')
$$;

-- A reply can overtake its parent, so this takes events whatever their status. A message that
-- failed or was retracted may have been sent again: its newest live copy is the true one.
create or replace function known_message(workspace text, message_id text)
returns table (event_id bigint, parent_id text, channel text, sender text, is_live boolean)
language sql stable as $$
    select e.id, e.parent_id, e.channel, e.sender,
        e.status <> 'failed' and exists (select from live_events l where l.id = e.id offset 0)
    from events_of_message($1, $2) e where e.kind <> 'message_edited'
    union all
    select 0, m.parent_id, m.channel, m.sender, true from past_messages m
    where m.message_id = $2 and m.workspace = coalesce($1, '')
    order by 5 desc, 1 desc limit 1
$$;

-- Whether the tombstone reaches into the workspace. `live_events` spells this out, since the
-- application's role, which reads it through the public views, may not call private functions.
create or replace function reaches(t tombstones, workspace text) returns boolean
language sql immutable
return t.workspace = coalesce(workspace, '') is not false and workspace = any (t.spared) is not true;

-- The events that a tombstone names, whether they came before it or after.
create or replace function events_named_by(t tombstones) returns setof events
language sql stable as $$
    select e.*
    from split_part(t.subject, ':', 1) sort
    cross join substr(t.subject, length(sort) + 2) name
    -- A range of workspaces, so that one scan of an index serves for one of them or for all.
    cross join coalesce(t.workspace, '') first
    cross join coalesce(t.workspace, (select max(workspace) from events), '') last
    cross join lateral (
        select * from events
        where key_hash = case when sort = 'key' then name::uuid end and status < 'cancelled'
          and coalesce(workspace, '') between first and last
        union all
        select * from events
        where sort = 'message' and message_id = name and kind <> 'reaction'
          and status <> 'cancelled' and coalesce(workspace, '') between first and last
        union all
        select * from events
        where sort = 'message' and parent_id = name and kind = 'reaction'
          and status <> 'cancelled' and coalesce(workspace, '') between first and last
        union all
        select * from events
        where sort = 'channel' and channel = name and coalesce(workspace, '') between first and last
        union all
        select * from events where sort = 'user' and sender = name
        union all
        select * from events where sort = 'workspace' and workspace = name and id < t.before_event
        offset 0
    ) e
    where reaches(t, e.workspace)
$$;

-- Within this, an address gets one email and a webhook one call: the event's key, or else the event.
create or replace function once_scope(workspace text, key_hash uuid, event_id bigint) returns text
language sql stable
return coalesce(key_hash || coalesce(' ' || workspace, ''), event_id::text);

-- For a name that is stored only as a hash, such as a throttle's key.
create or replace function hash_in(workspace text, hash uuid) returns uuid
language sql stable
return coalesce(short_hash(hash || workspace), hash);

create or replace function name_hash(workspace text, sort text, name text) returns uuid
language sql stable
return hash_in(workspace, short_hash(sort || ':' || name));

create or replace function has_used(workspace text, sort text, name text) returns boolean
language plpgsql stable set enable_seqscan = off as $$
begin
    return exists (select from used_names u where u.name_hash = name_hash(workspace, sort, name));
end $$;

create or replace function note_used(workspace text, sort text, name text) returns void
language sql as $$
    insert into used_names select name_hash($1, $2, $3) where not has_used($1, $2, $3)
$$;

-- The members of the workspace's own group if it has ever had one of that name, or else of the
-- shared one.
create or replace function members_of_group(workspace text, group_id text)
returns setof group_members
language sql stable as $$
    select * from group_members g
    where g.group_id = $2
      and g.workspace = (select case when $1 is not null and has_used($1, 'group', $2)
          then $1 else '' end)
$$;

-- The channels that have this name, in any workspace.
create or replace function channels_named(channel text) returns setof channel_records
language sql stable as $$
    select * from channel_records c where coalesce(c.external_id, c.id) = $1
$$;

create or replace function own_channel(workspace text, channel text) returns setof channel_records
language sql stable as $$
    select * from channels_named($2) c where coalesce(c.workspace, '') = coalesce($1, '')
$$;

-- The `id` of the channel that an event uses, or null. It is the workspace's own if it has ever had
-- one of that name, or else the shared one. For an event with no workspace it is the shared one, or
-- else the only one.
create or replace function channel_key(workspace text, channel text) returns text
language plpgsql stable set enable_seqscan = off as $$
declare
    key text := (select id from own_channel(workspace, channel));
begin
    if key is not null or channel is null then
        return key;
    elsif workspace is null then
        return (
            select min(id) from (select id from channels_named(channel) limit 2) c
            having count(*) = 1
        );
    end if;
    return (
        select id from own_channel(null, channel) where not has_used($1, 'channel', channel)
    );
end $$;

-- That channel's row. It spares the usual case the cost of a call, for queries that ask per event.
create or replace function channel_of(workspace text, channel text) returns setof channel_records
language sql stable as $$
    select * from own_channel($1, $2)
    union all
    select * from channel_records c where $2 is not null and c.id = (select channel_key($1, $2))
    limit 1
$$;
