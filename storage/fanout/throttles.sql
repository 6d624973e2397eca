-- name: take_turns
-- Only one daemon at a time counts under a key.
select pg_advisory_xact_lock(hashtextextended(key::text, 0))
from (
    select distinct hash_in(workspace, key_hash) as key
    from unnest($1::uuid[], $2::text[]) asked (key_hash, workspace) order by 1
) keys;

-- name: admit
-- Returns the recipients in $1 for whom the event $3 passes: with it, no $5 seconds hold more than
-- $4 events. $6 is its own time, or null for a send, $7 its workspace, and $8 is false for a dry
-- run. An event that has passed passes again, so asking twice costs nothing.
with this as (
    select coalesce($6::timestamptz, now()) as at, make_interval(secs => $5) as per,
        hash_in($7::text, $2::uuid) as key
), earlier as materialized (
    -- A row with fewer entries than the limit refuses nothing, so it is only added to.
    select asked.recipient, passed.*, passed.at > this.at - this.per as is_near,
        -- Another daemon may still be working through an older part of a backlog.
        passed.place > t.size - 32 as is_recent
    from this, unnest($1::text[]) asked (recipient)
    cross join lateral (
        select *, cardinality(event_ids) as size from throttles t
        where t.recipient = asked.recipient and t.key_hash = this.key
          and cardinality(event_ids) >= $4
        offset 0
    ) t
    cross join unnest(t.event_ids, t.times) with ordinality as passed (id, at, place)
), crowded as materialized (
    select recipient from earlier where is_near group by recipient having count(*) >= $4
), retracted as (
    select id from (
        select distinct id from earlier where is_near and (recipient in (table crowded)) is true
    ) near
    where $6 is not null
      and case
          when not exists (select from live_events e where e.id = near.id and not is_replaced offset 0)
          then exists (select from events e where e.id = near.id offset 0) end
), standing as materialized (
    select * from earlier where (is_near or is_recent) and id not in (select id from retracted)
), refused as (
    -- It may be older than some that have passed, so the periods that end with those count too.
    select recipient from (
        select recipient, at, count(*) over (
            partition by recipient order by at
            range make_interval(secs => $5) - interval '1 microsecond' preceding
        ) as events
        from (
            select recipient, at from standing
            where is_near and (recipient in (table crowded)) is true
            union all
            select recipient, at from crowded, this
        ) with_this
    ) periods, this
    where events > $4 and periods.at >= this.at and periods.at < this.at + this.per
    except
    select recipient from earlier where id = $3
), admitted as materialized (
    select unnest($1) as recipient except select recipient from refused
), counted as (
    insert into throttles as t (recipient, key_hash, event_ids, times, expires_at)
    select recipient, (select key from this), array_agg(id order by place),
        array_agg(at order by place), now() + make_interval(secs => $5)
    from (
        select recipient, id, at, place from standing
        where id <> $3 and recipient not in (select recipient from refused)
        union all
        select recipient, $3, at, null from admitted, this
    ) passed
    where $8
    group by recipient
    on conflict (recipient, key_hash) do update
    set event_ids = case when cardinality(t.times) < $4 then t.event_ids end || excluded.event_ids,
        times = case when cardinality(t.times) < $4 then t.times end || excluded.times,
        expires_at = excluded.expires_at
    where cardinality(t.times) >= $4 or $3 <> all (t.event_ids)
)
select recipient from admitted;
