-- name: take_unread
-- A row that is locked is being marked read, so it is left: waiting for the application would hold
-- up every other event in this transaction. So is one that was read and marked unread after this
-- statement began: the lock finds its new version, which the delete cannot see.
with locked as materialized (
    select b.id as batch_id, n.*
    from unnest($1::bigint[]) asked (id)
    cross join lateral (select * from batches b where b.id = asked.id offset 0) b
    cross join lateral (
        select ctid as place, id, event_id, user_id, workspace, push_skip from notifications n
        where n.event_id = b.newest[cardinality(b.newest)] and n.user_id = b.recipient
          and n.read_at is null
        for update skip locked
    ) n
    -- A user who has been deleted and made again starts afresh.
    where not exists (select from deletions_after(n.event_id, n.user_id) offset 0)
), taken as (
    delete from notifications where ctid = any (array(select place from locked)) returning id
), unread as materialized (
    select * from locked where (id in (select id from taken)) is true -- Hashed, and never a loop.
), changes as (
    insert into inbox_changes (change, user_id, notification_ids, workspace_facets)
    select 'retracted', user_id, array[id], array[facet(workspace)] from unread
), reasons as (
    -- Most users have no device, which is not worth a row for each event of a broadcast.
    insert into skipped (event_id, user_id, medium, reason)
    select event_id, user_id, 'push', push_skip from unread where push_skip <> 'no_device'
), leftovers as (
    insert into batch_leftovers (event_id) select distinct event_id from unread
)
select array(select batch_id from unread);

-- name: close
-- Ends the batches $1, whose rows have been read. A push that waits to follow one is looked at
-- now, so that the next row's first push need not wait out its window.
update batches b
set is_open = false, due_at = case when b.due_at is not null then now() end,
    ready_at = case when b.due_at is not null then now() end, reopens_for = null
from batches ended
where ended.id = any ($1::bigint[]) and b.recipient = ended.recipient
  and b.key_hash = ended.key_hash and b.is_open;

-- name: add_texts
insert into contents (
    event_id, variant, count, type, category, title, body, url, html, locale, plain_body, extras
)
select * from unnest(
    $1::bigint[], $2::bigint[], $3::integer[], $4::text[], $5::text[], $6::text[], $7::text[],
    $8::text[], $9::text[], $10::text[], $11::text[], $12::jsonb[]
);

-- name: own_texts
-- What each event says by itself, to each user.
select m.recipient, c.type, c.category, c.title, c.body, c.url, c.html, c.locale, null, c.extras
from unnest($2::text[]) asked (recipient)
cross join lateral (
    select * from batch_members m
    where m.event_id = $1 and m.recipient = asked.recipient and m.medium = 'in_app' offset 0
) m
cross join lateral (
    select * from contents c where c.event_id = m.event_id and c.variant = m.variant offset 0
) c;

-- name: show
with shown as (
    insert into notifications (
        event_id, workspace, user_id, variant, push_skip, category_facet, channel_facet, created_at
    )
    select e.id, coalesce(e.workspace, ''), unnest(users), variant, push_skip,
        facet(e.category), facet(e.channel), starts_at(e.created_at, e.run_at)
    from jsonb_to_recordset($1)
        as alike (event_id bigint, users text[], variant bigint, push_skip text)
    cross join lateral (select * from events e where e.id = alike.event_id offset 0) e
)
select wake('inbox');

-- name: leaving
-- Locks the batches of up to $1 members of cancelled events, read on from the event $2's
-- recipient $3.
select m.event_id, m.recipient, m.medium
from (
    select m.*
    from (select id from events where status = 'cancelled' and needs_purge and id >= $2 order by id) e
    cross join lateral (
        select * from batch_members m
        where m.event_id = e.id and m.recipient >= case when e.id = $2 then $3 else '' end
        order by m.recipient limit $1
    ) m
    limit $1
) m
where exists (select from batches b where b.id = m.batch_id for no key update skip locked)
   or not exists (select from batches b where b.id = m.batch_id offset 0);

-- name: leave
with gone as (
    delete from batch_members m
    using unnest($1::bigint[], $2::text[], $3::text[]) as leaving (event_id, recipient, medium)
    where m.event_id = leaving.event_id and m.recipient = leaving.recipient
      and m.medium = leaving.medium
    returning m.*
), former as (
    insert into former_recipients (event_id, recipient)
    select event_id, recipient from gone withdrawn
    where exists (select from user_records u where u.id = withdrawn.recipient offset 0)
), leftovers as (
    insert into batch_leftovers (event_id) select distinct event_id from gone
)
-- A message keeps the size with which it was released.
update batches b
set size = case when b.due_at is null and b.medium <> 'in_app' then b.size
    else greatest(b.size - counted.count, 0) end
from (select batch_id, count(*) from gone group by batch_id) counted
where b.id = counted.batch_id
returning b.id;

-- name: shrink
-- Follows `leave`. Drops what is empty and waits for nothing, and returns the other inbox batches
-- with the event that had each one's row, and the $2 newest that it has now.
with found as materialized (
    select b.id, b.recipient, b.medium, b.workspace, b.kind, b.envelope, b.size, b.due_at,
        b.newest[cardinality(b.newest)] as row_event_id,
        array(
            select event_id from (
                select event_id from batch_members m where m.batch_id = b.id
                order by event_id desc limit $2
            ) newest order by event_id
        ) as newest
    from batches b where b.id = any ($1::bigint[])
), emptied as (
    delete from batches
    where id = any (array(
        select id from found where newest = '{}' and due_at is null
    ))
), rows_gone as (
    delete from notifications n using found
    where found.medium = 'in_app' and found.newest = '{}'
      and n.event_id = found.row_event_id and n.user_id = found.recipient
    returning n.user_id, n.id, n.workspace
), changes as (
    insert into inbox_changes (change, user_id, notification_ids, workspace_facets)
    select 'retracted', user_id, array[id], array[facet(workspace)] from rows_gone r
    where exists (select from user_records u where u.id = r.user_id offset 0)
), shrunk as (
    update batches b set newest = found.newest from found
    where b.id = found.id and found.medium = 'in_app' and found.newest <> '{}'
), leftovers as (
    insert into batch_leftovers (event_id)
    select distinct row_event_id from found where medium = 'in_app'
)
select workspace, kind, envelope, size, newest, row_event_id, array_agg(recipient)
from found where medium = 'in_app' and newest <> '{}'
group by workspace, kind, envelope, size, newest, row_event_id;

-- name: reword
-- The row keeps its id, its place and whether it was read. Its new `xid` has streams send it again.
with reworded as (
    update notifications n
    set event_id = e.id, variant = alike.variant, xid = pg_current_xact_id(),
        category_facet = facet(e.category), channel_facet = facet(e.channel)
    from jsonb_to_recordset($1)
        as alike (row_event_id bigint, event_id bigint, users text[], variant bigint)
    cross join lateral (select * from events e where e.id = alike.event_id offset 0) e
    cross join unnest(alike.users) reader (id)
    where n.event_id = alike.row_event_id and n.user_id = reader.id
)
select wake('inbox');

-- name: tidy
-- Erases the texts of rows that have been replaced, and each payload that no message will be made
-- from. What is still needed comes up again when its batch is due, and at least hourly.
with taken as (
    delete from batch_leftovers
    where ctid = any (array(
        select ctid from batch_leftovers where due_at <= now()
        order by due_at limit $1 for update skip locked
    ))
    returning event_id
), texts as (
    delete from contents c
    where c.event_id = any (array(select distinct event_id from taken)) and c.count is not null
      and not exists (select from rows_with_text(c.event_id, c.variant) offset 0)
), payloads as materialized (
    select event_id, exists (
        select from batch_members m where m.event_id = t.event_id and m.medium = 'in_app' offset 0
    ) as is_shown, (
        select now() from events e where e.id = t.event_id and e.finished_at is null
        union all
        select coalesce(u.due_at, now()) from unsent_members u
        where u.event_id = t.event_id
          and (p.is_for_still or u.purpose = 'batch' and u.variant is not null)
        union all
        select d.due_at from deliveries d
        where p.is_for_still and d.event_id = t.event_id and d.finished_at is null
        union all
        select now() + interval '1 hour' from deliveries d
        where p.is_for_still and d.event_id = t.event_id and d.status = 'failed'
        union all
        -- `retry` would compose it again.
        select now() + interval '1 hour' from batch_members m
        where m.event_id = t.event_id and m.medium <> 'in_app'
          and (p.is_for_still or m.variant is not null)
          and exists (
              select from deliveries d where d.batch_id = m.batch_id and d.status = 'failed'
              offset 0
          )
        limit 1
    ) as needed_until
    from (select distinct event_id from taken) t
    cross join lateral (
        select is_for_still from batch_payloads p where p.event_id = t.event_id offset 0
    ) p
), later as (
    insert into batch_leftovers (event_id, due_at)
    select event_id,
        least(greatest(needed_until, now()), now() + interval '1 hour') + make_interval(secs => $2)
    from payloads where needed_until is not null
), trimmed as (
    update batch_payloads p
    set is_for_still = false, (payload, bytes) = (
        select kept, octet_length(kept::text) from (
            select coalesce(jsonb_object_agg(key, value), '{}') as kept from jsonb_each(p.payload)
            where key = any (p.shown_fields)
        ) fields
    )
    where p.event_id = any (array(
        select event_id from payloads where needed_until is null and is_shown
    )) and p.payload - p.shown_fields <> '{}'
), erased as (
    delete from batch_payloads
    where event_id = any (array(
        select event_id from payloads where needed_until is null and not is_shown
    ))
)
select count(*) from taken;
