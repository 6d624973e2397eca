-- Drops the indexes that today's queries do not use.

-- step: drop_profiles_by_workspace, outside a transaction, after the schema
drop index concurrently if exists tocsin.profiles_by_workspace;

-- step: drop_events_ready_in_line, outside a transaction, after the schema
drop index concurrently if exists tocsin.events_ready_in_line;

-- step: drop_events_to_label_in_line, outside a transaction, after the schema
drop index concurrently if exists tocsin.events_to_label_in_line;

-- step: drop_events_with_unowned_keys, outside a transaction, after the schema
drop index concurrently if exists tocsin.events_with_unowned_keys;

-- step: drop_events_by_key, outside a transaction, after the schema
drop index concurrently if exists tocsin.events_by_key;

-- step: drop_events_by_message, outside a transaction, after the schema
drop index concurrently if exists tocsin.events_by_message;

-- step: drop_events_by_parent, outside a transaction, after the schema
drop index concurrently if exists tocsin.events_by_parent;

-- step: drop_events_by_replier, outside a transaction, after the schema
drop index concurrently if exists tocsin.events_by_replier;

-- step: drop_events_by_channel, outside a transaction, after the schema
drop index concurrently if exists tocsin.events_by_channel;

-- step: drop_one_event_per_key, outside a transaction, after the schema
drop index concurrently if exists tocsin.one_event_per_key;

-- step: drop_one_event_per_message, outside a transaction, after the schema
drop index concurrently if exists tocsin.one_event_per_message;

-- step: drop_events_with_secrets, outside a transaction, after the schema
drop index concurrently if exists tocsin.events_with_secrets;

-- step: drop_past_messages_by_replier, outside a transaction, after the schema
drop index concurrently if exists tocsin.past_messages_by_replier;

-- step: drop_past_messages_by_channel, outside a transaction, after the schema
drop index concurrently if exists tocsin.past_messages_by_channel;

-- step: drop_devices_with_expo_tokens, outside a transaction, after the schema
drop index concurrently if exists tocsin.devices_with_expo_tokens;

-- step: drop_deliveries_of_refused_senders, outside a transaction, after the schema
drop index concurrently if exists tocsin.deliveries_of_refused_senders;

-- step: drop_summaries_to_adopt, outside a transaction, after the schema
drop index concurrently if exists tocsin.summaries_to_adopt;

-- step: drop_batch_members_expiring, outside a transaction, after the schema
drop index concurrently if exists tocsin.batch_members_expiring;

-- step: drop_events_to_label_by_kind, outside a transaction, after the schema
drop index concurrently if exists tocsin.events_to_label_by_kind;

-- step: drop_events_with_blind_labels, outside a transaction, after the schema
drop index concurrently if exists tocsin.events_with_blind_labels;

-- step: drop_events_failed, outside a transaction, after the schema
drop index concurrently if exists tocsin.events_failed;

-- step: drop_events_to_purge, outside a transaction, after the schema
drop index concurrently if exists tocsin.events_to_purge;

-- step: drop_notifications_by_text, outside a transaction, after the schema
drop index concurrently if exists tocsin.notifications_by_text;

-- step: drop_presence_ending, outside a transaction, after the schema
drop index concurrently if exists tocsin.presence_ending;
