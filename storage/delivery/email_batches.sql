-- name: freeze
-- All or nothing: the bytes name every member, so one that is no longer ours spoils them.
with wanted as (
    select * from unnest($3::bigint[], $4::bigint[]) with ordinality as wanted (id, claim, place)
), ours as materialized (
    select deliveries.id, wanted.place
    from wanted join deliveries using (id, claim)
    where deliveries.status = 'sending'
    order by deliveries.id
    for update of deliveries
), batch as (
    insert into email_batches (key, body)
    select $1, $2 where (select count(*) from ours) = cardinality($3)
    returning key
), members as (
    update deliveries
    set batch_key = batch.key, batch_position = ours.place - 1, provider = $5,
        provider_workspace = $6
    from ours, batch
    where deliveries.id = ours.id
)
select exists (select from batch);

-- name: read
select body, array(
    select batch_position from checked_deliveries
    where batch_key = $1 and status <> 'cancelled' and obsolete is null
), shortenings
from email_batches where key = $1;

-- name: note_call
update email_batches
set shortenings = shortenings || jsonb_build_object('positions', $2::integer[], 'body', $3::text)
where key = $1;

-- name: mark_sent
-- For the members that nobody has claimed, which went out with those that were.
with sent as (
    update deliveries d
    set status = 'sent', finished_at = now(), error = null, provider_id = accepted.provider_id
    from unnest($2::integer[], $3::text[]) as accepted (position, provider_id)
    where d.batch_position = accepted.position and d.id = any (array(
        select id from deliveries where batch_key = $1 and status not in ('sending', 'sent')
        for update skip locked
    ))
    returning d.id, d.provider_id
)
insert into attempts (delivery_id, outcome, provider_id) select id, 'sent', provider_id from sent;

-- name: thaw
-- All or nothing: whoever has claimed one member since may be sending the whole batch.
with ours as materialized (
    select deliveries.id
    from unnest($1::bigint[], $2::bigint[]) as wanted (id, claim) join deliveries using (id, claim)
    where deliveries.status = 'sending'
    order by deliveries.id
    for update of deliveries
), thawed as (
    update deliveries set batch_key = null, batch_position = null
    from ours
    where deliveries.id = ours.id and (select count(*) from ours) = cardinality($1)
    returning deliveries.id
)
select exists (select from thawed);

-- name: reached_copies
-- These two errors are about the main recipient alone, so the others have had the email.
select exists (
    select from attempts
    where delivery_id = $1 and outcome = 'drop' and provider_id is not null
      and split_part(error, ': ', 1) in ('bounced', 'email.suppressed')
);
