-- Private views, which say once what "still counts" means. Each version makes them afresh, so they
-- may change freely, and `*` takes in a table's new columns.
--
-- Here and in the queries, OFFSET 0 keeps a subquery a probe of its index for each row. Left to
-- itself, the planner may believe that a table is still empty, and read all of it each time.

-- `events_named_by` finds the events that this hides, so the two change together.
-- One that `is_replaced` keeps its inbox rows, but sends nothing more and no longer holds its key.
create view live_events as
select e.*,
    e.key_hash is not null and exists (
        select from replacements r
        where r.key_hash = e.key_hash and r.workspace = coalesce(e.workspace, '')
          and r.event_id > e.id and r.fingerprint <> coalesce(e.fingerprint, sha256(convert_to(
              format('%s %s %s', extract(epoch from e.run_at), e.payload, e.kind), 'UTF8'
          )))
        offset 0
    ) as is_replaced
from events e
where e.status <> 'cancelled'
  and not exists (
      select from tombstones t
      where t.before_event > e.id
        and t.subject = any (array[
            'key:' || e.key_hash, 'message:' || e.message_id,
            'user:' || e.sender, 'channel:' || e.channel, 'workspace:' || e.workspace
        ])
        and t.workspace = coalesce(e.workspace, '') is not false
        and e.workspace = any (t.spared) is not true
      offset 0
  );

-- Those that are due or under way. Each part has its own range of an index.
create view unfinished_events as
select created_at from events where status = 'processing'
union all
select created_at from events where status = 'pending' and needs_label
union all
select created_at from events where status = 'pending' and not needs_label and due_at <= now();

-- The events that a claim may take, or must park because their key is busy.
-- Events with one key take turns, in the order that they came due. So do a message and its edits.
-- One that has begun keeps its turn while it waits to be tried again.
create view claimable_events as
select e.*, key.is_busy as must_park
from live_events e
cross join lateral (
    -- Most keys have no other unfinished event, which one look-up shows.
    select exists (
        select from events_with_key(e.workspace, e.key_hash) o
        where o.status <= 'processing' and o.id <> e.id offset 0
    ) and e.id is distinct from (select id from turn_of_key(e.workspace, e.key_hash))
    offset 0
) key (is_busy)
where e.status = 'pending' and not e.needs_label and e.due_at <= now()
  and (key.is_busy or e.kind = 'reaction' or not exists (
      select from events_of_message(e.workspace, e.message_id) o
      where o.status = 'processing' or o.status = 'pending'
        and (o.attempts + o.pages = 0, o.due_at, o.id) < (e.attempts + e.pages = 0, e.due_at, e.id)
        and exists (select from live_events l where l.id = o.id offset 0)
      offset 0
  ));

-- Each user with the events that they have left behind: those from before they left the event's
-- workspace or channel. One that was scheduled for later is judged when it runs.
create view events_left as
select d.user_id, e.id as event_id
from departures d
join events e on e.id < d.before_event and (e.run_at > d.left_at) is not true
where case
    when d.channel is null then d.workspace = e.workspace
    -- An event whose workspace has no such channel uses the shared one, or else the only one.
    when d.channel = e.channel then d.workspace = coalesce(e.workspace, '')
        or (d.workspace = '' or e.workspace is null) and not exists (
            select from channel_records c
            where coalesce(c.external_id, c.id) = e.channel
              and coalesce(c.workspace, '') = coalesce(e.workspace, '')
        )
end;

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

-- Each delivery, with the reason that it must not be sent any more, if there is one.
create view checked_deliveries as
select d.*,
    case
        -- A revision may be there because of a retraction.
        when d.revises is not null then case when d.stale_at <= now() then 'expired' end
        when d.batch_id is null and not exists (
            select from live_events e where e.id = d.event_id and not e.is_replaced offset 0
        ) then coalesce((select 'replaced' from live_events e where e.id = d.event_id), 'retracted')
        -- A batch stands while any member does. It loses the others when it is composed.
        when d.batch_id is not null and not exists (
            select from batch_members m
            where m.batch_id = d.batch_id
              and exists (select from live_events e where e.id = m.event_id offset 0)
            offset 0
        ) then 'retracted'
        -- Mail to a deleted user's address goes only if it was due, or is enqueued afterwards.
        when d.user_id is null and d.address_hash is not null and d.batch_id is null and exists (
            select from events e
            where e.id = d.event_id and case when e.run_at is not null then exists (
                select from tombstones t
                where t.subject = 'address:' and t.address_hash = d.address_hash
                  and e.created_at <= t.created_at and t.created_at < e.run_at
                offset 0
            ) end
            offset 0
        ) then 'user_deleted'
        when d.batch_id is null and exists (
            select from departures x
            where x.user_id = d.user_id and x.before_event > d.event_id offset 0
        ) and exists (
            select from events_left l where l.user_id = d.user_id and l.event_id = d.event_id offset 0
        ) then 'not_member'
        when d.priority > 0 and exists (
            select from user_records u where u.id = d.user_id and not u.is_active offset 0
        ) then 'inactive'
        when coalesce(d.expires_at, d.stale_at) <= now() then 'expired'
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

-- The sends that `skips` lists, although they had been queued. A batch's stands for each member.
create view stopped_sends as
with stopped as not materialized (
    select event_id, batch_id, user_id, error as reason from deliveries
    where status = 'cancelled' and error in ('replaced', 'no_longer_true', 'not_allowed_here')
)
select event_id, user_id, reason from stopped where batch_id is null
union all
select m.event_id, s.user_id, s.reason from stopped s join batch_members m using (batch_id);

-- A workspace's settings as one value, in the order that `Workspace.of` reads them.
create view workspace_fields as
select id, array[
    name, logo_url, color, app_url, email_from, reply_to, defaults::text, locale, timezone,
    array_to_string(providers, ' ')
] as fields
from workspace_settings;
