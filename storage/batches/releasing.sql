-- name: work
-- One look tells an idle releaser that it has nothing to do. It asks about leavers only if $1, and
-- about the priorities in $2.
select $1 and exists (
        select from events e
        where e.status = 'cancelled' and e.needs_purge
          and exists (select from batch_members m where m.event_id = e.id offset 0)
    ),
    exists (select from hold_reviews order by id),
    exists (select from batch_leftovers where due_at <= now()),
    exists (select from notifications where snoozed_until <= now()),
    array(
        select p from unnest($2::smallint[]) p
        where exists (select from batches b where b.priority = p and b.due_at <= now() offset 0)
    );

-- name: review
-- Brings forward what waits on a user's own clock, which has changed: quiet hours, a pause, or the
-- time of their digest. It is checked again before it goes.
with reviewed as (
    delete from hold_reviews
    where id = any (array(select id from hold_reviews order by id limit $1 for update skip locked))
    returning user_id
), waiting as (
    update batches set due_at = now()
    where id = any (array(
        select b.id from (select distinct user_id from reviewed) r
        cross join lateral (select * from batches_of b where b.recipient = r.user_id offset 0) b
        where b.due_at > now() and (b.held_by is not null or b.purpose = 'digest')
    ))
), deferred as (
    update deliveries set due_at = now(), stale_at = stale_at - (due_at - now())
    where user_id = any (array(select user_id from reviewed)) and status = 'pending'
      and due_at > now() and wait_reason = 'user_hold'
)
select count(*) from reviewed;

-- name: lock_due
-- The longest due after the cursor ($4, $5): up to $2 batches and $3 members, but at least one.
-- The envelopes in $6 are left to other daemons.
select due_at, id from (
    select due_at, id, sum(size) over (order by due_at, id) - size as size_before
    from (
        select id, size, due_at from batches
        where priority = $1 and due_at <= now()
          and (due_at, id) > (coalesce($4::timestamptz, '-infinity'), $5)
          and concat(kind, ' ', envelope) <> all ($6::text[])
          and id <> all ((select undecided_batches())::bigint[])
        order by due_at, id limit $2 for no key update skip locked
    ) locked
) weighed
where size_before < $3
order by due_at, id;

-- name: put_off_first
update batches set due_at = now() + make_interval(secs => $2), held_by = coalesce($3, held_by)
where id = (
    select id from batches where priority = $1 and due_at <= now()
    order by due_at, id limit 1 for no key update skip locked
);

-- name: batches
select b.id, b.recipient, b.is_user, b.address, b.medium, b.purpose, b.workspace, b.kind,
    b.envelope, b.key, b.priority, b.unless_read, b.ready_at, b.due_at, b.reopens_for, b.size,
    case when b.purpose = 'digest' then (
        select sent.ready_at from batches sent
        where sent.recipient = b.recipient and sent.key_hash = b.key_hash and not sent.is_open
          and sent.id <> b.id
        order by sent.id desc limit 1
    ) end,
    now()
from batches b where b.id = any ($1::bigint[])
order by b.id;

-- name: members
-- Groups each batch's members by all that the gate asks, so that a large batch is a few rows.
-- A digest shows a member by its inbox row if it has one, which may be a later event's. Any other
-- batch prefers the text that the member brought.
select m.batch_id, c.type, c.category,
    -- Text that has been erased is left blank.
    e.id is not null and (c.title <> '' or c.body <> '') is true
    and not exists (select from deletions_after(m.event_id, m.recipient) offset 0)
    and (b.is_user or not exists (
        select from tombstones t
        where t.subject = 'address:' and t.address_hash::text = m.recipient
          and e.created_at <= t.created_at and t.created_at < b.ready_at
        offset 0
    )) as is_live,
    m.expires_at <= now() is true as has_expired, n.read_at is not null as is_read,
    e.message_id is not null as is_chat,
    exists (
        select from events_left l where l.user_id = m.recipient and l.event_id = m.event_id offset 0
    ) as has_left,
    e.is_replaced is true,
    place.level::text, place.is_muted, place.muted_until, m.expires_at is null as can_go_stale,
    max(starts_at(e.created_at, e.run_at)),
    array_agg(m.event_id), array_agg(m.variant), array_agg(m.expires_at),
    array_agg(c.event_id), array_agg(c.variant), array_agg(n.id),
    array_agg(octet_length(c.title) + octet_length(c.body)),
    array_agg(case when not shown.by_row then c.extras::text end)
from unnest($1::bigint[]) asked (id)
cross join lateral (select * from batches b where b.id = asked.id offset 0) b
cross join lateral (select * from batch_members m where m.batch_id = asked.id offset 0) m
left join lateral (select * from live_events e where e.id = m.event_id offset 0) e on true
left join lateral (
    select row_event_id from counted_events r
    where r.event_id = m.event_id and r.user_id = m.recipient offset 0
) counted on true
left join lateral (
    select * from notifications n
    where n.event_id = coalesce(counted.row_event_id, m.event_id) and n.user_id = m.recipient
    offset 0
) n on true
cross join lateral (
    select n.id is not null and (m.variant is null or b.purpose = 'digest') as by_row
) shown
left join lateral (
    select event_id, variant, type, category, title, body, extras from contents c
    where c.event_id = case when shown.by_row then n.event_id else m.event_id end
      and c.variant = case when shown.by_row then n.variant else m.variant end
    offset 0
) c on true
left join lateral (
    select * from memberships s
    where e.channel is not null and s.channel = (select channel_key(e.workspace, e.channel))
      and s.user_id = m.recipient
    offset 0
) place on true
group by 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13;

-- name: unsubscribed
select asked.address_hash, asked.workspace, array_agg(category)
from unnest($1::uuid[], $2::text[]) as asked (address_hash, workspace)
cross join lateral (
    select category from unsubscribed_from(asked.address_hash, short_hash(asked.workspace)) offset 0
) u
group by 1, 2;

-- name: texts
-- `most` is the most characters of a body. A counted row is stale while an event in its text has
-- been retracted and the text has yet to be made again.
select asked.event_id, asked.variant, asked.user_id,
    c.type, c.category, c.title, left(coalesce(c.plain_body, c.body), asked.most), c.url,
    case when $5 then c.html end, c.locale, null, c.extras,
    (select data from push_data(e.payload)),
    counted.batch_id,
    exists (
        select from unnest(counted.newest) part (id)
        where not exists (select from live_events l where l.id = part.id offset 0)
          -- No text is made again for one that has been pruned.
          and exists (select from events e where e.id = part.id offset 0)
    )
from unnest($1::bigint[], $2::bigint[], $3::text[], $4::integer[])
    as asked (event_id, variant, user_id, most)
cross join lateral (
    select * from contents c where c.event_id = asked.event_id and c.variant = asked.variant
    offset 0
) c
cross join lateral (select payload from events e where e.id = asked.event_id offset 0) e
left join lateral (
    select * from counted_events r
    where r.event_id = asked.event_id and r.user_id = asked.user_id offset 0
) counted on true;

-- name: remove_members
-- One with a reason has been dropped. One without is moving to another batch, or was retracted.
with gone as (
    delete from batch_members m
    using unnest($1::bigint[], $2::text[], $3::text[], $4::text[], $5::boolean[])
        as removed (event_id, recipient, medium, reason, is_user)
    where m.event_id = removed.event_id and m.recipient = removed.recipient
      and m.medium = removed.medium
    returning removed.*, m.variant, m.batch_id
), former as (
    insert into former_recipients (event_id, recipient, variant)
    select event_id, recipient, variant from gone where variant is not null
)
insert into skipped (event_id, user_id, medium, reason, address, address_hash)
select event_id, case when is_user then recipient end, medium, reason,
    case when not is_user then (select address from batches b where b.id = gone.batch_id) end,
    case when not is_user then recipient::uuid end
from gone
where reason is not null;

-- name: put_off
update batches b
set ready_at = later.ready_at, due_at = later.due_at, held_by = later.held_by, size = later.size
from unnest($1::bigint[], $2::timestamptz[], $3::timestamptz[], $4::text[], $5::integer[])
    as later (id, ready_at, due_at, held_by, size)
where b.id = later.id;

-- name: discard
delete from batches where id = any ($1::bigint[]);

-- name: release
-- A batch goes to its address or, if it has none, to each of its user's devices. An email takes
-- the concurrency key of its newest member with files, or else of its newest. What is sensitive
-- may go past the workspace's own account, and so must not queue behind that account's messages.
with released as (
    update batches b
    set is_open = false, due_at = null, held_by = null, address = null, size = sent.size,
        ready_at = sent.ready_at
    from unnest(
        $1::bigint[], $2::integer[], $3::timestamptz[], $4::bigint[], $5::bigint[],
        $6::timestamptz[], $7::text[], $8::uuid[], $9::text[]
    ) as sent (
        id, size, ready_at, event_id, notification_id, stale_at, address, address_hash, platform
    )
    where b.id = sent.id
    returning sent.*, b.priority, b.workspace, b.recipient, b.purpose,
        case when b.is_user then b.recipient end as user_id
), queued as (
    insert into deliveries (
        batch_id, event_id, user_id, notification_id, priority, stale_at, address, address_hash,
        public_id, medium, concurrency_key, device_id
    )
    select r.id, r.event_id, r.user_id, r.notification_id, r.priority, r.stale_at,
        r.address, r.address_hash, case when r.address is not null then gen_random_uuid() end,
        target.*
    from released r
    cross join lateral (
        select r.platform::medium, address_concurrency_key(r.platform, r.workspace, nullif(concat_ws(':', (
            select 'sensitive' from workspace_settings w
            where w.id = r.workspace and cardinality(w.providers) > 0 and exists (
                select from batch_members m
                where m.batch_id = r.id and (select holds_secret from events where id = m.event_id)
            )
        ), (
            select c.extras ->> 'concurrency_key' from batch_members m
            join contents c on c.event_id = m.event_id and c.variant = m.variant
            where m.batch_id = r.id and r.purpose in ('batch', 'delay')
            order by c.extras ? 'attachments' is true desc, m.event_id desc limit 1
        )), '')) collate "C", null::bigint
        where r.address is not null
        union all
        select d.platform, d.concurrency_key collate "C", d.id from live_devices d
        where r.address is null and d.user_id = r.user_id and serves(d.workspaces, r.workspace)
          and d.platform = any ($10::text[]::medium[])
        offset 0
    ) target
    returning concurrency_key, medium, priority
)
select distinct medium::text, concurrency_key, priority from queued;
