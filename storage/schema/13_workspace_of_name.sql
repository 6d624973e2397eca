-- Private: which workspace a name means, when it is given without one. It means the one that has no
-- workspace, and else the one in the only workspace that has it.
--
-- Each function returns the workspaces that it may mean, with '' for none: an empty list if the
-- name is unknown, and two of them if it is ambiguous. The application's connection may keep for
-- hours a plan that it made while the tables were small, so they ask for index scans.

-- `first` and `last` are the least and the greatest of those that have the name.
create or replace function candidates(first text, last text) returns text[]
language sql immutable
return case when first is null then '{}' when first in ('', last) then array[first]
    else array[first, last] end;

create or replace function only_candidate(what text, name text, candidates text[]) returns text
language plpgsql as $$
begin
    if cardinality(candidates) > 1 then
        perform refuse('several workspaces have the %s %s; pass the workspace that you mean',
            what, to_json(left(name, 80))::text);
    end if;
    return candidates[1];
end $$;

create or replace function workspaces_with_channel(channel text) returns text[]
language plpgsql stable set enable_seqscan = off as $$
declare
    found text[] := array(
        select coalesce(c.workspace, '') from channels_named(channel) c order by 1 limit 2
    );
begin
    return case when found[1] = '' then '{""}' else found end;
end $$;

-- A chat event has no workspace while its channel is in doubt, which is not the same as having none.
create or replace function is_placed(e events) returns boolean
language sql immutable
return e.workspace is not null or e.message_id is null or e.pages > 0
    or not e.needs_label and e.status <> 'failed';

-- With a `channel`, only the messages in it count. A pruned one counts, since it may have reactions.
create or replace function workspaces_with_message(
    message_id text, channel text default null, before_event bigint default null,
    counts_edits boolean default false
) returns text[]
language plpgsql stable set enable_seqscan = off as $$
begin
    return (
        select candidates(min(first), max(last)) from (
            select min(coalesce(e.workspace, '')), max(coalesce(e.workspace, '')) from events e
            where e.message_id = $1 and e.kind <> 'reaction' and is_placed(e)
              and (e.kind <> 'message_edited' or counts_edits)
              and (e.channel = $2) is not false and (e.id < before_event) is not false
            union all
            select min(m.workspace), max(m.workspace) from past_messages m
            where m.message_id = $1 and (m.channel = $2) is not false
        ) holders (first, last)
    );
end $$;

-- For a chat event that names no workspace. `message_id` is the one that it follows, if any.
create or replace function workspaces_for_chat(channel text, message_id text) returns text[]
language plpgsql stable as $$
declare
    found text[] := case when channel is null then '{}' else workspaces_with_channel(channel) end;
begin
    if message_id is null then
        return found;
    elsif found = '{}' then
        return workspaces_with_message(message_id);
    elsif found = '{""}' then -- Any workspace may use a shared channel.
        return coalesce(nullif(workspaces_with_message(message_id, channel), '{}'), found);
    end if;
    return found;
end $$;

-- For a tombstone's subject, among the events before `before_event`, retracted ones included. An
-- event that names a channel and no workspace makes no channel of its own, so it does not count.
create or replace function workspaces_with(subject text, before_event bigint default null)
returns text[]
language plpgsql stable set enable_seqscan = off as $$
declare
    name text := substr(subject, strpos(subject, ':') + 1);
begin
    case split_part(subject, ':', 1)
    when 'key' then return (
        select candidates(min(coalesce(workspace, '')), max(coalesce(workspace, ''))) from events e
        where key_hash = name::uuid and is_placed(e) and (id < before_event) is not false
    );
    when 'message' then return workspaces_with_message(name, null, before_event, true);
    when 'channel' then return (
        select candidates(min(coalesce(workspace, '')), max(coalesce(workspace, ''))) from events
        where channel = name and coalesce(workspace, '') > '' and (id < before_event) is not false
    );
    end case;
end $$;

-- For a call that has found the name in two ways.
create or replace function either(some_found text[], others text[]) returns text[]
language sql immutable
return (select candidates(min(w collate "C"), max(w collate "C")) from unnest(some_found || others) w);

-- The events that are hidden only until the daemon knows which workspace an erasure meant. Their
-- work waits, since it may turn out to be wanted. Every claim asks, and there are seldom any.
create or replace function undecided_events() returns bigint[]
language plpgsql stable as $$
begin
    if not exists (select from tombstones where is_undecided) then
        return '{}';
    end if;
    return array(
        select e.id from tombstones t cross join events_named_by(t) e
        where t.is_undecided and e.id < t.before_event
    );
end $$;

create or replace function undecided_batches() returns bigint[]
language plpgsql stable as $$
begin
    return array(
        select m.batch_id from unnest(undecided_events()) e (id)
        cross join lateral (select batch_id from batch_members m where m.event_id = e.id offset 0) m
    );
end $$;
