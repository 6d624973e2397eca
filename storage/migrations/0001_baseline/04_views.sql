-- Private views, which say once what "still counts" means.
--
-- Here and in the queries, OFFSET 0 keeps a subquery a probe of its index for each row. Left to
-- itself, the planner may believe that a table is still empty, and read all of it each time.

create view live_events as
select e.*
from events e
where e.status <> 'cancelled'
  and not exists (
      select from tombstones t
      where t.before_event > e.id
        and t.subject = any (array[
            'key:' || e.key_hash, 'message:' || e.message_id,
            'user:' || e.sender, 'channel:' || e.channel
        ])
      offset 0
  );

-- Events with one key take turns, in order. So do a message and its edits. One that waits
-- to be tried again keeps its turn; one that is scheduled for later has none yet.
create view claimable_events as
select e.*
from live_events e
where e.status = 'pending' and not e.needs_label and e.due_at <= now()
  and not exists (
      select from events o where o.key_hash = e.key_hash and o.status = 'processing' offset 0
  )
  and not exists (
      select from live_events o
      where o.key_hash = e.key_hash and o.status = 'pending' and o.id < e.id
        and (o.run_at > now()) is not true
      offset 0
  )
  and (e.kind = 'reaction' or not exists (
      select from events o
      where o.message_id = e.message_id and o.kind <> 'reaction' and o.status = 'processing'
      union all
      select from live_events o
      where o.message_id = e.message_id and o.kind <> 'reaction' and o.status = 'pending'
        and o.id < e.id and (o.run_at > now()) is not true
  ));

create view live_notifications as
select n.*
from notifications n
where exists (select from live_events e where e.id = n.event_id offset 0)
  and not exists (
      select from tombstones t
      where t.subject = 'user:' || n.user_id and t.before_event > n.event_id
      offset 0
  );

create view live_devices as
select d.*
from devices d
where not exists (
    select from dead_devices x where x.device_id = d.id and x.registration = d.registration
    offset 0
);

create view live_webhooks as
select w.*
from webhooks w
where not exists (
    select from dead_webhooks x where x.webhook_number = w.number and x.revision = w.revision
    offset 0
);

-- A reply can overtake its parent, so this takes events whatever their status. A message that
-- failed or was retracted may have been sent again: its newest copy that `stands` is the true one.
create view known_messages as
select id as event_id, message_id, parent_id, channel, sender, run_at,
    status <> 'failed' and exists (select from live_events l where l.id = e.id offset 0) as stands
from events e
where message_id is not null and kind <> 'reaction' and kind <> 'message_edited'
union all
select 0, message_id, parent_id, channel, sender, null, true from past_messages;

-- Each delivery, with the reason that it must not be sent any more, if there is one.
create view checked_deliveries as
select d.*,
    case
        -- A summary loses its retracted rows one by one, when it is composed.
        when d.covers is null
            and not exists (select from live_events e where e.id = d.event_id offset 0)
            then 'retracted'
        when d.expires_at <= now() then 'expired'
        when d.device_id is not null
            and not exists (select from devices v where v.id = d.device_id offset 0)
            then 'device_removed'
        when d.webhook_number is not null
            and not exists (select from webhooks w where w.number = d.webhook_number offset 0)
            then 'webhook_deleted'
    end as obsolete
from deliveries d
where not exists (
    select from tombstones t where t.subject = 'user:' || d.user_id and t.before_event > d.event_id
    offset 0
);

-- Public views.

create view inbox as
select n.id, n.user_id, n.event_id, c.type, c.category, e.workspace, e.channel, e.message_id,
    e.sender, c.title, c.body, c.url, e.payload -> 'data' as data, n.created_at, n.read_at
from notifications n
join live_events e on e.id = n.event_id
join contents c on c.event_id = n.event_id and c.variant = n.variant
where not exists (
    select from tombstones t where t.subject = 'user:' || n.user_id and t.before_event > n.event_id
    offset 0
);

create view event_status as
select e.id, e.kind, e.dedup_key, e.created_at, e.attempts, e.error,
    case when exists (select from live_events l where l.id = e.id offset 0)
        then e.status::text else 'cancelled' end as status,
    e.run_at, e.finished_at
from events e;

create view delivery_status as
select d.id, d.event_id, d.user_id, d.device_id, d.attempts,
    case when d.status = 'pending' and d.obsolete is null then d.due_at end as next_attempt_at,
    case when d.status = 'sent' then d.finished_at end as sent_at,
    case when d.status = 'pending' then coalesce(d.obsolete, d.error) else d.error end as error,
    d.medium::text as medium,
    case when d.status = 'pending' and d.obsolete is not null
        then 'cancelled' else d.status::text end as status,
    d.address,
    case when d.medium = 'webhook' then d.lane end as webhook_id,
    d.provider_id, d.created_at
from checked_deliveries d;

create view delivery_attempts as
select a.delivery_id, a.at, a.outcome, a.error, a.provider_id
from attempts a
where exists (select from checked_deliveries d where d.id = a.delivery_id);

create view device_status as
select d.id, d.user_id, d.platform::text as platform, d.address, d.installation_id, d.user_agent,
    x.device_id is null as active, x.reason as deactivated_reason, x.at as deactivated_at,
    d.environment, d.registered_at
from devices d
left join dead_devices x on x.device_id = d.id and x.registration = d.registration;

create view webhook_status as
select w.id, w.channel, w.url, w.kinds,
    x.webhook_number is null as active, x.reason as deactivated_reason, x.at as deactivated_at
from webhooks w
left join dead_webhooks x on x.webhook_number = w.number and x.revision = w.revision;

create view skips as
select s.event_id, s.user_id, s.reason
from (
    select event_id, user_id, reason from skipped
    union
    select event_id, user_id, push_skip from notifications where push_skip is not null
) s
where not exists (
    select from tombstones t where t.subject = 'user:' || s.user_id and t.before_event > s.event_id
);

create view preferences as
select p.user_id, p.workspace, r.categories, r.push, r.email, r.highlight_words, r.quiet_hours
from (
    select id as user_id, null as workspace, preferences from users
    union all
    select user_id, workspace, preferences from profiles
) p
cross join jsonb_to_record(p.preferences)
    as r (categories jsonb, push boolean, email boolean, highlight_words text[], quiet_hours jsonb)
where p.preferences is not null;

create view members as
select channel, user_id, level::text as level, is_muted, muted_until from memberships;
