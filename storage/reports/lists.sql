-- The console's lists. Each reads the events from `q.low` up to `q.high`, newest first, and gives
-- an event's id and a key that orders its rows. `asked` goes before each, and is folded into it,
-- so that a status that has an index of its own is read by that index.

-- name: asked
with q as not materialized (
    select $1::bigint as low, $2::bigint as high, $3::text as after, $4::bigint as event,
        $5::text as kind, $6::text as workspace, $7::timestamptz as since, $8::timestamptz as until,
        $9::text as status, $10::text[] as media, $11::text as reason,
        -- A failure or an unsubscribe counts from when it came, and anything else from its event's
        -- time.
        $9 in ('failed', 'given_up') is true as is_of_failures,
        $9 in ('failed', 'given_up', 'unsubscribed') is true as has_own_time
), chosen as not materialized (
    select e.* from events e, q
    where e.id between q.low and q.high
      and (q.kind is null or e.kind = q.kind)
      and (q.workspace is null or coalesce(e.workspace, e.payload ->> 'workspace') = q.workspace)
      and (q.since is null or q.has_own_time or event_time(e.created_at, e.run_at) >= q.since)
      and (q.until is null or q.has_own_time or event_time(e.created_at, e.run_at) < q.until)
), found as not materialized (

-- name: ending
)
select found.* from found, q
where found.event_id between q.low and q.high
  and (q.after is null or found.event_id < q.high or found.key collate "C" < q.after)
  and (q.event is null or found.event_id = q.event)
order by found.event_id desc, found.key collate "C" desc
limit $12

-- name: events
select e.id as event_id, '' as key, e.id
from chosen e, q
where case q.status
        when 'due' then e.finished_at is null and e.due_at <= now()
        when 'scheduled' then e.status = 'pending' and e.due_at > now() and e.error is null
        when 'retrying' then e.finished_at is null and e.error is not null
        when 'processing' then e.status = 'processing'
        when 'done' then e.status = 'done'
        when 'cancelled' then e.status = 'cancelled'
        when 'failed' then e.status = 'failed'
            and (e.finished_at >= q.since) is not false and (e.finished_at < q.until) is not false
        else true
    end
  and (q.reason is null or strpos(lower(e.error), lower(q.reason)) > 0)
  and (q.media is null or exists (
      select from deliveries d where d.event_id = e.id and d.medium::text = any (q.media) offset 0
  ))

-- name: deliveries
select e.id as event_id, lpad(d.id::text, 19, '0') as key, d.id
from chosen e
join (
    select d.event_id as listed_under, d.* from deliveries d
    union all
    -- A batch's delivery is filed under its newest event.
    select m.event_id, d.* from q, batch_members m
    join deliveries d on d.batch_id = m.batch_id and d.event_id <> m.event_id
    where m.event_id = q.event
    union all
    -- And a digest is listed for each other kind in it, under the newest event of that kind.
    select m.event_id, d.* from q, chosen member
    join batch_members m on m.event_id = member.id
    join deliveries d on d.batch_id = m.batch_id and d.event_id <> m.event_id
    where q.kind is not null and q.event is null and m.event_id = (
        select n.event_id from batch_members n
        where n.batch_id = m.batch_id and (select kind from events where id = n.event_id) = q.kind
        order by n.event_id desc limit 1
    )
) d on d.listed_under = e.id
cross join q
where d.listed_under between q.low and q.high
  and case q.status
        when 'pending' then d.finished_at is null
        when 'due' then d.finished_at is null and (d.due_at <= now() or d.status = 'sending')
        when 'retrying' then d.finished_at is null and is_retry(d.wait_reason)
        when 'scheduled' then d.finished_at is null and d.due_at > now()
            and not is_retry(d.wait_reason)
        when 'sending' then d.status = 'sending'
        when 'sent' then d.status = 'sent'
        when 'cancelled' then d.status = 'cancelled'
        when 'failed' then d.status = 'failed'
        when 'given_up' then d.status = 'failed'
            and exists (select from given_up_deliveries g where g.id = d.id offset 0)
        when 'unsubscribed' then d.status = 'sent' and exists (
            select from unsubscribed_deliveries u
            where u.address_hash = d.address_hash and u.id = d.id
              and (u.at >= q.since) is not false and (u.at < q.until) is not false
            offset 0
        )
        else true
    end
  and (not q.is_of_failures
      or (d.finished_at >= q.since) is not false and (d.finished_at < q.until) is not false)
  and (q.media is null or d.medium::text = any (q.media))
  and (q.reason is null or strpos(lower(coalesce(d.error, 'none')), lower(q.reason)) > 0)

-- name: skips
select e.id as event_id, concat_ws(' ', s.user_id, s.medium, s.place) as key, e.kind, e.workspace,
    event_time(e.created_at, e.run_at) as at, s.user_id, s.medium, 'skipped' as status, s.reason,
    null::timestamptz as until
from chosen e
join (
    select event_id, user_id, medium, reason, ctid as place from skipped
    union all
    select event_id, user_id, 'push', push_skip, null from notifications where push_skip is not null
) s on s.event_id = e.id
cross join q
where s.event_id between q.low and q.high
  and (q.media is null or s.medium = any (q.media))
  and (q.reason is null or s.reason = lower(q.reason))
  and exists (select from live_events l where l.id = e.id offset 0)
  and not exists (select from deletions_after(e.id, s.user_id) offset 0)

-- name: inbox
-- Each half stops at a page's worth, since a union would otherwise read a whole broadcast.
select event_id, user_id as key, kind, workspace, event_time(created_at, run_at) as at, user_id,
    'in_app' as medium, state as status, null as reason, null::timestamptz as until
from (
    (
        select n.event_id, n.user_id, state, e.kind, e.workspace, e.created_at, e.run_at
        from chosen e join live_notifications n on n.event_id = e.id, q,
            reading_state(n.read_at, n.archived_at, n.snoozed_until) state
        where n.event_id between q.low and q.high
          and (q.after is null or n.event_id < q.high or n.user_id < q.after)
          and (q.status is null or state = q.status)
        order by n.event_id desc, n.user_id desc limit $12
    ) union all (
        -- A row that counts several events is filed under the newest.
        select m.event_id, m.recipient, state, e.kind, e.workspace, e.created_at, e.run_at
        from q cross join chosen e
        join live_members m on m.event_id = e.id and m.medium = 'in_app'
        left join lateral (
            select n.* from counted_events r
            join notifications n on n.event_id = r.row_event_id and n.user_id = r.user_id
            where r.event_id = m.event_id and r.user_id = m.recipient offset 0
        ) n on true
        cross join reading_state(n.read_at, n.archived_at, n.snoozed_until) state
        where e.id = q.event and n.event_id is distinct from e.id
          and (q.after is null or m.recipient < q.after)
          and (q.status is null or state = q.status)
        order by m.recipient desc limit $12
    )
) inbox_rows

-- name: waiting
select e.id as event_id, m.recipient || ' ' || m.medium as key, e.kind, e.workspace,
    event_time(e.created_at, e.run_at) as at, case when m.is_user then m.recipient end as user_id,
    m.medium, 'held' as status, null as reason, m.due_at as until,
    m.batch_id, m.purpose, m.key as batch_key, m.size, m.held_by,
    digest_obstacle(m.batch_id) as obstacle
from chosen e join live_members m on m.event_id = e.id, q
where m.event_id between q.low and q.high and m.due_at is not null
  and (q.media is null or m.medium = any (q.media))
  and (q.reason is null or split_part(coalesce(m.held_by, m.purpose), ': ', 1) = lower(q.reason))

-- name: feedback
-- The newest $6 below the id $1. It leaves out what a reply says.
select id, at, type, event_id, kind, workspace, user_id, address,
    coalesce(data ->> 'reason', data ->> 'category') as detail
from feedback
where (id < $1) is not false and ($2::text is null or type = $2) and ($3::text is null or kind = $3)
  and ($4::text is null or workspace = $4) and (at >= $5) is not false and (at < $7) is not false
order by id desc limit $6

-- name: accounts
-- Those in trouble come first.
select * from accounts
where ($1::text is null or state = $1) and ($2::text is null or workspace = $2)
order by array_position('{paused,failing,unchecked}', state), workspace, provider
offset $3 limit $4

-- name: extent
select min(id), max(id) from events;

-- name: first_since
-- No event before this one has happened since $1. Ids alone would miss those that were scheduled.
select min(id) from (
    select id from events where finished_at >= $1
    union all
    select id from events where status = 'processing'
    union all
    select id from events
    where status = 'pending' and needs_label and event_time(created_at, run_at) >= $1
    union all
    select id from events
    where status = 'pending' and not needs_label and event_time(created_at, run_at) >= $1
    offset 0
) recent;

-- name: reached
select created_at from events where id >= $1 order by id limit 1;
