-- New indexes and keys of the tables that were there before. `09_old_indexes.sql` drops those that
-- they replace.

-- step: index_inactive_users, outside a transaction
create index concurrently if not exists inactive_users
on tocsin.user_records (id) where not is_active;

-- step: index_users_by_contact, outside a transaction
create index concurrently if not exists users_by_contact
on tocsin.user_records using gin (contacts) where contacts is not null;

-- step: index_profiles_in_workspace, outside a transaction
create index concurrently if not exists profiles_in_workspace
on tocsin.profiles (workspace, user_id);

-- step: index_profiles_by_contact, outside a transaction
create index concurrently if not exists profiles_by_contact
on tocsin.profiles using gin (contacts) where contacts is not null;

-- step: index_one_channel_per_name, outside a transaction
create unique index concurrently if not exists one_channel_per_name
on tocsin.channel_records (coalesce(external_id, id), coalesce(workspace, ''));

-- step: index_group_members_key, outside a transaction
create unique index concurrently if not exists group_members_key
on tocsin.group_members (group_id, workspace, user_id);

-- step: change_group_key
alter table group_members drop constraint group_members_pkey,
    add constraint group_members_pkey primary key using index group_members_key;

-- step: index_group_members_by_workspace, outside a transaction
create index concurrently if not exists group_members_by_workspace
on tocsin.group_members (workspace) where workspace <> '';

-- step: index_events_waiting, outside a transaction
create index concurrently if not exists events_waiting
on tocsin.events (needs_label, lane, line, busy_key, due_at, id)
where status = 'pending' and (needs_label or not needs_label);

-- step: index_events_with_key, outside a transaction
create index concurrently if not exists events_with_key
on tocsin.events (key_hash, coalesce(workspace, ''), status, (attempts + pages = 0), due_at, id)
where key_hash is not null;

-- step: index_events_of_message, outside a transaction
create index concurrently if not exists events_of_message
on tocsin.events (message_id, coalesce(workspace, ''), id)
where message_id is not null and kind <> 'reaction';

-- step: index_events_under_message, outside a transaction
create index concurrently if not exists events_under_message
on tocsin.events (parent_id, coalesce(workspace, ''), kind, sender, id) where parent_id is not null;

-- step: index_events_in_channel, outside a transaction
create index concurrently if not exists events_in_channel
on tocsin.events (channel, coalesce(workspace, '')) where channel is not null;

-- step: index_one_event_of_key, outside a transaction
create unique index concurrently if not exists one_event_of_key
on tocsin.events (key_hash, coalesce(workspace, '')) where status = 'processing';

-- step: index_one_event_of_message, outside a transaction
create unique index concurrently if not exists one_event_of_message
on tocsin.events (message_id, coalesce(workspace, ''))
where status = 'processing' and message_id is not null and kind <> 'reaction';

-- step: index_expiring_rows, outside a transaction
create index concurrently if not exists events_with_expiring_rows on tocsin.events (rows_expire_at)
where rows_expire_at is not null;

-- step: index_events_for_labeller, outside a transaction
create index concurrently if not exists events_for_labeller
on tocsin.events (has_blind_label, kind, due_at, id)
where finished_at is null and (needs_label or has_blind_label);

-- step: index_events_failed_or_to_purge, outside a transaction
create index concurrently if not exists events_failed_or_to_purge on tocsin.events (status, id)
where status = 'failed' or needs_purge;

-- step: index_notifications_by_own_text, outside a transaction
create index concurrently if not exists notifications_by_own_text
on tocsin.notifications ((event_id + 0), (variant + 0)) where variant % 2 <> 0;

-- step: index_past_messages_key, outside a transaction
create unique index concurrently if not exists past_messages_key
on tocsin.past_messages (message_id, workspace);

-- step: change_past_key
alter table past_messages drop constraint past_messages_pkey,
    add constraint past_messages_pkey primary key using index past_messages_key;

-- step: index_past_messages_of_replier, outside a transaction
create index concurrently if not exists past_messages_of_replier
on tocsin.past_messages (parent_id, workspace, sender) where parent_id is not null;

-- step: index_past_messages_in_channel, outside a transaction
create index concurrently if not exists past_messages_in_channel
on tocsin.past_messages (channel, workspace);

-- step: index_past_messages_by_workspace, outside a transaction
create index concurrently if not exists past_messages_by_workspace
on tocsin.past_messages (workspace) where workspace <> '';

-- step: index_skipped_addresses, outside a transaction
create index concurrently if not exists skipped_by_address on tocsin.skipped (address_hash)
where address_hash is not null;

-- step: index_held_deliveries, outside a transaction
create index concurrently if not exists deliveries_held
on tocsin.deliveries (wait_reason, concurrency_key)
where finished_at is null and wait_reason in ('hourly_limit', 'sender_refused', 'internal_error');

-- step: index_due_deliveries, outside a transaction
create index concurrently if not exists deliveries_due on tocsin.deliveries (medium, due_at)
where status = 'pending' and device_id is null;

-- step: index_undecided_tombstones, outside a transaction
create index concurrently if not exists undecided_tombstones
on tocsin.tombstones (id) where is_undecided;
