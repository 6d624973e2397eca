-- name: split
-- Moves the events of each part in $3 from the batch of the delivery $1 to a copy of that batch.
-- Each part is an array as text, since unnest would flatten an array of arrays.
with send as (
    select batch_id, stale_at, address, address_hash, medium::text as platform from deliveries
    where id = $1 and claim = $2
    for update
), parts as materialized (
    select nextval('batches_id_seq') as id, part::bigint[] as event_ids
    from send, unnest($3::text[]) part
), copied as (
    insert into batches (
        id, recipient, is_user, key_hash, purpose, workspace, kind, envelope, key, medium, priority,
        unless_read, is_open, size, ready_at
    )
    select parts.id, recipient, is_user, key_hash, purpose, workspace, kind, envelope, key, medium,
        priority, unless_read, false, cardinality(event_ids), ready_at
    from parts, batches b where b.id = (select batch_id from send)
    returning id, size, ready_at
), moved as (
    update batch_members m set batch_id = leaving.id
    from (select id, unnest(event_ids) as event_id from parts) leaving
    where m.batch_id = (select batch_id from send) and m.event_id = leaving.event_id
), shrunk as (
    update batches set size = greatest(size - (select sum(size) from copied), 1)
    where id = (select batch_id from send)
)
select id, size, ready_at, event_ids, stale_at, address, address_hash, platform
from copied join parts using (id), send
order by id;
