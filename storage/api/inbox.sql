-- What a user reads. Each `offset 0` keeps a subquery as one look-up by key per row. A row
-- is named by both of its keys, so that either index finds it at once.

-- name: listing
-- Up to $4 rows below the id $3, with their text if it is short. The count is made only if $5.
-- $6 to $10 are a `Filter`. Rows are sifted by their own columns, and only then is an event read.
select pg_current_snapshot()::text as snapshot, extract(epoch from now())::bigint as taken_at,
    array(
        select (n.id, f.json, n.event_id, n.variant, (
            select t.json from inbox_texts t
            where t.event_id = n.event_id and t.variant = n.variant and t.is_short
        ), (select w.app_url from workspace_settings w where w.id = f.workspace))
        from (
            select n.event_id, n.variant, n.id from notifications n
            where n.user_id = $1 and n.id < $3 and is_in(n, $2)
              and ($6::text[] is null or n.category_facet = any (array(select facet(unnest($6)))))
              and ($7::text is null or n.channel_facet = (select facet($7)))
              and ($8::boolean is null or is_unread(n) = $8)
              and case when $9 or $10
                  then $9 and n.archived_at is not null or $10 and n.snoozed_until is not null
                  else is_listed(n) end
            order by n.id desc
            offset 0
        ) n
        cross join lateral (
            select f.json, f.workspace, f.category, f.channel from inbox_fields f
            where f.event_id = n.event_id and f.user_id = $1 and f.id = n.id
              and ($2::text is null or f.workspace = $2)
            offset 0
        ) f
        where ($6 is null or f.category = any ($6)) and ($7 is null or f.channel = $7)
        order by n.id desc
        limit $4
    ) as entries,
    case when $5 then unread_count($1, $2) end as unread

-- name: text
select json from inbox_texts where event_id = $1 and variant = $2

-- name: unread
select unread_count($1, $2)

-- name: uses_chat
select exists (select from channel_records) or exists (select from past_messages) or (
    select message_id from events where message_id is not null and kind <> 'reaction'
    order by message_id limit 1
) is not null

-- name: mark_pushed_read
-- The row that the delivery $1 told of, which a later event of its batch may have taken over.
select mark_read(d.user_id, array[n.id])
from deliveries d
left join lateral (
    select row_event_id from counted_events r
    where r.event_id = d.event_id and r.user_id = d.user_id offset 0
) counted on true
cross join notification_of(coalesce(counted.row_event_id, d.event_id), d.user_id) n
where d.id = $1;

-- name: badges
-- Counts once for all of a user's devices that serve the same workspaces.
select unnest(ids) as id, unread from (
    select array_agg(id) as ids, case when workspaces is null then unread_count(user_id)
        else (select sum(unread_count(user_id, w))::bigint from unnest(workspaces) w) end as unread
    from devices where id = any ($1::bigint[])
    group by user_id, workspaces
    offset 0
) counted;

-- name: end_snoozes
-- A new id puts a row on top. To a stream, the old one has gone and a new one has come.
with due as materialized (
    select ctid as place, id, user_id from notifications
    where snoozed_until <= now()
    order by snoozed_until, id limit $1
    for update skip locked
), returned as (
    update notifications n
    set id = default, xid = pg_current_xact_id(), read_at = null, snoozed_until = null,
        returned_at = now()
    from due where n.ctid = due.place
    returning due.user_id, due.id, n.workspace
), changes as (
    insert into inbox_changes (change, user_id, notification_ids, workspace_facets)
    select 'retracted', user_id, array_agg(id order by id), array_agg(facet(workspace) order by id)
    from returned r
    where exists (select from user_records u where u.id = r.user_id offset 0)
    group by user_id
)
select (select count(*) from returned), (select wake('inbox') from returned limit 1)

-- name: snapshot
select pg_current_snapshot()::text as snapshot, extract(epoch from now())::bigint as taken_at,
    exists (select from last_restore where xmin <> written_by::xid) as was_restored

-- name: note_restore
update last_restore
set written_by = pg_current_xact_id(), noticed_at = now(),
    last_notification = coalesce(pg_sequence_last_value('notifications_id_seq'), 0),
    last_change = coalesce(pg_sequence_last_value('inbox_changes_id_seq'), 0)
where xmin <> written_by::xid

-- name: changes_of_many
-- Walks the transactions that the last snapshot ($1, $2) did not see, so one that stays open costs
-- one probe. The users ($3) are an object's keys: `?` bisects, where `= any` reads the whole list.
with written as (
    select xid, user_id, event_id, id, variant from streamed_notifications
    where xid >= $1 and $3::jsonb ? user_id
    union all
    select n.* from unnest($2::xid8[]) was_open
    cross join lateral (
        select xid, user_id, event_id, id, variant from streamed_notifications
        where xid = was_open and $3::jsonb ? user_id
        offset 0
    ) n
), noted as materialized (
    select * from streamed_changes where xid >= $1 and (change = 'edited' or $3::jsonb ? user_id)
    union all
    select c.* from unnest($2::xid8[]) was_open
    cross join lateral (
        select * from streamed_changes
        where xid = was_open and (change = 'edited' or $3::jsonb ? user_id)
        offset 0
    ) c
), edited as (
    select c.xid, n.*
    from noted c
    cross join lateral (
        select n.user_id, n.event_id, n.id, n.variant from notifications n
        where n.event_id = c.event_id and $3::jsonb ? n.user_id
        offset 0
    ) n
    where c.change = 'edited'
), always_counted as (
    select null::text as user_id where false
)

-- name: changes_of_one
-- Of the one user in $3. The snapshot may be a day old, so this reads the rows written since then
-- or the user's own, whichever are fewer. Edits belong to no user.
with always_counted as (
    select jsonb_object_keys($3::jsonb) collate "C" as user_id
), own as materialized (
    select user_id, (select count(*) from notifications n where n.user_id = u.user_id) as size
    from always_counted u
), recent as materialized (
    select xid, user_id, event_id, id, variant from streamed_notifications where xid >= $1
    union all
    select xid, user_id, event_id, id, variant from streamed_notifications where xid = any ($2)
    limit (select size from own)
), written as (
    select * from recent
    where user_id = (select user_id from own)
      and (select count(*) from recent) < (select size from own)
    union all
    select xid, user_id, event_id, id, variant from streamed_notifications
    where user_id = (select user_id from own) and (xid >= $1 or xid = any ($2))
      and (select count(*) from recent) = (select size from own)
), noted as materialized (
    select * from streamed_changes
    where user_id = (select user_id from own) and (xid >= $1 or xid = any ($2))
    union all
    select * from streamed_changes where change = 'edited' and xid >= $1
    union all
    select * from streamed_changes where change = 'edited' and xid = any ($2)
), edited as (
    select c.xid, n.user_id, n.event_id, n.id, n.variant
    from own, noted c, notification_of(c.event_id, own.user_id) n
    where c.change = 'edited'
)

-- name: report
-- Follows either query above. One statement, so the rows, the counts and the snapshot agree. $3
-- gives each user the workspaces that their streams follow, and a list of ids comes once for each.
-- A change weighs 1, and more with a long list. A user whose changes weigh over $4 is only named,
-- and past $5 in all nothing is read.
-- Transaction ids are not the order of commits, so a change that has been undone since is left out.
, changes as materialized (
    select xid, user_id, 'notification' as change, event_id, id, variant, null::bigint[] as ids,
        null::integer[] as workspace_facets, 1 as weight
    from (
        select * from written
        union all
        select * from edited e where not exists (
            select from contents c
            where c.event_id = e.event_id and c.variant = e.variant
              and c.original_variant is not null
            offset 0
        )
    ) n
    union all
    -- An edit must not put an archived or snoozed row on the list. Its place is told again instead.
    select e.xid, e.user_id, case when n.archived_at is null then 'snoozed' else 'archived' end,
        null, null, null, array[n.id], array[facet(n.workspace)], 1
    from edited e, notification_of(e.event_id, e.user_id) n
    where n.archived_at is not null or n.snoozed_until is not null
    union all
    select xid, user_id, change, null, null, null, notification_ids, workspace_facets,
        case when change = 'reset' then $4::integer + 1
            when change in ('read', 'retracted') then 1 + cardinality(notification_ids) / 50
            else 1 + cardinality(notification_ids) / 5 end
    from noted where change <> 'edited'
    limit $5::integer + 1
), total as materialized (
    select count(*) > $5 or coalesce(sum(least(weight, $4::integer)), 0) > $5 as is_too_much
    from changes
), sized as materialized (
    select *, sum(weight) over own > $4 as overflows,
        bool_or(change = 'unread') over own as has_unread
    from changes where not (select is_too_much from total)
    window own as (partition by user_id)
), shown as materialized (
    select c.xid, c.user_id, c.change, c.event_id, c.variant, f.*
    from sized c
    cross join lateral (
        select f.id, f.workspace, f.json from inbox_fields f
        where f.event_id = c.event_id and f.user_id = c.user_id and f.id = c.id and f.is_listed
        offset 0
    ) f
    where c.change = 'notification' and not c.overflows
    union all
    select c.xid, c.user_id, case when left_for is null then c.change else 'retracted' end,
        null, null, null, scope,
        concat('{"ids":', to_json(standing.ids), ',"reason":' || to_json(left_for), '}')
    from sized c
    cross join jsonb_array_elements_text($3::jsonb -> c.user_id) scope
    cross join lateral (
        -- A client that knows no such places takes the row off its list all the same.
        select case when c.change in ('archived', 'snoozed') then c.change end as left_for,
            array(
                select named.id from unnest(c.ids, c.workspace_facets) named (id, facet)
                where (scope is null or named.facet = facet(scope)) and (
                    c.change = 'retracted' or c.change = 'read' and not c.has_unread or not exists (
                        select from notifications n
                        where n.user_id = c.user_id and n.id = named.id
                          and not is_after(n, c.change)
                        offset 0
                    )
                )
            ) as ids
        offset 0
    ) standing
    where c.change <> 'notification' and not c.overflows and standing.ids <> '{}'
), revoked as materialized (
    -- Hashes the ids only if there is a new revocation. A dump's rows may seem to be the future's.
    select user_id, r.at
    from jsonb_object_keys($3::jsonb) as user_id
    cross join lateral (
        select extract(epoch from max(revoked_at))::float8 as at from token_revocations
        where user_hash = short_hash(user_id)
          and (xid >= $1 or xid = any ($2) or exists (table always_counted))
    ) r
    where r.at is not null and (
        exists (table always_counted)
        or exists (select from token_revocations where xid = any ($2))
        or exists (
            select from token_revocations
            where xid >= $1 and xid < pg_snapshot_xmax(pg_current_snapshot())
        )
    )
)
select pg_current_snapshot()::text as snapshot, extract(epoch from now())::bigint as taken_at,
    (select extract(epoch from noticed_at)::bigint from last_restore) as restored_at,
    (select is_too_much from total),
    array(
        select (user_id, xid, change, event_id, variant, workspace, json)
        from shown order by xid, id
    ) as changes,
    array(
        select (s.event_id, s.variant, (
            select t.json from inbox_texts t
            where t.event_id = s.event_id and t.variant = s.variant and t.is_short
        ), (select w.app_url from workspace_settings w where w.id = s.workspace))
        from (select distinct event_id, variant, workspace from shown where event_id is not null) s
    ) as texts,
    array(select distinct user_id from sized where overflows) as overflowed,
    array(select (user_id, at) from revoked) as revoked,
    array(
        select (u.user_id, workspace, unread_count(u.user_id, workspace))
        from (
            select user_id from sized union table always_counted union select user_id from revoked
        ) u
        cross join jsonb_array_elements_text($3::jsonb -> u.user_id) workspace
    ) as unread
