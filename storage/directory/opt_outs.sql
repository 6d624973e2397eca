-- name: suppression_status
-- $2 is the workspace that the mail was from.
select bool_and(exists (select from unsubscribed_from(a.hash, $2) where category = $3)),
    bool_and(
        exists (select from unsubscribes where address_hash = a.hash and category = $3)
        and not exists (
            select from workspace_unsubscribes
            where address_hash = a.hash and category = $3 and is_lifted
        )
    ),
    (select reason from suppressed_in($1, $2)),
    (select fields from workspace_settings join workspace_fields using (id) where id_hash = $2)
from readers_addresses($1) as a (hash)

-- name: preferences
-- Of the user who was last mailed at the address $1, for mail from the workspace $2.
select u.preferences::text, (
        select preferences::text from profiles where user_id = u.id and short_hash(workspace) = $2
    ), (select defaults::text from workspace_settings where id_hash = $2)
from (
    select (select user_id from deliveries where address_hash = $1 order by id + 0 desc limit 1)
) reader (id)
left join user_records u on u.id = reader.id

-- name: unsubscribe
select unsubscribe(hash, $2, $3) from readers_addresses($1) hash

-- name: resubscribe
select resubscribe(array(select readers_addresses($1)), scope, array[$3::text])
from unnest($2::uuid[]) scope

-- name: lock
select pg_advisory_xact_lock(hashtextextended($1::uuid::text, 0));

-- name: add_feedback
-- A link does not say which email it was in, so it is taken for the last one that could have had it.
with sent as (
    select d.id, e.workspace, e.category = $3 or b.purpose in ('digest', 'unread') and $3 = 'digest'
        as had_link
    from deliveries d
    cross join lateral (select * from live_events e where e.id = d.event_id offset 0) e
    left join lateral (select * from batches b where b.id = d.batch_id offset 0) b on true
    where d.address_hash = $1 and d.status <> 'cancelled' and d.attempts > 0
      and short_hash(e.workspace) is not distinct from $2::uuid
)
select add_feedback(
    $4::text || 'd',
    jsonb_build_object('medium', 'email', 'category', nullif($3, ''), 'everywhere', $5::boolean),
    null, (select max(id) from sent where had_link), $1,
    workspace => coalesce(
        (select workspace from sent limit 1), (select id from workspace_settings where id_hash = $2)
    )
);
