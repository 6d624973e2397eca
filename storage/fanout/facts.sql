-- name: contexts
-- One row for each event asked about, in order. A reply or a reaction takes the channel of the
-- message that it names, and an edit takes the sender too. A kind's own channel only marks its
-- rows: it has no members to ask, and no webhooks.
select place.channel, c.id is not null,
    case when not c.is_dm then coalesce(c.name, c.external_id, c.id) end,
    e.workspace, place.sender,
    coalesce(p.name, u.name, p.handle, u.handle),
    named.sender,
    case when e.kind = 'thread_reply' then repliers(e.workspace, e.parent_id, e.id, '', $9)
        else '{}' end,
    case when place.channel is null
        then exists (select from live_webhooks w where w.channel is null)
        else exists (select from live_webhooks w where w.channel = c.id offset 0)
    end,
    exists (
        select from events_with_key(e.workspace, e.key_hash) o where o.id <> e.id and o.pages > 0
        order by o.status desc offset 0 -- Those that still wait come last, and may be many.
    ),
    case
        when e.workspace is not null then '{}'
        when not e.is_chat then case when e.channel is null then '{}'
            else workspaces_with_channel(e.channel) end
        when e.parent_id is null and c.workspace is null and c.id is not null then '{}'
        else workspaces_for_chat((
            select coalesce(e.channel, as_id(payload -> 'channel')) from events where id = e.id
            union all select e.channel limit 1
        ), e.parent_id)
    end,
    (select fields from workspace_fields w where w.id = e.workspace)
from unnest(
    $1::bigint[], $2::text[], $3::uuid[], $4::text[], $5::text[], $6::text[], $7::text[],
    $8::boolean[]
) with ordinality
    as e (id, kind, key_hash, parent_id, sender, channel, workspace, is_chat, position)
left join lateral (
    select * from known_message(e.workspace, e.parent_id) where e.parent_id is not null offset 0
) named on true
cross join lateral (
    select coalesce(e.sender, named.sender) as sender,
        coalesce(case when named.is_live or e.channel is null and e.parent_id is not null then (
            -- The parent may itself be a reply that has not been fanned out yet.
            with recursive ancestors as (
                select named.parent_id, named.channel
                union
                select m.parent_id, m.channel
                from ancestors a cross join known_message(e.workspace, a.parent_id) m
                where a.channel is null
            )
            select channel from ancestors where channel is not null limit 1
        ) end, case when e.is_chat then e.channel end) as channel
    offset 0
) place
left join channel_of(e.workspace, place.channel) c on true
left join lateral (select * from user_records u where u.id = place.sender offset 0) u on true
left join lateral (
    select * from profiles p
    where e.is_chat and p.user_id = place.sender and p.workspace = e.workspace offset 0
) p on true
order by e.position;

-- name: repliers
select repliers($1, $2, $3, $4, $5);

-- name: original
select status = 'done', mentions, payload ->> 'url'
from events_of_message($1, $2) e
where kind <> 'message_edited' and exists (select from live_events l where l.id = e.id offset 0)
order by status = 'failed', id
limit 1;

-- name: has_people
select exists (select from profiles where workspace = $1 and is_member);

-- name: handles
-- A handle in the workspace replaces the user's general one there.
select asked.slot, asked.as_typed, found.user_id, exists (
    select from memberships m
    where m.channel = (select channel_key(asked.workspace, asked.channel))
      and m.user_id = found.user_id
    offset 0
)
from unnest($1::integer[], $2::text[], $3::text[], $4::text[], $5::text[])
    as asked (slot, channel, workspace, as_typed, handle)
cross join lateral (
    select p.user_id
    from profiles p
    where p.workspace = asked.workspace and lower(p.handle) = lower(asked.handle)
      and p.handle is not null
    union all
    select u.id
    from user_records u
    where lower(u.handle) = lower(asked.handle) and u.handle is not null
      and not exists (
          select from profiles p
          where p.user_id = u.id and p.workspace = asked.workspace and p.handle is not null
          offset 0
      )
    offset 0
) found;

-- name: recipients
-- A page of one audience for each request, with all that the gate needs of each person. It ends
-- early with the person whose preferences bring it to `most_text`.
select page.*
from unnest(
    $1::text[], $2::text[], $3::jsonb[], $4::text[], $5::integer[],
    $6::text[], $7::text[], $8::bigint[], $9::text[], $10::integer[], $11::boolean[],
    $12::boolean[]
) with ordinality
    as r (
        source, group_id, ids, after, size, channel, workspace, event_id, medium, most_text,
        with_attributes, with_names, position
    )
left join channel_of(r.workspace, r.channel) channel on true
left join lateral (
    select locale, timezone from workspace_settings w
    where r.workspace is not null and w.id = r.workspace offset 0
) home on true
cross join lateral (
    select who.id, u.id is not null, u.is_bot,
        case when r.with_names then coalesce(p.name, u.name) end,
        case when r.with_names then coalesce(p.handle, u.handle) end,
        u.email, u.phone, coalesce(nullif(u.locale, ''), home.locale),
        coalesce(nullif(p.timezone, ''), nullif(u.timezone, ''), home.timezone),
        u.preferences, p.preferences,
        coalesce(who.level, place.level)::text, coalesce(who.is_muted, place.is_muted),
        coalesce(who.muted_until, place.muted_until),
        array(
            select d.platform::text from live_devices d
            where d.user_id = who.id and serves(d.workspaces, r.workspace)
        ),
        r.medium is not null and (
            r.medium = 'in_app' and exists (
                select from notifications n
                where n.event_id = r.event_id and n.user_id = who.id offset 0
            ) or exists (
                select from skipped s
                where s.event_id = r.event_id and s.user_id = who.id and s.medium = r.medium
                offset 0
            )
        ),
        u.is_active, p.is_member, contacts_in_effect(u.contacts, p.contacts),
        case when r.with_attributes then u.attributes end,
        r.position,
        -- The rows come in order of id already, and sorting them again would slow every page.
        sum(
            coalesce(length(u.preferences::text), 0) + coalesce(length(p.preferences::text), 0)
                + coalesce(case when r.with_attributes then length(u.attributes::text) end, 0)
        ) over (rows between unbounded preceding and 1 preceding) as text_before
    from (
        select * from audience(r.source, r.workspace, channel.id, r.group_id, r.after, r.size)
        union all
        select named.id, null, null, null from jsonb_array_elements_text(r.ids) as named (id)
        offset 0
    ) who
    left join lateral (
        select m.level, m.is_muted, m.muted_until from memberships m
        where r.source <> 'channel' and channel.id is not null
          and m.channel = channel.id and m.user_id = who.id
        offset 0
    ) place on true
    left join lateral (select * from user_records u where u.id = who.id offset 0) u on true
    left join lateral (
        select p.name, p.handle, p.timezone, p.preferences, p.is_member, p.contacts from profiles p
        where r.workspace is not null and p.user_id = who.id and p.workspace = r.workspace
        offset 0
    ) p on true
) page
where (page.text_before >= r.most_text) is not true;

-- name: audience_sizes
select (select count(*) from audience(source, workspace, channel.key, group_id, after, size))
from unnest($1::text[], $2::text[], $3::text[], $4::integer[], $5::text[], $6::text[])
    with ordinality as r (source, group_id, after, size, channel, workspace, position)
cross join lateral (select channel_key(r.workspace, r.channel) as key offset 0) channel
order by position;

-- name: people
select asked.id, u.id is not null, u.is_bot, coalesce(p.name, u.name), coalesce(p.handle, u.handle),
    u.email, u.phone, coalesce(nullif(u.locale, ''), home.locale),
    coalesce(nullif(p.timezone, ''), nullif(u.timezone, ''), home.timezone),
    u.preferences, p.preferences,
    array(
        select d.platform::text from live_devices d
        where d.user_id = asked.id and serves(d.workspaces, asked.workspace)
    ), u.is_active, p.is_member, contacts_in_effect(u.contacts, p.contacts), asked.workspace
from unnest($1::text[], $2::text[]) as asked (workspace, id)
left join lateral (
    select locale, timezone from workspace_settings w where w.id = asked.workspace offset 0
) home on true
left join lateral (select * from user_records u where u.id = asked.id offset 0) u on true
left join lateral (
    select * from profiles p where p.user_id = asked.id and p.workspace = asked.workspace offset 0
) p on true;

-- name: attributes
select id, attributes from user_records where id = any ($1::text[]);

-- name: subscribed_webhooks
select id, (select url from webhooks w where w.number = called.number)
from webhooks_for($1, $2, $3, $4, $5, $6, $7) called order by id;

-- name: were_duplicates
select distinct e.recipient from earlier_with_key($4, $1, $3) e
where exists (
    select from skipped s
    where s.event_id = e.event_id and s.user_id = e.recipient and s.medium = $2
      and s.reason = 'duplicate'
    offset 0
);

-- name: address_statuses
select exists (select from suppressed_in(a.hash, short_hash(a.workspace), a.medium) offset 0),
    exists (
        select from unsubscribed_from(a.hash, short_hash(a.workspace)) u
        where u.category = a.category offset 0
    ),
    array(
        select (d.id, d.event_id, d.user_id, d.status = 'failed', d.variant, (
            select c.locale from contents c where c.event_id = d.event_id and c.variant = d.variant
        ))
        from checked_deliveries d
        where d.once_key = short_hash(a.scope || ' ' || a.hash)
          and exists (select from live_events e where e.id = d.event_id and not is_replaced offset 0)
    )
from unnest($1::uuid[], $2::text[], $3::text[], $4::text[], $5::text[])
    with ordinality as a (hash, category, workspace, medium, scope, position)
order by a.position;
