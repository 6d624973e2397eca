-- Drops the indexes that the steps before have replaced.

-- step: drop_events_in_progress, outside a transaction
-- For `one_event_per_key`.
drop index concurrently if exists tocsin.events_in_progress;

-- step: drop_notifications_unread, outside a transaction
-- For `notifications_unread_by_workspace`.
drop index concurrently if exists tocsin.notifications_unread;

-- step: drop_profiles_by_handle, outside a transaction
-- For `profiles_by_any_handle`.
drop index concurrently if exists tocsin.profiles_by_handle;

-- step: drop_events_ready, outside a transaction
-- For `events_ready_in_line`.
drop index concurrently if exists tocsin.events_ready;

-- step: drop_events_to_label, outside a transaction
-- For `events_to_label_in_line`.
drop index concurrently if exists tocsin.events_to_label;

-- step: drop_past_messages_by_parent, outside a transaction
-- For `past_messages_by_replier`.
drop index concurrently if exists tocsin.past_messages_by_parent;
