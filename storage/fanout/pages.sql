-- name: advance
-- The fence. It names the page's number as well as the claim, so that a commit whose reply was
-- lost is not made twice. Progress shows that the event is no poison, so its attempts start anew.
-- For a finished event it also finds the next one that was waiting for the same key or message.
update events e
set pages = e.pages + 1, attempts = case when page.progress is null then e.attempts else 1 end,
    touched_at = now(), error = null, progress = page.progress,
    mentions = case when e.pages = 0 then page.mentions else e.mentions end,
    channel = page.channel, sender = page.sender, category = page.category,
    inserted = e.inserted + page.inserted, duplicates = e.duplicates + page.duplicates,
    skipped = e.skipped + page.skipped,
    emails_requested = e.emails_requested + page.emails_requested,
    emails_queued = e.emails_queued + page.emails_queued,
    emails_refused = e.emails_refused + page.emails_refused,
    status = case when page.progress is null then 'done' else e.status end,
    finished_at = case when page.progress is null then now() end,
    claim = case when page.progress is not null then e.claim end,
    addressee = case when page.progress is not null then e.addressee end,
    -- Only a sensitive kind's rows expire. A scheduled event was labelled by an older catalog.
    holds_secret = page.rows_expire_at is not null,
    dedup_key = case when page.rows_expire_at is null then e.dedup_key end,
    rows_expire_at = case when e.inserted + page.inserted > 0 then page.rows_expire_at end,
    fingerprint = case when e.key_hash is not null and e.message_id is null
        then coalesce(e.fingerprint, fingerprint_of(e.kind, e.payload, e.run_at)) end,
    payload = case
        when page.progress is not null then e.payload
        when e.inserted + page.inserted = 0 and e.message_id is null then '{}'
        else (
            select coalesce(jsonb_object_agg(key, value), '{}')
            from jsonb_each(e.payload) where key in ('url', 'data') and value <> 'null'
        )
    end
from unnest(
    $1::bigint[], $2::bigint[], $3::integer[], $4::jsonb[], $5::jsonb[], $6::text[], $7::text[],
    $8::integer[], $9::integer[], $10::integer[], $11::integer[], $12::integer[], $13::integer[],
    $14::text[], $15::timestamptz[]
) as page (
    event_id, claim, number, progress, mentions, channel, sender,
    inserted, duplicates, skipped, emails_requested, emails_queued, emails_refused, category,
    rows_expire_at
)
-- With a plain `=`, the planner may read every event, or compare each page with each of the others.
where e.id = any (array[page.event_id]) and e.claim = page.claim and e.pages = page.number
  and exists (select from live_events l where l.id = e.id and not is_replaced offset 0)
returning e.id, now(), case when e.status = 'done' then (
    select id from event_after(e.id, e.kind, e.workspace, e.message_id, e.key_hash)
) end;

-- name: add_rows
-- Text, inbox rows and skip reasons, which need nothing from each other.
with new_contents as (
    insert into contents (
        event_id, variant, type, category, title, body, url, html, locale, plain_body, extras
    )
    select * from unnest(
        $1::bigint[], $2::bigint[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[],
        $8::text[], $9::text[], $10::text[], $11::jsonb[]
    )
    on conflict do nothing
), new_skips as (
    insert into skipped (event_id, user_id, medium, reason)
    select * from unnest($12::bigint[], $13::text[], $14::text[], $15::text[])
), new_notifications as (
    insert into notifications (
        event_id, user_id, variant, push_skip, workspace, category_facet, channel_facet, created_at,
        read_at
    )
    select event_id, unnest(users), variant, push_skip, coalesce(e.workspace, ''),
        facet(category), facet(e.channel), coalesce(created_at, e.at), read_at
    from jsonb_to_recordset($16) as alike (
        event_id bigint, users text[], variant bigint, push_skip text, category text,
        created_at timestamptz, read_at timestamptz
    )
    cross join lateral (
        select workspace, channel, starts_at(created_at, run_at) as at from events
        where id = alike.event_id offset 0
    ) e
)
select wake('inbox') where $16 <> '[]';

-- name: add_to_devices
-- One statement finds the devices and queues their sends, so none has to travel to the daemon.
with queued as (
    insert into deliveries (
        event_id, variant, medium, concurrency_key, priority, user_id, notification_id, device_id,
        expires_at,
        stale_at
    )
    select push.event_id, n.variant, d.platform, d.concurrency_key, push.priority, push.user_id,
        n.id, d.id,
        push.expires_at, push.stale_at
    from unnest($1::bigint[], $2::text[], $3::smallint[], $4::timestamptz[], $5::timestamptz[])
        as push (event_id, user_id, priority, expires_at, stale_at)
    cross join lateral (
        select n.id, n.variant, n.workspace from notifications n
        where n.event_id = push.event_id and n.user_id = push.user_id offset 0
    ) n
    cross join lateral (
        select d.id, d.platform, d.concurrency_key from live_devices d
        where d.user_id = push.user_id and d.platform = any ($6::text[]::medium[])
          and serves(d.workspaces, n.workspace)
        offset 0
    ) d
    returning concurrency_key, medium, priority
)
select distinct medium::text, concurrency_key, priority from queued;

-- name: add_skips
insert into skipped (event_id, user_id, medium, reason)
select * from unnest($1::bigint[], $2::text[], $3::text[], $4::text[]);

-- name: add_to_addresses
-- A send that failed under the same key moves to the new event, with that event's text.
-- One that quiet hours hold shows no error in `delivery_status`.
with send as (
    select *,
        address_concurrency_key(platform, workspace, extras ->> 'concurrency_key')
            as concurrency_key,
        nullif(held_by, 'quiet_hours') as error,
        case when held_by is not null then 'user_hold'::wait_reason end as wait_reason
    from unnest(
        $1::bigint[], $2::text[], $3::smallint[], $4::timestamptz[], $5::text[], $6::bigint[],
        $7::text[], $8::uuid[], $9::timestamptz[], $10::text[], $11::bigint[], $12::text[],
        $13::timestamptz[], $14::text[], $15::jsonb[]
    ) as send (
        event_id, scope, priority, expires_at, user_id, variant, address, address_hash, held_until,
        held_by, failed_id, platform, stale_at, workspace, extras
    )
), again as (
    update deliveries d
    set event_id = send.event_id, variant = send.variant, priority = send.priority,
        user_id = send.user_id, address = send.address, expires_at = send.expires_at,
        due_at = greatest(send.held_until, now()), status = 'pending', attempts = 0, stalls = 0,
        unconfirmed = 0, finished_at = null, error = send.error, batch_key = null,
        batch_position = null, public_id = gen_random_uuid(),
        concurrency_key = send.concurrency_key, stale_at = send.stale_at,
        wait_reason = send.wait_reason
    from send
    where d.id = send.failed_id and d.id = any (array_remove($11, null)) and d.status = 'failed'
    returning d.id
), former as (
    insert into former_recipients (event_id, recipient, variant)
    select d.event_id, coalesce(d.user_id, d.address_hash::text), d.variant
    from again cross join lateral (select * from deliveries d where d.id = again.id offset 0) d
    where d.address_hash is not null
), tombstones_again as (
    -- For mail that was enqueued before its owner's deletion. If it was due by then, it goes out.
    insert into tombstones (subject, address_hash, seen_at, created_at)
    select t.* from send, tombstone_again(event_id, send.address_hash) t where user_id is null
), queued as (
    insert into deliveries (
        event_id, variant, medium, concurrency_key, priority, user_id, address, address_hash,
        once_key,
        public_id, due_at, expires_at, stale_at, error, wait_reason
    )
    select event_id, variant, platform::medium, concurrency_key, priority, user_id, address,
        address_hash,
        short_hash(scope || ' ' || address_hash), gen_random_uuid(), greatest(held_until, now()),
        expires_at, stale_at, error, wait_reason
    from send
    where failed_id is null
)
select distinct platform, concurrency_key, priority from send;

-- name: add_skipped_addresses
-- Text that could never be erased, because it looks like no address at all, is not stored.
with skip as (
    select event_id, medium, reason, address,
        coalesce(usable_hash, address_or_phone_hash(address)) as address_hash
    from unnest($1::bigint[], $2::text[], $3::text[], $4::text[], $5::uuid[])
        as skip (event_id, medium, reason, address, usable_hash)
), reasons as (
    insert into skipped (event_id, medium, reason, address, address_hash)
    select event_id, medium, reason, case when address_hash is not null then address end,
        address_hash
    from skip
), tombstones_again as (
    insert into tombstones (subject, address_hash, seen_at, created_at)
    select t.* from skip, tombstone_again(event_id, skip.address_hash) t
)
insert into former_recipients (event_id, recipient)
select event_id, address_hash from skip where address_hash is not null;

-- name: add_calls
-- Fixes each body now, from the payload as it was enqueued, so that every attempt sends the same.
-- The event's post, for webhooks of the other formats, shares that row and so is erased with it.
-- The row is variant 0. Where a kind limits the fields, a workspace's webhooks get variant 2.
with event as (
    select asked.*, e.kind, e.created_at
    from unnest(
        $1::bigint[], $2::text[], $3::text[], $4::timestamptz[], $5::jsonb[], $6::text[],
        $7::text[], $8::text[], $9::text[], $10::boolean[], $11::boolean[], $12::jsonb[]
    ) as asked (
        id, scope, channel, expires_at, payload, workspace,
        post_title, post_body, post_url, is_offered, includes_post, fields
    )
    cross join lateral (select e.kind, e.created_at from events e where e.id = asked.id offset 0) e
), called as (
    select event.id as event_id, event.expires_at, w.id, w.number, w.format, w.once,
        case when w.workspace is null or event.fields is null then 0 else 2 end as variant
    from event
    cross join lateral webhooks_for(
        event.kind, event.channel, event.workspace, event.scope,
        event.post_title is not null, event.is_offered, event.includes_post
    ) w
), calls as (
    insert into deliveries (
        event_id, variant, medium, concurrency_key, priority, webhook_number, once_key, public_id,
        expires_at
    )
    select event_id, variant, 'webhook', id, $13, number, once, gen_random_uuid(), expires_at
    from called
), bodies as (
    insert into contents (event_id, variant, type, title, plain_body, url, body)
    select id, variant, kind, coalesce(post.title, ''), post.body, post.url,
        case when is_signed then format('{"type": %s, "timestamp": "%s", "data": %s}',
            to_json(kind), to_char(created_at, 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'),
            case when variant = 0 then payload else (
                select coalesce(jsonb_object_agg(key, value), '{}') from jsonb_each(payload)
                where fields ? key
            ) end
        ) else '' end
    from (
        select event_id as id, variant, bool_or(format = 'standard') as is_signed
        from called group by 1, 2
    ) used
    join event using (id)
    left join lateral (
        select post_title, post_body, post_url where variant = 0 or includes_post
    ) post (title, body, url) on true
)
select distinct 'webhook', id, $13::smallint from called;
