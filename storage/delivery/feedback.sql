-- name: mailed
-- The emails $1 that may be answered, through the workspace $2's account if that is not null.
-- The application may answer each reply with an email. If it did so at once, and this reply to that
-- has come quickly too, then it is one more of a row of exchanges.
select d.id, replace(d.public_id::text, '-', ''), e.kind,
    array[d.address_hash, (select address_hash(email) from user_records u where u.id = d.user_id)],
    1 + coalesce((
        select f.exchanges from feedback_records f
        where f.address_hash = d.address_hash and f.type = 'replied'
          and f.workspace is not distinct from e.workspace
          and f.at between d.created_at - interval '2 minutes' and d.created_at
          and d.created_at > now() - interval '15 minutes'
        order by f.at desc limit 1
    ), 0)
from checked_deliveries d
cross join lateral (select * from events e where e.id = d.event_id offset 0) e
where d.id = any ($1::bigint[]) and d.address is not null and d.public_id is not null
  and ($2::text is null or e.workspace = $2) and (e.status <> 'cancelled' or e.key_hash is not null);

-- name: hold_part
-- Keeps the part $1 of a reply's files in a setting, which lasts until the transaction ends.
select set_config('tocsin.part_' || $1::integer, replace(encode($2, 'base64'), E'\n', ''), true) is null;

-- name: add_reply
-- $4 has, for each part that is held, the number of the file that it belongs to.
select add_feedback('replied', jsonb_set($2::jsonb, '{files}', files), $1::bigint || ' ' || $3::text, $1)
from to_jsonb(array(
    select file || jsonb_build_object('content', (
        select string_agg(current_setting('tocsin.part_' || p.part), '')
        from unnest(array_positions($4::integer[], f.number::integer)) p (part)
    ))
    from jsonb_array_elements($2::jsonb -> 'files') with ordinality f (file, number)
)) files;

-- name: add_suppression
select add_suppression_feedback($1, $2, $3, $4, $5);

-- name: add_opt_out
-- A STOP or START is taken to answer the last text to that number from the same account.
with last_sent as (
    select d.id from deliveries d
    where d.address_hash = $1 and d.attempts > 0 and d.status <> 'cancelled'
      and d.provider_workspace is not distinct from $4::text
      and exists (select from live_events e where e.id = d.event_id offset 0)
    order by d.id + 0 desc limit 1
), contact as (
    select * from as_contacts($2) where contact_hash(medium, address) = $1
)
select add_feedback(
    case when $3 then 'unsubscribed' else 'resubscribed' end,
    jsonb_build_object('medium', coalesce((select medium from contact), 'sms')),
    null, (select id from last_sent), $1, coalesce((select address from contact), $2), $4
);

-- name: count_exchanges
update feedback_records set exchanges = $2 where id = $1;
