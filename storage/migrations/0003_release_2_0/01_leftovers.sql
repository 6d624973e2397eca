-- Drops what let a daemon of release 1.0 run beside the schema of 1.1. A database that comes
-- straight from 1.0 never had some of it.

-- step: drop_events_trigger
drop trigger if exists turn_away on events;

-- step: drop_notifications_trigger
drop trigger if exists turn_away on notifications;

-- step: drop_deliveries_trigger
drop trigger if exists turn_away on deliveries;

-- step: drop_tombstones_trigger
drop trigger if exists turn_away on tombstones;

-- step: drop_holds_trigger
drop trigger if exists turn_away on holds;

-- step: take_back_events
-- No daemon is alive, so nobody holds these claims. Fan-out goes on from each cursor.
update events set status = 'pending', claim = null, attempts = greatest(attempts - 1, 0)
where status = 'processing';

-- step: drop_leftovers, with the schema
drop function if exists is_served, turn_away, oldest_program;
alter table migrations drop column if exists oldest_program;
alter table events drop column has_remains;

-- step: drop_expo_tokens_index, outside a transaction, after the schema
drop index concurrently if exists tocsin.devices_with_expo_tokens;

-- step: drop_summaries_index, outside a transaction, after the schema
drop index concurrently if exists tocsin.summaries_to_adopt;

-- step: drop_secrets_index, outside a transaction, after the schema
drop index concurrently if exists tocsin.events_with_secrets;
