-- Erases sensitive text once nothing more will be sent with it. What an inbox row shows stays until
-- the row expires, which brings its event here a second time.

-- name: expired_events
select id from (
    select id from events where rows_expire_at <= now() and finished_at is not null offset 0
) e
where id > coalesce($1::bigint, 0) order by id limit $2;

-- name: mark_expired
update events set rows_expire_at = null, holds_secret = status <> 'cancelled'
where id = any ($1::bigint[]);

-- name: sensitive_events
select id from events
where holds_secret and finished_at is not null and id > coalesce($1::bigint, 0)
order by id limit $2;

-- name: erase_payloads
-- Returns those of the events that have nothing left to send. One that has inbox rows keeps what
-- fan-out has left of its payload, since they show its `data`.
with ended as (
    select e.id,
        e.status = 'done' and exists (select from notifications n where n.event_id = e.id offset 0)
            as has_rows
    from events e
    where e.id = any ($1::bigint[]) and e.holds_secret and e.finished_at is not null
      -- A mended daemon will try it again.
      and (e.status = 'failed' and starts_with(e.error, 'internal_error')) is not true
      and not exists (
          select from deliveries d where d.event_id = e.id and d.finished_at is null offset 0
      )
      and not exists (select from unsent_members m where m.event_id = e.id offset 0)
    for update skip locked
), erased as (
    update events set payload = '{}'
    where id = any (array(select id from ended where not has_rows)) and payload <> '{}'
)
select id from ended order by id;

-- name: erase_texts
-- A step of a walk, for cancelled events too.
with batch as (
    select c.*, e.status <> 'cancelled'
        and exists (select from rows_with_text(c.event_id, c.variant) offset 0) as is_shown
    from unnest($1::bigint[]) asked (id)
    cross join lateral (select id, status from events where id = asked.id offset 0) e
    cross join lateral (
        select ctid, event_id, variant from contents
        where event_id = e.id and variant >= coalesce(
            case when e.id = $1[1] then $3::bigint + 1 end, -9223372036854775808
        )
        order by variant limit $2
    ) c limit $2
), unseen as (
    delete from contents where ctid = any (array(select ctid from batch where not is_shown))
)
select count(*) over (), event_id, variant, '{}'::bigint[]
from batch order by event_id desc, variant desc limit 1;

-- name: erase_replies
-- A receiver's error page may quote the call that it was sent. Its status stays.
-- The payload that was kept for `still` goes too.
with payloads as (
    delete from batch_payloads where event_id = any ($1::bigint[]) and is_for_still
), calls as (
    update deliveries set error = split_part(error, ': ', 1)
    where event_id + 0 = any ($1::bigint[]) and variant + 0 = 0 and device_id is null
    returning id
)
update attempts set error = split_part(error, ': ', 1)
where delivery_id = any (array(select id from calls));

-- name: erase_fingerprints
-- For cancelled events too. A short secret could be found from its payload's hash by trying every
-- value. A reminder keeps its hash, or saving its booking again would send it again.
-- A replacement's goes when no event has it, since it would otherwise replace that one.
with ended as materialized (
    select e.id, e.key_hash, coalesce(e.workspace, '') as workspace
    from unnest($1::bigint[]) asked (id)
    cross join lateral (select * from events e where e.id = asked.id offset 0) e
    where e.run_at is null or e.status = 'cancelled'
), erased as (
    update events set fingerprint = '' where id = any (array(select id from ended)) and fingerprint <> ''
)
update replacements set fingerprint = '' where event_id = any (array(
    select r.event_id
    from (select distinct key_hash, workspace from ended) k
    cross join lateral (
        select event_id from replacements r
        where r.key_hash = k.key_hash and r.workspace = k.workspace and r.fingerprint <> ''
          and r.fingerprint not in (
              select coalesce(o.fingerprint, fingerprint_of(o.kind, o.payload, o.run_at))
              from events_with_key(k.workspace, k.key_hash) o
              where o.id not in (select id from ended)
          )
        offset 0
    ) r
));

-- name: clear_secrets
-- Unless the rows have expired meanwhile, and left something more to erase.
update events e set holds_secret = false
where e.id = any ($1::bigint[]) and (
    e.rows_expire_at is not null
        and exists (select from notifications n where n.event_id = e.id offset 0)
    or e.payload = '{}' and not exists (select from contents c where c.event_id = e.id offset 0)
);

-- name: email_batches
select key from email_batches
where key > coalesce($1::uuid, '00000000-0000-0000-0000-000000000000') order by key limit $2;

-- name: drop_email_batches
-- A batch's bytes go as soon as nobody may repeat it.
delete from email_batches
where key = any (array(
    select b.key from email_batches b
    where b.key = any ($1::uuid[]) and not exists (
        select from deliveries d where d.batch_key = b.key and d.finished_at is null offset 0
    )
    for update skip locked
));

-- name: events_with_attachments
select distinct event_id from attachments where event_id > coalesce($1::bigint, 0)
order by event_id limit $2;

-- name: drop_attachments
-- Files go once no mail may need them, which every kind of erasure brings about. Failed mail may be
-- retried for as long as it has its address and its text.
delete from attachments
where event_id = any (array(
    select asked.id from unnest($1::bigint[]) asked (id)
    where not exists (
        select from events e
        where e.id = asked.id and e.status <> 'cancelled' and (
            e.finished_at is null
            or exists (
                select from deliveries d
                where d.event_id = e.id and d.finished_at is null and d.address is not null offset 0
            )
            or exists (select from unsent_members m where m.event_id = e.id offset 0)
            or exists (
                select from deliveries d
                where d.event_id = e.id and d.status = 'failed' and d.address is not null
                union all
                select from batch_members m join deliveries d using (batch_id)
                where m.event_id = e.id and d.status = 'failed' and d.address is not null
                offset 0
            ) and exists (
                select from contents c where c.event_id = e.id and c.extras is not null offset 0
            )
        )
        offset 0
    )
));

-- name: kinds_with_keys
select distinct kind from events where kind = any ($1::text[]) and dedup_key is not null order by 1;
