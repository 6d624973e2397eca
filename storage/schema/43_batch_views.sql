-- Private views of what waits, and of the inbox rows that count several events.

-- The members that have yet to be sent: in a batch that waits, or in a delivery that has not ended.
create view unsent_members as
select m.*, b.due_at, b.purpose
from batch_members m
cross join lateral (select due_at, purpose from batches b where b.id = m.batch_id offset 0) b
where m.medium <> 'in_app' and (b.due_at is not null or exists (
    select from deliveries d where d.batch_id = m.batch_id and d.finished_at is null offset 0
));

-- For an event that joined an inbox row, the event that has that row now.
create view counted_events as
select m.event_id, m.recipient as user_id, b.id as batch_id, b.newest,
    b.newest[cardinality(b.newest)] as row_event_id
from batch_members m
cross join lateral (select id, newest from batches b where b.id = m.batch_id offset 0) b
where m.medium = 'in_app';

-- The events that a row shows or quotes, if it is or was snoozed, and the time of its return.
create view snoozed_events as
select n.event_id + 0 as event_id, n.user_id, coalesce(n.snoozed_until, n.returned_at) as returns_at
from notifications n
where coalesce(n.snoozed_until, n.returned_at) is not null
union all
select r.event_id, r.user_id, coalesce(n.snoozed_until, n.returned_at)
from counted_events r
cross join lateral (
    select * from notifications n where n.event_id = r.row_event_id and n.user_id = r.user_id
    offset 0
) n
where r.event_id = any (r.newest);

-- Every batch, by way of the two indexes that begin with its recipient.
create view batches_of as
select * from batches where is_open union all select * from batches where not is_open;

-- Members with their batches, but for those that have been retracted or erased.
create view live_members as
select m.*, b.is_user, b.address, b.purpose, b.key, b.size, b.due_at, b.held_by
from batch_members m
cross join lateral (select * from batches b where b.id = m.batch_id offset 0) b
where exists (select from live_events e where e.id = m.event_id offset 0)
  and not exists (
      select from tombstones t
      where t.subject = 'user:' || m.recipient and t.before_event > m.event_id
      offset 0
  );
