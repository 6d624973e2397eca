-- Applying the edit $1 to its message.

-- name: keep_from_leavers
-- Whoever left before the edit was written gets a copy of the text as it stands, which no edit
-- changes. Whoever has come back since gets the shared text again.
with shown as materialized (
    select n.event_id, n.user_id, n.variant, c.original_variant, m.payload -> 'data' as data,
        exists (
            select from memberships s
            where s.channel = channel_key(m.workspace, m.channel) and s.user_id = n.user_id
        ) and not exists (
            select from profiles p
            where p.user_id = n.user_id and p.workspace = m.workspace and not p.is_member
        ) as is_back
    from events edit
    cross join events_of_message(edit.workspace, edit.message_id) m
    cross join lateral (
        select user_id from (
            select * from departures
            where workspace = any (array[m.workspace, '']) and channel = m.channel
              and before_event > m.id
            union all
            select * from departures
            where workspace = m.workspace and channel is null and before_event > m.id
        ) d
        where d.before_event < edit.id or edit.run_at is not null
        group by user_id
    ) leaver
    cross join notification_of(m.id, leaver.user_id) n
    cross join lateral (
        select original_variant from contents c
        where c.event_id = n.event_id and c.variant = n.variant offset 0
    ) c
    where edit.id = $1
), changed as (
    -- Odd, since it is no common text. See `rows_with_text`.
    select *, coalesce(original_variant, hashtextextended(variant::text, $1) | 1) as new_variant
    from shown where is_back = (original_variant is not null)
), copies as (
    insert into contents (
        event_id, variant, type, category, title, body, url, locale, plain_body, extras,
        original_variant, original_data
    )
    select distinct on (c.event_id, c.variant) c.event_id, new_variant, type, category, title, body,
        url, locale, plain_body, extras, c.variant, changed.data
    from changed join contents c on c.event_id = changed.event_id and c.variant = changed.variant
    where not is_back
    on conflict do nothing
)
update notifications n set variant = changed.new_variant
from changed where n.event_id = changed.event_id and n.user_id = changed.user_id;

-- name: rewrite_message
-- The edit's payload is $2. It changes the message and its earlier edits. Unsent pushes share their
-- text with the inbox, so they change too, and so do unsent posts. Webhook bodies stay as they were.
-- Messages that a messenger has sent are revised, except to those who have left.
with edit as (
    select coalesce(
        jsonb_object_agg(key, value) filter (where key in ('url', 'data')), '{}'
    ) as kept,
        jsonb_object_agg(key, value) as whole
    from jsonb_each($2::jsonb)
    where key in ('text', 'mentions', 'url', 'data') and value <> 'null'
), message as (
    select m.id, m.payload
    from events this cross join events_of_message(this.workspace, this.message_id) m
    where this.id = $1 and m.id <> $1 and (m.kind <> 'message_edited' or m.status = 'done')
      and exists (select from live_events l where l.id = m.id offset 0)
), payloads as (
    update events e
    set payload = case when e.status = 'done'
        then e.payload || edit.kept else (e.payload - 'mentions') || edit.whole end
    from edit
    where e.id = any (array(select id from message))
), inherited as (
    update events e
    set payload = jsonb_build_object('data', message.payload -> 'data') || e.payload
    from (select payload from message order by id limit 1) message
    where e.id = $1 and message.payload ? 'data'
), texts as (
    update contents c
    set body = edit.whole ->> 'text', plain_body = $3, url = coalesce(edit.whole ->> 'url', c.url)
    from edit
    where c.event_id = any (array(select id from message)) and c.variant <> 0
      and c.original_variant is null
    returning c.event_id
), posts as (
    update contents c
    set plain_body = left(coalesce($3, edit.whole ->> 'text'), 4096),
        url = coalesce(edit.whole ->> 'url', c.url)
    from edit
    where c.event_id = any (array(select id from message)) and c.variant = 0 and c.title <> ''
), changes as (
    insert into inbox_changes (change, event_id) select distinct 'edited', event_id from texts
)
select wake('inbox'), revise_messages(array(
    select d.id
    from message m
    cross join lateral (
        select id, user_id from deliveries d
        where d.event_id + 0 = m.id and d.device_id is null and d.batch_id is null
        union all
        select d.id, d.user_id from batch_members b join deliveries d using (batch_id)
        where b.event_id = m.id and b.medium = any ((select revising_media())::text[])
        offset 0
    ) d
    where d.user_id is not null and not exists (
        select from events_left l where l.user_id = d.user_id and l.event_id = m.id offset 0
    )
));

-- name: remember_mentions
update events set mentions = $2
where id = any (array(
    select m.id from events this cross join events_of_message(this.workspace, this.message_id) m
    where this.id = $1 and m.kind <> 'message_edited' and m.status = 'done'
));
