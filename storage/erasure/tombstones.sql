-- A tombstone's life: it is seen, cancels the events that it names, and is dropped.

-- name: tombstones
select id from tombstones where id > coalesce($1::bigint, 0) order by id limit $2;

-- name: see_tombstones
-- Notes what was under way when each was first seen, and returns the new ones. Every setter takes
-- one of these locks before it looks whether its user or channel exists.
with seen as (
    update tombstones set seen_at = now() where id = any ($1::bigint[]) and seen_at is null
    returning *
), writing as materialized (
    select array_agg(virtualtransaction) as writers from pg_locks
    where relation in ('user_records'::regclass, 'channel_records'::regclass)
      and mode = 'RowExclusiveLock'
      and database = (select oid from pg_database where datname = current_database())
), overlapped as (
    insert into overlapped_deletions (subject, before_event, workspace, spared, writers)
    select subject, before_event, workspace, spared, (table writing) from seen
    where case when subject ~ '^(user|channel):' and not is_undecided
        then (table writing) is not null end
), addresses as (
    insert into erased_addresses (address_hash, before_event, erased_at)
    select address_hash, pg_sequence_last_value('events_id_seq') + 1, created_at
    from seen where address_hash is not null
)
select id from seen;

-- name: settled_tombstones
-- Those that nothing more can come under: every event that was there when they were seen has
-- finished, for only then can no page in flight have missed them.
with stone as (
    select id, seen_at from tombstones where id = any ($1::bigint[])
)
select id from stone
where not exists (
    select from unfinished_events where created_at <= (select max(seen_at) from stone)
);

-- name: decide_tombstones
-- Finds the workspace that a call meant, once every earlier event has its key and its channel. A
-- name that nobody has is left open until its tombstone has settled ($2), for an event that commits
-- late. If several have it, nothing is erased, and the verdict says so.
with found as (
    select t, workspaces_with(t.subject, t.before_event) as workspaces
    from tombstones t
    where t.id = any ($1::bigint[]) and t.is_undecided and not exists (
        select from events e
        where e.status = 'pending' and e.needs_label and (e.id < t.before_event) is true offset 0
    )
), decided as (
    -- A channel's events that have no workspace go with those of the one that has it.
    update tombstones t
    set is_undecided = false,
        workspace = case when not starts_with(t.subject, 'channel:')
            then coalesce(workspaces[1], '') end
    from found
    where t.id = (found.t).id
      and (cardinality(workspaces) = 1 or workspaces = '{}' and t.id = any ($2::bigint[]))
), ambiguous as (
    delete from tombstones t using found
    where t.id = (found.t).id and cardinality(workspaces) > 1
    returning found.*
), forgotten as (
    delete from ambiguous_erasures
    where exists (table ambiguous) and before_event > 0 and at < now() - interval '24 hours'
)
insert into ambiguous_erasures (before_event, event_ids)
select (t).before_event, array(
    select min(e.id) from events_named_by(t) e where e.workspace = any (workspaces)
    group by e.workspace
)
from ambiguous
on conflict do nothing
returning before_event;

-- name: cancel_events
-- Cancels up to $2 of the events that the tombstones name, each with its edits and reactions.
-- Clearing the matched column erases the id, and keeps the event from being found again.
-- An event can slip in between an erasure and its commit, so a later one goes too, unless its
-- user, channel or message has been made again.
with stone as (
    select t, t.before_event, t.address_hash, t.created_at, scope, name
    from tombstones t, split_part(subject, ':', 1) scope, substr(subject, length(scope) + 2) name
    where t.id = any ($1::bigint[]) and not t.is_undecided
), named as (
    select e.*, stone.scope, stone.before_event
    from stone
    cross join lateral (
        select id, kind, workspace, channel, message_id, pages from events_named_by(stone.t)
        union all
        select id, kind, workspace, channel, message_id, pages from events
        where stone.scope = 'user' and addressee = stone.name
        union all
        select id, kind, workspace, channel, message_id, pages from events
        where stone.scope = 'address' and addressee = stone.address_hash::text
          and (status >= 'failed' or created_at <= stone.created_at and run_at > stone.created_at)
        offset 0
    ) e
    where e.id < stone.before_event or case stone.scope
        when 'address' then true
        when 'user' then e.pages > 0
            and not exists (select from user_records u where u.id = stone.name offset 0)
        -- A kind's own channel need not exist.
        when 'channel' then e.pages > 0 and e.message_id is not null
            and channel_key(e.workspace, e.channel) is null
    end
    limit $2
), doomed as (
    select id, scope from named
    union all
    select follower.id, case when is_place then named.scope else 'message' end
    from named
    cross join lateral (select named.scope in ('channel', 'workspace') as is_place) sort
    cross join lateral (
        select id from events_of_message(named.workspace, named.message_id)
        where kind = 'message_edited'
        union all
        select id from events_under_message(named.workspace, named.message_id)
        where kind = 'reaction' or is_place and channel is null
        offset 0
    ) follower
    where named.kind not in ('reaction', 'message_edited')
      and (follower.id < named.before_event or not exists (
          select from events_of_message(named.workspace, named.message_id) m
          where m.kind <> 'message_edited' and m.id > greatest(named.before_event, named.id)
          offset 0
      ))
), replaced as (
    delete from replacements
    where event_id = any (array(select id from doomed where scope = 'workspace'))
)
update events e
set status = 'cancelled', finished_at = coalesce(e.finished_at, now()), claim = null,
    needs_purge = true, holds_secret = false,
    payload = '{}', progress = null, mentions = null, error = null, wording_error = null,
    -- A retracted event keeps its key, so it notes whose deletion should take that too.
    addressee = case
        when erased.is_user or erased.is_channel or e.message_id is not null then null
        when e.addressee is not null then e.addressee
        when e.inserted + e.duplicates + e.skipped <= 1 and e.emails_requested <= 1 then (
            select user_id from notifications where event_id = e.id
            union all select user_id from skipped where event_id = e.id and user_id is not null
            union all select user_id from deliveries where event_id = e.id and user_id is not null
            union all select recipient from batch_members where event_id = e.id
            union all select '' where e.dedup_key is not null
            limit 1
        )
    end,
    sender = case when not (erased.is_user or erased.is_channel) then e.sender end,
    dedup_key = case when not (erased.is_user or erased.is_channel) then e.dedup_key end,
    channel = case when not erased.is_channel then e.channel end,
    -- Without its workspace, its names would pass for those that have none.
    workspace = case when not erased.is_workspace then e.workspace end,
    key_hash = case when not erased.is_workspace then e.key_hash end,
    message_id = case when not erased.is_workspace then e.message_id end,
    parent_id = case when not erased.is_workspace then e.parent_id end
from (
    select id, bool_or(scope in ('user', 'address')) as is_user,
        bool_or(scope in ('channel', 'workspace')) as is_channel,
        bool_or(scope = 'workspace') as is_workspace
    from doomed group by id
) erased
where e.id = erased.id
returning e.id;

-- name: drop_tombstones
-- Drops each of these that has nothing left to hide. `is true` keeps the planner from the indexes
-- that begin with the event, of which it would read all.
with stone as (
    select t.id, t.before_event, t.address_hash,
        case when starts_with(t.subject, 'user:') then substr(t.subject, 6) end as user_id
    from tombstones t where t.id = any ($1::bigint[]) and not t.is_undecided
)
delete from tombstones
where id = any (array(
    select id from stone t
    where not exists (
        select from notifications n
        where n.user_id = t.user_id and (n.event_id < t.before_event) is true
        union all
        select from deliveries d
        where d.user_id = t.user_id and (d.event_id < t.before_event) is true
        union all
        select from skipped s
        where s.user_id = t.user_id and (s.event_id < t.before_event) is true
        union all
        select from deliveries d where d.address_hash = t.address_hash and d.user_id is null
        union all
        select from skipped s
        where s.address_hash = t.address_hash and (s.event_id < t.before_event) is true
        union all
        select from former_recipients f
        where f.recipient = any (array[t.user_id, t.address_hash::text])
          and (f.event_id < t.before_event) is true
        union all
        select from batches_of b
        where b.recipient = any (array[t.user_id, t.address_hash::text]) and (
            select min(event_id) from batch_members m where m.batch_id = b.id
        ) >= t.before_event is not true
    )
));

-- name: overlapped_deletions
select id from overlapped_deletions
where id > coalesce($1::bigint, 0) and not writers && array(select virtualtransaction from pg_locks)
order by id limit $2;

-- name: repeat_deletions
with ended as (
    delete from overlapped_deletions where id = any ($1::bigint[])
    returning subject, before_event, workspace, spared
)
insert into tombstones (subject, before_event, workspace, spared, seen_at) select *, now() from ended;

-- name: spent_addresses
-- An erased address is needed while an earlier event waits. Its pages would lay a new tombstone.
select id from erased_addresses
where before_event <= coalesce((
    select id from events
    where finished_at is null and (run_at is not null or error is not null) order by id limit 1
), 9223372036854775807) and id > coalesce($1::bigint, 0)
order by before_event, id limit $2;

-- name: drop_addresses
delete from erased_addresses where id = any ($1::bigint[]);

-- name: scheduled_for_deleted
select count(distinct e.id)
from erased_addresses x
join events e on e.addressee = x.address_hash::text and e.id < x.before_event
where e.status = 'pending' and e.run_at > now();
