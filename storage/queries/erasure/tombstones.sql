-- A tombstone's life: it is seen, cancels the events that it names, and is dropped.

-- name: tombstones
select id from tombstones where id > coalesce($1::bigint, 0) order by id limit $2;

-- name: unhashed_addresses
select id, substr(subject, 9) from tombstones
where id = any ($1::bigint[]) and starts_with(subject, 'address:') and address_hash is null;

-- name: hash_address
update tombstones set subject = 'address:', address_hash = $2 where id = $1;

-- name: see_tombstones
-- Notes what was under way when each was first seen, and returns the new ones. Every setter takes
-- one of these locks before it looks whether its user or channel exists.
with seen as (
    update tombstones set seen_at = now() where id = any ($1::bigint[]) and seen_at is null
    returning id, subject, before_event, address_hash, created_at
), writing as materialized (
    select array_agg(virtualtransaction) as writers from pg_locks
    where relation in ('user_records'::regclass, 'channel_records'::regclass)
      and mode = 'RowExclusiveLock'
      and database = (select oid from pg_database where datname = current_database())
), overlapped as (
    insert into overlapped_deletions (subject, before_event, writers)
    select subject, before_event, (table writing) from seen
    where case when subject ~ '^(user|channel):' then (table writing) is not null end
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

-- name: cancel_events
-- Cancels up to $2 of the events that the tombstones name, each with its edits and reactions.
-- Clearing the matched column erases the id, and keeps the event from being found again.
-- An event can slip in between an erasure and its commit, so a later one goes too, unless its
-- user, channel or message has been made again.
with stone as (
    select before_event, address_hash, created_at, scope, named_id as id,
        case scope
            when 'user' then not exists (select from user_records u where u.id = named_id offset 0)
            when 'channel' then not exists (select from channel_records c where c.id = named_id offset 0)
        end as is_gone
    from tombstones, split_part(subject, ':', 1) scope, substr(subject, length(scope) + 2) named_id
    where id = any ($1::bigint[])
), named as (
    -- A workspace's events are erased as a channel's are.
    select e.*, replace(stone.scope, 'workspace', 'channel') as scope, stone.before_event
    from stone
    cross join lateral (
        select id, kind, message_id, pages from events
        where key_hash = case when stone.scope = 'key' then stone.id::uuid end
          and status < 'cancelled'
        union all
        select id, kind, message_id, pages from events
        where stone.scope = 'message' and message_id = stone.id and kind <> 'reaction'
          and status <> 'cancelled'
        union all
        select id, kind, message_id, pages from events
        where stone.scope = 'message' and parent_id = stone.id and kind = 'reaction'
          and status <> 'cancelled'
        union all
        select id, kind, message_id, pages from events
        where stone.scope = 'user' and sender = stone.id
        union all
        select id, kind, message_id, pages from events
        where stone.scope = 'user' and addressee = stone.id
        union all
        select id, kind, message_id, pages from events
        where stone.scope = 'address' and addressee = stone.address_hash::text
          and (status >= 'failed' or created_at <= stone.created_at and run_at > stone.created_at)
        union all
        select id, kind, message_id, pages from events
        where stone.scope = 'channel' and channel = stone.id
        union all
        select id, kind, message_id, pages from events
        where stone.scope = 'workspace' and workspace = stone.id and id < stone.before_event
        offset 0
    ) e
    where e.id < stone.before_event or stone.scope = 'address'
        -- A kind's own channel need not exist.
        or stone.is_gone and e.pages > 0 and (stone.scope = 'user' or e.message_id is not null)
    limit $2
), doomed as (
    select id, scope from named
    union all
    select follower.id, case when named.scope = 'channel' then 'channel' else 'message' end
    from named
    cross join lateral (
        select id from events
        where message_id = named.message_id and kind = 'message_edited' and kind <> 'reaction'
        union all
        select id from events
        where parent_id = named.message_id
          and (kind = 'reaction' or named.scope = 'channel' and channel is null)
        offset 0
    ) follower
    where named.kind not in ('reaction', 'message_edited')
      and (follower.id < named.before_event or not exists (
          select from known_messages m
          where m.message_id = named.message_id
            and m.event_id > greatest(named.before_event, named.id)
          offset 0
      ))
)
update events e
set status = 'cancelled', finished_at = coalesce(e.finished_at, now()), claim = null,
    needs_purge = true, holds_secret = false,
    payload = '{}', progress = null, mentions = null, error = null,
    -- A retracted event keeps its key, so it notes whose deletion should take that too.
    addressee = case
        when erased.is_user or erased.is_channel or e.message_id is not null then null
        when e.addressee is not null then e.addressee
        when e.inserted + e.duplicates + e.skipped <= 1 and e.emails_requested <= 1 then (
            select user_id from notifications where event_id = e.id
            union all select user_id from skipped where event_id = e.id
            union all select user_id from deliveries where event_id = e.id and user_id is not null
            union all select recipient from batch_members where event_id = e.id
            limit 1
        )
    end,
    sender = case when not (erased.is_user or erased.is_channel) then e.sender end,
    dedup_key = case when not (erased.is_user or erased.is_channel) then e.dedup_key end,
    channel = case when not erased.is_channel then e.channel end,
    workspace = case when not erased.is_channel then e.workspace end
from (
    select id, bool_or(scope in ('user', 'address')) as is_user,
        bool_or(scope = 'channel') as is_channel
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
    from tombstones t where t.id = any ($1::bigint[])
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
    delete from overlapped_deletions where id = any ($1::bigint[]) returning subject, before_event
)
insert into tombstones (subject, before_event, seen_at) select *, now() from ended;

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
