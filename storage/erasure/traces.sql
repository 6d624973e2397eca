-- Deletes what else names a deleted user or channel. Each query takes the tombstones $1, changes
-- up to $2 rows of each kind, and says whether there may be more.

-- name: erase_strays
-- A table's rows whose user or channel is gone. A setter that runs beside a deletion still sees
-- what is being deleted, so it may add to it.
with stone as (
    select scope, substr(subject, length(scope) + 2) as id, nullif(workspace, '') as workspace
    from tombstones, split_part(subject, ':', 1) scope where id = any ($1::bigint[])
), gone_users as (
    select id from stone
    where scope = 'user' and not exists (select from user_records u where u.id = stone.id offset 0)
), gone_channels as (
    -- The two keys that `ensure_channel` may have given it.
    select key as id
    from stone, unnest(array[id, name_hash(workspace, 'channel', id)::text]) key
    where scope = 'channel' and not exists (select from channel_records c where c.id = key offset 0)
), erased as (
    delete from {table} where ctid = any (array(
        select ctid from {table} where {is_stray} limit $2 for update skip locked
    ))
    returning 1
)
select count(*) >= $2 from erased;

-- name: erase_traces
with stone as (
    select t, t.before_event, t.address_hash,
        case when starts_with(t.subject, 'user:') then substr(t.subject, 6) end as user_id,
        case when starts_with(t.subject, 'channel:') then substr(t.subject, 9) end as channel,
        case when starts_with(t.subject, 'workspace:') then substr(t.subject, 11) end as workspace
    from tombstones t where t.id = any ($1::bigint[]) and not t.is_undecided
), recipients as (
    select user_id as id from stone union all select address_hash::text from stone
), emptied as (
    delete from batches where id = any (array(
        select b.id from recipients r cross join lateral (
            select id from batches_of b
            where b.recipient = r.id
              and not exists (select from batch_members m where m.batch_id = b.id offset 0)
            limit $2
        ) b limit $2
    ))
    returning 1
), throttled as (
    delete from throttles where ctid = any (array(
        select ctid from throttles where recipient = any (array(select id from recipients)) limit $2
    ))
    returning 1
), present as (
    delete from presence where user_id = any (array(select user_id from stone))
), links as (
    delete from contact_links
    where user_id = any (array(select user_id from stone))
       or workspace = any (array(select workspace from stone))
), written as (
    update past_messages set sender = null where ctid = any (array(
        select ctid from past_messages where sender = any (array(select user_id from stone))
        limit $2
    ))
    returning 1
), threads as (
    delete from past_messages where ctid = any (array(
        select m.ctid from stone cross join lateral (
            select ctid from past_messages m
            where m.channel = stone.channel and reaches(stone.t, nullif(m.workspace, ''))
            union all
            select ctid from past_messages m where m.workspace = stone.workspace and m.workspace <> ''
        ) m
        limit $2
    ))
    returning 1
), departed as (
    delete from departures where before_event = any (array(
        select d.before_event from stone cross join lateral (
            select before_event from departures d where d.user_id = stone.user_id
            union all
            select before_event from departures d where d.workspace = stone.workspace
            union all
            select before_event from departures d
            where d.workspace = coalesce((stone.t).workspace, '') and d.channel = stone.channel
            offset 0
        ) d
        where d.before_event < stone.before_event
        limit $2
    ))
    returning 1
), keys as (
    -- These were retracted with nothing to show whom they were for, so each may be this person's.
    update events set dedup_key = null, addressee = null where id = any (array(
        select id from events
        where addressee = '' and id + 0 < (
            select max(before_event) from stone where num_nonnulls(user_id, address_hash) > 0
        )
        limit $2
    ))
    returning 1
)
select count(*) >= $2 from (
    table emptied union all table throttled union all table written
    union all table threads union all table departed union all table keys
) erased;
