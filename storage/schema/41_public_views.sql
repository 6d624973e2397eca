-- Public views. Applications build views of their own on these, so they are replaced and never
-- dropped: a column keeps its name, type and place, and a new one goes last.

create or replace view inbox as
select n.id, n.user_id, n.event_id, c.type, c.category, nullif(n.workspace, '') as workspace,
    e.channel, e.message_id, e.sender, c.title, c.body, c.url,
    case when c.original_variant is null then e.payload -> 'data' else c.original_data end as data,
    n.created_at, n.read_at,
    coalesce(c.count, 1) as count, n.archived_at, n.snoozed_until,
    c.extras ->> 'image' as image, coalesce(c.extras -> 'actions', '[]') as actions,
    (
        select coalesce(p.name, u.name, p.handle, u.handle)
        from user_records u left join profiles p on p.user_id = u.id and p.workspace = e.workspace
        where u.id = e.sender
    ) as sender_name,
    (select u.avatar_url from user_records u where u.id = e.sender) as sender_avatar
from notifications n
join live_events e on e.id = n.event_id
join contents c on c.event_id = n.event_id and c.variant = n.variant
where not exists (
    select from tombstones t where t.subject = 'user:' || n.user_id and t.before_event > n.event_id
    offset 0
);

create or replace view event_status as
select e.id, e.kind, e.dedup_key, e.created_at, e.attempts, e.error,
    case when exists (select from live_events l where l.id = e.id offset 0)
        then e.status::text else 'cancelled' end as status,
    e.run_at, e.finished_at
from events e;

create or replace view delivery_status as
select d.id, d.event_id, d.user_id, d.device_id, d.attempts,
    case when d.status = 'pending' and unsent.obsolete is null then d.due_at end as next_attempt_at,
    case when d.status = 'sent' then d.finished_at end as sent_at,
    coalesce(unsent.obsolete, d.error) as error,
    d.medium::text as medium,
    case when unsent.obsolete is null then d.status::text else 'cancelled' end as status,
    d.address,
    case when d.medium = 'webhook' then d.concurrency_key end as webhook_id,
    d.provider_id, d.created_at, d.provider,
    (
        select min(a.at) from attempts a
        where d.status = 'sent' and a.delivery_id = d.id and a.outcome = 'delivered'
    ) as delivered_at,
    d.revises
from checked_deliveries d
-- Written once, or the plan would hold it three times, and cost enough to be compiled by JIT.
cross join lateral (select case when d.status = 'pending' then d.obsolete end offset 0)
    unsent (obsolete);

create or replace view delivery_attempts as
select a.delivery_id, a.at, a.outcome, a.error, a.provider_id
from attempts a
where exists (select from checked_deliveries d where d.id = a.delivery_id);

create or replace view device_status as
select d.id, d.user_id, d.platform::text as platform, d.address, d.installation_id, d.user_agent,
    x.device_id is null as active, x.reason as deactivated_reason, x.at as deactivated_at,
    d.environment, d.registered_at, d.workspaces
from devices d
left join dead_devices x on x.device_id = d.id and x.registration = d.registration;

-- Whoever has the URL of a Slack, Discord or Teams webhook can post there, so only its host shows.
create or replace view webhook_status as
select w.id,
    (select coalesce(c.external_id, c.id) from channel_records c where c.id = w.channel) as channel,
    case when w.format = 'standard' then w.url
        else regexp_replace(w.url, '^(\w+://)(?:[^/?#]*@)?([^/?#@]*).*$', '\1\2/...') end as url,
    w.kinds,
    x.webhook_number is null as active, x.reason as deactivated_reason, x.at as deactivated_at,
    w.format, w.workspace
from webhooks w
left join dead_webhooks x on x.webhook_number = w.number and x.revision = w.revision;

create or replace view skips as
select s.event_id, s.user_id, s.reason
from (
    select event_id, user_id, reason from skipped
    union
    select event_id, user_id, push_skip from notifications where push_skip is not null
    union
    select event_id, user_id, reason from stopped_sends
    union
    select id, null, error from events where error = 'replaced'
    union
    -- These leave the list if a retry sends them.
    select m.event_id, d.user_id, d.error
    from deliveries d join batch_members m on m.batch_id = d.batch_id
    where d.status = 'failed' and d.error = 'kind_removed' and d.user_id is not null
) s
where not exists (
    select from tombstones t where t.subject = 'user:' || s.user_id and t.before_event > s.event_id
);

create or replace view preferences as
select p.user_id, p.workspace, r.categories, r.push, r.email, r.highlight_words, r.quiet_hours,
    r.media, r.sms, r.digest, r.paused_until,
    (
        select jsonb_object_agg(key, value) from jsonb_each(p.preferences)
        where jsonb_typeof(value) = 'boolean'
    ) as switches
from (
    select id as user_id, null as workspace, preferences from user_records
    union all
    select user_id, workspace, preferences from profiles
) p
cross join jsonb_to_record(p.preferences) as r (
    categories jsonb, push boolean, email boolean, highlight_words text[], quiet_hours jsonb,
    media jsonb, sms boolean, digest jsonb, paused_until timestamptz
)
where p.preferences is not null;

create or replace view contacts as
select own.user_id, c.key as medium, c.value as address, own.workspace,
    s.reason is null as active, s.reason as deactivated_reason, s.at as deactivated_at
from (
    select id as user_id, null as workspace, contacts from user_records where contacts is not null
    union all
    select user_id, workspace, contacts from profiles where contacts is not null
) own
cross join jsonb_each_text(own.contacts) c
-- `contact_hash` and `suppressed_in`, written out, since readers may not call a private function.
cross join lateral (
    select encode(substr(sha256(convert_to(c.key || ':' || c.value, 'UTF8')), 1, 16), 'hex')::uuid,
        encode(substr(sha256(convert_to(own.workspace, 'UTF8')), 1, 16), 'hex')::uuid
) hash (address, workspace)
left join lateral (
    select reason, at from suppressions where address_hash = hash.address and not exists (
        select from workspace_settings w where w.id = own.workspace and c.key = any (w.providers)
    )
    union all
    select reason, at from workspace_suppressions
    where address_hash = hash.address and workspace_hash = hash.workspace
    limit 1
) s on true;

create or replace view members as
select coalesce(c.external_id, c.id) as channel, m.user_id, m.level::text as level, m.is_muted,
    m.muted_until, c.workspace
from memberships m join channel_records c on c.id = m.channel;

create or replace view workspaces as
select id, defaults, name, logo_url, color, app_url, email_from, reply_to, locale, timezone
from workspace_settings;

create or replace view wordings as
select workspace, kind, wording from wording_records;

create or replace view users as
select id, name, handle, email, phone, locale, timezone, avatar_url, is_bot, is_active, attributes
from user_records;

create or replace view workspace_users as
select workspace, user_id, name, handle, timezone from profiles where is_member;

create or replace view channels as
select coalesce(external_id, id) as id, workspace, name, is_dm from channel_records;

create or replace view groups as
select group_id, nullif(workspace, '') as workspace, user_id from group_members;
