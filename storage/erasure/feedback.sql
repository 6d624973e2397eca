-- name: erase_feedback
-- Deletes up to $2 rows of feedback that the tombstones $1 cover, and says whether there may be
-- more. Cancelling the event that holds a row's webhook calls has their bodies erased in turn.
with stone as (
    select before_event, address_hash,
        case when starts_with(subject, 'user:') then substr(subject, 6) end as user_id,
        case when starts_with(subject, 'workspace:') then substr(subject, 11) end as workspace
    from tombstones where id = any ($1::bigint[])
), erased as (
    delete from feedback_records where id = any (array(
        select f.id from stone cross join lateral (
            select id, event_id from feedback_records f where f.user_id = stone.user_id
            union all
            select id, event_id from feedback_records f where f.workspace = stone.workspace
            union all
            select id, event_id from feedback_records f
            where f.address_hash = stone.address_hash and f.user_id is null
            offset 0
        ) f
        where coalesce(f.event_id, 0) < stone.before_event
        limit $2
    ))
    returning call_event_id
), cancelled as (
    update events set status = 'cancelled', needs_purge = true
    where id = any (array(table erased)) and status = 'done'
)
select count(*) >= $2 from erased;
