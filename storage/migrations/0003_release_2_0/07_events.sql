-- Gives events, and what came of them, their workspaces and today's other columns. Each large table
-- is read once, and only the rows that change are written.

-- step: place_events, until no rows, after the schema
-- Earlier releases noted some events' workspaces only at their first page, and let a channel move
-- away from its messages.
with next as (
    select *
    from (select * from events where id > (select event_id from progress) order by id limit 2000) e
    where id <= (select last_old_event from progress)
), judged as (
    select id, found.workspace, has_lost_workspace, has_secret_key, is_in_doubt, has_unowned_key,
        -- Only the catalog knows a kind's `expires_after`, so sensitive rows get the usual day.
        case when holds_secret and inserted > 0
            then greatest(created_at, run_at) + interval '24 hours' end as rows_expire_at
    from next e, lateral (
        select nullif(nullif(case
            when message_id is not null
                then (select c.workspace from channel_records c where c.id = e.channel)
            when pages = 0 and octet_length(as_id(payload -> 'workspace')) <= 512
                then as_id(payload -> 'workspace')
        end, ''), e.workspace) as workspace,
        -- It must not pass for one that has no workspace, or `retract` would take its names for the
        -- ones that are meant.
        status = 'cancelled' and e.workspace is null and case
            when message_id is null
                then key_hash is not null and (pages = 0 or dedup_key is null or holds_secret)
            else num_nonnulls(channel, sender, dedup_key) = 0
        end as has_lost_workspace,
        -- An event whose secret has been erased is no longer marked. It shows by its texts, which
        -- are blank where it has inbox rows, and gone where it only has sends.
        dedup_key is not null and (
            holds_secret
            or status = 'done' and payload = '{}' and message_id is null
            and not exists (
                select from contents c
                where c.event_id = e.id and (title <> '' or body <> '') offset 0
            )
            and (inserted > 0 or exists (select from deliveries d where d.event_id = e.id offset 0))
        ) as has_secret_key,
        -- A reply, reaction or edit that named no channel, and has not run. See `is_placed`.
        message_id is not null and pages = 0 and e.workspace is null and channel is null
            and status <> 'failed' as is_in_doubt,
        status = 'cancelled' and dedup_key is not null and addressee is null and message_id is null
            and inserted + duplicates + skipped <= 1 and emails_requested <= 1 as has_unowned_key
        offset 0
    ) found
), changed as (
    update events e
    set workspace = coalesce(j.workspace, e.workspace),
        rows_expire_at = j.rows_expire_at,
        dedup_key = case when not has_secret_key then dedup_key end,
        addressee = case when has_unowned_key then '' else addressee end,
        key_hash = case when not has_lost_workspace then key_hash end,
        message_id = case when not has_lost_workspace then message_id end,
        parent_id = case when not has_lost_workspace then parent_id end,
        needs_label = needs_label or is_in_doubt and not has_lost_workspace
    from judged j
    where e.id = j.id and (
        j.workspace is not null or j.rows_expire_at is not null
        or has_lost_workspace or has_secret_key or is_in_doubt or has_unowned_key
    )
)
update progress set event_id = (select max(id) from next) where exists (table next);

-- step: place_past_messages, until no rows, after the schema
with next as (
    select * from past_messages where message_id > (select message_id from progress)
    order by message_id limit 2000
), placed as (
    update past_messages m set workspace = c.workspace
    from next join channel_records c on c.id = next.channel
    where m.message_id = next.message_id and c.workspace is not null
)
update progress set message_id = (select max(message_id) from next) where exists (table next);

-- step: fill_deliveries, until no rows, after the schema
with next as (
    select * from deliveries where id > (select delivery_id from progress) order by id limit 2000
), judged as (
    select id,
        (
            select short_hash(concat_ws(' ', e.key_hash, e.workspace, target))
            from events e, coalesce(d.address_hash::text, d.webhook_number::text) target
            where d.once_key is not null and e.id = d.event_id and e.workspace is not null
              and d.once_key = short_hash(e.key_hash || ' ' || target)
        ) as once_key,
        -- What may have arrived already must be repeated by the provider that had it.
        case
            when batch_key is not null and status <> 'sent' then 'resend'
            when finished_at is null and unconfirmed > 0
                then case medium::text when 'email' then 'smtp' when 'sms' then 'twilio' end
        end as provider,
        -- Earlier releases told this from `error`. A send that was held from the start has none.
        case when finished_at is null then case
            when error is null
                then case when attempts = 0 and due_at > created_at then 'user_hold' end
            when error in ('quiet_hours', 'paused') then 'user_hold'
            when error in ('paced', 'being_rewritten') then 'deferred'
            when split_part(error, ': ', 1) = 'sender_refused' then 'sender_refused'
            else 'retry'
        end end::wait_reason as wait_reason,
        -- Only the configuration knows `push.ttl`, so pushes get the usual day. A retry has moved
        -- `due_at`, so it counts from its first attempt. A batch lasts while any member does.
        case when finished_at is null and expires_at is null and medium not in ('email', 'webhook')
            then greatest(
                interval '24 hours' + coalesce((
                    select min(at) from attempts a
                    where a.delivery_id = d.id and d.error not in ('quiet_hours', 'paused')
                ), due_at),
                (select max(expires_at) from batch_members m where m.batch_id = d.batch_id)
            )
        end as stale_at
    from next d offset 0
), changed as (
    update deliveries d
    set once_key = coalesce(j.once_key, d.once_key), provider = j.provider,
        wait_reason = j.wait_reason, stale_at = j.stale_at
    from judged j
    where d.id = j.id and num_nonnulls(j.once_key, j.provider, j.wait_reason, j.stale_at) > 0
)
update progress set delivery_id = (select max(id) from next) where exists (table next);

-- step: fill_inbox_changes, until no rows, after the schema
-- Release 1.0 noted no workspaces. That of a row which has gone is unknown, so a stream that
-- resumes loads its list again.
with next as (
    select id from inbox_changes where id > (select change_id from progress) order by id limit 500
), filled as (
    update inbox_changes c
    set (change, workspace_facets) = (
        select case when count(n.id) = count(*) then c.change else 'reset' end,
            coalesce(array_agg(facet(n.workspace) order by named.position), '{}')
        from unnest(c.notification_ids) with ordinality as named (id, position)
        left join notifications n on n.user_id = c.user_id and n.id = named.id
    )
    where id = any (array(table next)) and workspace_facets is null and change <> 'edited'
)
update progress set change_id = (select max(id) from next) where exists (table next);

-- step: place_throttles, after the schema
-- Only daemons use this table. A room's pace has the key zero, and belongs to no workspace.
with shared as (
    delete from throttles where key_hash <> '00000000-0000-0000-0000-000000000000' returning *
)
insert into throttles (recipient, key_hash, event_ids, times, expires_at)
select recipient, hash_in(e.workspace, t.key_hash), array_agg(passed.id order by place),
    array_agg(at order by place), expires_at
from shared t
cross join unnest(event_ids, times) with ordinality as passed (id, at, place)
left join events e on e.id = passed.id
group by 1, 2, expires_at;

-- step: wait_for_early_retractions, outside a transaction, after the schema
-- Building an index on this table waits for every call that may have read an event too early.
create index concurrently if not exists early_retractions on tocsin.tombstones (id)
where workspace = '';

-- step: reopen_retractions, after the schema
-- A `retract` that came before `place_events` took its event for one with no workspace, so the
-- daemon decides again.
update tombstones set workspace = null, is_undecided = true
where workspace = '' and subject ~ '^(key|message):';

-- step: drop_early_retractions, outside a transaction, after the schema
drop index concurrently if exists tocsin.early_retractions;
