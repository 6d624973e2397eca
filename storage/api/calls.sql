-- What the HTTP API asks, where that is more than a plain call of a function. A JSON argument is the
-- request's own text.

-- name: enqueue
select enqueue(kind, body -> 'payload', dedup_key, checked_time('run_at', run_at), replaces),
    coalesce(checked_time('run_at', run_at) > now() + wait * interval '1 second', false)
from unnest($1::text[], $2::jsonb[], $3::text[], $4::text[], $5::boolean[], $6::float8[])
    with ordinality given (kind, body, dedup_key, run_at, replaces, wait, place)
order by place

-- name: has_ended
select status not in ('pending', 'processing') from event_status where id = $1

-- name: summary
select summary($1)::text

-- name: export_user
select export_person($1, null)::text

-- name: export_address
select export_person(null, $1)::text

-- name: revoked_at
select (
    select extract(epoch from max(revoked_at))::float8 from token_revocations
    where user_hash = short_hash(id)
)
from unnest($1::text[]) with ordinality given (id, place)
order by place

-- name: set_preferences
-- The zone is the user's own everywhere, unless their token is limited to the workspace $4.
select set_preferences($1, $2::jsonb - 'timezone', $3),
    (
        select set_user($1, jsonb_build_object('timezone', $2 -> 'timezone'), $4)
        where $2 ? 'timezone'
    )

-- name: preferences
select coalesce(p.timezone, u.timezone), coalesce(nullif(u.locale, ''), w.locale),
    u.email, u.phone, u.preferences::text,
    p.preferences::text, w.defaults::text, w.timezone, contacts_in_effect(u.contacts, p.contacts)::text,
    array(select jsonb_object_keys(case when $2::text is null then u.contacts else p.contacts end)),
    array(
        select distinct e.category
        from (select event_id from notifications where user_id = $1 order by id desc limit $3) n
        cross join lateral (
            select coalesce(e.category, (
                select c.category from contents c
                where c.event_id = e.id and c.category is not null limit 1
            )) as category
            from events e
            where e.id = n.event_id and e.message_id is null
              and ($2::text is null or e.workspace = $2)
            offset 0
        ) e
        where e.category is not null and u.id is not null
    )
from (select) one
left join user_records u on u.id = $1
left join profiles p on p.user_id = u.id and p.workspace = $2
left join workspace_settings w on w.id = $2

-- name: unsubscribed
select category from unsubscribed_from($1, short_hash($2)) where category <> '' order by category

-- name: patched_wording
-- What `set_wording` would store.
select patched_wording((select wording from wording_records where workspace = $1 and kind = $2), $3)

-- name: make_room_for_profile
-- False if the user $1 would have over $3 profiles with that of $2, leaving out those that the
-- application has named. At the limit, those that hold nothing any more are deleted.
with own as (
    select from profiles
    where user_id = $1 and is_member is null
      and not exists (select from profiles where user_id = $1 and workspace = $2)
), emptied as (
    delete from profiles p
    where (select count(*) from own) >= $3 and user_id = $1 and preferences is null
      and jsonb_strip_nulls(to_jsonb(p)) - 'user_id' - 'workspace' = '{}'
    returning 1
)
select (select count(*) from own) - (select count(*) from emptied) < $3

-- name: is_read_only
-- As a standby is.
select current_setting('transaction_read_only')::boolean
