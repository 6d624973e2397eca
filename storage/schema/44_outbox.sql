-- Public: the events that the current transaction has enqueued, for an application's own tests.
-- It leaves out those that have been retracted or replaced.

-- A row that can be seen while its transaction is in progress is our own, perhaps from a savepoint.
-- `xmin` lacks the epoch, so it is counted from our own id, which a savepoint's always follows.
create or replace view outbox with (security_barrier) as
select e.id, e.kind, e.payload, e.dedup_key, e.run_at
from live_events e
join events stored using (id)
cross join lateral (select pg_current_xact_id_if_assigned()::text::bigint as id) own
cross join lateral (select (stored.xmin::text::bigint - own.id) & 4294967295 as distance) later
where e.status = 'pending' and (e.needs_label or not e.needs_label) -- As its index is worded.
  and not e.is_replaced
  and case when e.created_at = now() and later.distance < 2147483648
      then pg_xact_status((own.id + later.distance)::text::xid8) = 'in progress' end
order by e.id;
