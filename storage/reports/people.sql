-- Finding a person, and the events that concern them.

-- name: find_users
-- Those whom the text $1 names, by the first of these that matches anyone. $2 is it trimmed,
-- or the address in it.
with found as (
    select id, 1 as rank, 'id' as found_by from user_records where id = $1
    union all
    select id, 2, 'id' from user_records where id = $2
    union all
    (
        select id, 3, 'email' from user_records
        where strpos($2, '@') > 1 and address_key(email) = (select address_key($2)) limit $3
    )
    union all
    (
        -- Text with letters is a name, though `phone_key` would find digits in it.
        select id, 4, 'phone' from user_records
        where phone_key = phone_key($2) and $2 ~* '^(tel:)?[^a-z]+$' limit $3
    )
    union all
    (
        -- A number as it is dialled at home, in whichever country.
        select u.id, 7, 'phone'
        from ltrim(phone_key($2), '+0') national, generate_series(1, 999) country
        cross join lateral (
            select id from user_records where phone_key = '+' || country || national offset 0
        ) u
        where $2 ~ '^[-0-9 ().]{7,}$' and length(national) >= 6 limit $3
    )
    union all
    (
        select distinct user_id, 8, 'former address' from deliveries
        where address_hash in (address_hash($2), phone_hash($2)) and user_id is not null limit $3
    )
    union all
    (
        select user_id, 6, 'contact'
        from as_contacts($2) c, owners_of_contact(c.medium, c.address) limit $3
    )
    union all
    (
        select id, 5, 'handle' from user_records
        where lower(handle) in (lower($2), lower(ltrim($2, '@'))) and handle is not null limit $3
    )
    union all
    (
        select user_id, 5, 'handle' from profiles
        where lower(handle) in (lower($2), lower(ltrim($2, '@'))) and handle is not null limit $3
    )
)
select distinct u.id, u.name, u.email, found_by
from found cross join lateral (select * from user_records u where u.id = found.id offset 0) u
where rank = (select min(rank) from found)
order by u.id limit $3;

-- name: addresses_of
select array[email, phone, phone_key], coalesce(past_addresses, '{}') from user_records where id = $1;

-- name: person
select u.id, u.name, u.email, u.phone, u.timezone, u.is_bot, u.is_active,
    array(
        select workspace from profiles p where p.user_id = u.id and not p.is_member order by 1
    ) as removed_from,
    (select reason from suppressions where address_hash = address_hash(u.email)) as suppressed,
    (select reason from suppressions where address_hash = phone_hash(u.phone)) as phone_suppressed,
    to_jsonb(array(
        select jsonb_build_object('address', known.address, 'reason', x.reason, 'workspace', s.id)
        from (values (u.email, address_hash(u.email)), (u.phone, phone_hash(u.phone)))
            known (address, hash)
        join workspace_suppressions x on x.address_hash = known.hash
        join workspace_settings s on s.id_hash = x.workspace_hash
        order by s.id, known.address limit $2
    )) as suppressed_in,
    array(
        select category from unsubscribes where address_hash = address_hash(u.email)
        union all
        -- A workspace with no settings has no row, so its mail tells its name.
        select w.category || coalesce(' in the workspace ' || coalesce(
            (select s.id from workspace_settings s where s.id_hash = w.workspace_hash),
            (
                select e.workspace from deliveries d
                cross join lateral (select workspace from events where id = d.event_id offset 0) e
                where d.user_id = u.id and short_hash(e.workspace) = w.workspace_hash limit 1
            )
        ), ' in one workspace')
        from workspace_unsubscribes w
        where w.address_hash = address_hash(u.email) and not w.is_lifted
        order by 1
    ) as unsubscribed,
    to_jsonb(array(
        select to_jsonb(d) from (
            select id, platform, active, deactivated_reason, deactivated_at, registered_at
            from device_status where user_id = u.id order by active desc, id desc limit $2
        ) d
    )) as devices,
    to_jsonb(array(
        select to_jsonb(c) - 'user_id' from contacts c
        where user_id = u.id order by medium, workspace nulls first limit $2
    )) as contacts,
    to_jsonb(array(
        select jsonb_strip_nulls(to_jsonb(p)) - 'user_id' - 'switches' || coalesce(switches, '{}')
        from preferences p where user_id = u.id order by workspace nulls first limit $2
    )) as preferences,
    to_jsonb(array(
        select to_jsonb(m) from (
            select channel, workspace, level, is_muted,
                case when muted_until > now() then muted_until end as muted_until
            from members where user_id = u.id
                and (level <> 'all' or is_muted or muted_until > now())
            order by channel limit $2
        ) m
    )) as channels
from user_records u
where u.id = $1;

-- name: history
-- The newest $3 events that reached, skipped or were withdrawn from the user $1, within the age $2.
select e.id, $1::text
from (
    (select event_id from notifications where user_id = $1 order by id desc limit $3)
    union
    (
        select event_id from (
            select event_id from skipped where user_id = $1
            union
            select event_id from deliveries where user_id = $1
            union
            select event_id from former_recipients f
            where recipient = $1
              and not exists (select from live_events e where e.id = f.event_id offset 0)
            union
            select m.event_id from batches_of b cross join lateral (
                select event_id from batch_members m where m.batch_id = b.id
                order by event_id desc limit $3
            ) m
            where b.recipient = $1
            offset 0
        ) others
        order by event_id desc limit $3
    )
) seen
cross join lateral (select * from events e where e.id = seen.event_id offset 0) e
where (greatest(e.created_at, e.run_at, e.finished_at) >= now() - $2::interval) is not false
  and not exists (select from deletions_after(e.id, $1))
order by e.id desc
limit $3;

-- name: events_for_address
-- Those that named one of the addresses $1 and have no send to it: it was skipped, or it waits.
select e.id from (
    select event_id from former_recipients where recipient = any ($1::uuid[]::text[])
    union
    select m.event_id from batches_of b
    cross join lateral (select event_id from batch_members m where m.batch_id = b.id offset 0) m
    where b.recipient = any ($1::uuid[]::text[]) and b.due_at is not null
) named
cross join lateral (select * from events e where e.id = named.event_id offset 0) e
where (e.created_at >= now() - $2::interval) is not false
  and (e.id = any ($4::bigint[])) is not false
order by e.id desc limit $3;

-- name: unfinished
-- Of the newest events that have failed or not ended, those for the user $1 or their channel. $5
-- has the fields that say whom each of the catalog's kinds is for, and $6 the user's addresses.
select e.id
from (
    (select id from events where status = 'failed' order by id desc limit $3)
    union all
    (select id from events where status = 'processing' order by id desc limit $3)
    union all
    (
        select id from (
            select id from events where status = 'pending' and needs_label
            union all
            select id from events where status = 'pending' and not needs_label
            offset 0
        ) waiting
        order by id desc limit $3
    )
) recent
cross join lateral (select * from live_events e where e.id = recent.id offset 0) e
where (e.finished_at >= now() - $2::interval) is not false
  and (
      exists (
          select from memberships m
          where m.channel = channel_key(e.workspace, e.channel) and m.user_id = $1 offset 0
      )
      or exists (
          select from members_of_group(e.workspace, e.payload ->> 'group') g
          where g.user_id = $1 offset 0
      )
      or e.payload ->> 'group' = 'everyone' and (e.workspace is null or exists (
          select from workspace_users w where w.workspace = e.workspace and w.user_id = $1
      ))
      or exists (
          select from (
              select coalesce(e.payload -> path, e.payload #> string_to_array(path, '.'))
              from jsonb_array_elements_text($5::jsonb -> e.kind) path
              union all
              select value from jsonb_each(e.payload)
              where not $5 ? e.kind
                and key ~* '^(mentions|to|email|phone|address|(user|recipient)s?(_?ids?)?)$'
          ) field (value), jsonb_path_query(field.value, 'lax $[*]') named
          where named #>> '{}' = $1
             or array[lower(named #>> '{}'), lower(named ->> 'email'), named ->> 'phone']
                 && $6::text[]
      )
  )
order by e.id desc
limit $4;
