-- The outbox, and the texts and files that fan-out stores for each event.

-- step: add_event_columns
alter table events
    -- Cancelled, but its rows are still to be deleted. It replaces `has_remains`.
    add column needs_purge boolean not null default false,
    -- See `line_of`. The events that release 1.0 left waiting share the line of no workspace.
    add column line smallint not null default 0,
    -- Labelled while no running daemon knew its kind, so it has no key and no mark of secrecy.
    add column has_blind_label boolean not null default false,
    -- Lets `explain` name the preference that stopped an event of which no text was stored.
    add column category text;

-- step: index_needs_purge, outside a transaction
create index concurrently if not exists events_to_purge on tocsin.events (id) where needs_purge;

-- step: fill_needs_purge, with the schema
update events set needs_purge = true, has_remains = false where has_remains;

-- step: index_events_for_later, outside a transaction
create index concurrently if not exists events_for_later on tocsin.events (id)
where finished_at is null and (run_at is not null or error is not null);

-- step: index_finished_secrets, outside a transaction
create index concurrently if not exists events_finished_with_secrets on tocsin.events (id)
where holds_secret and finished_at is not null;

-- step: index_unowned_keys, outside a transaction
create index concurrently if not exists events_with_unowned_keys on tocsin.events (id)
where status = 'cancelled' and dedup_key is not null and addressee is null and message_id is null
  and inserted + duplicates + skipped <= 1 and emails_requested <= 1;

-- step: index_lines, outside a transaction
create index concurrently if not exists events_ready_in_line
on tocsin.events (lane, line, due_at, id) where status = 'pending' and not needs_label;

-- step: index_lines_to_label, outside a transaction
create index concurrently if not exists events_to_label_in_line
on tocsin.events (line, due_at, id) where status = 'pending' and needs_label;

-- step: index_kinds_to_label, outside a transaction
-- Finds the critical ones. Only the daemon has the catalog that says which kinds those are.
create index concurrently if not exists events_to_label_by_kind
on tocsin.events (kind, due_at, id) where status = 'pending' and needs_label;

-- step: index_repliers, outside a transaction
create index concurrently if not exists events_by_replier
on tocsin.events (parent_id, sender, id) where kind = 'thread_reply';

-- step: index_blind_labels, outside a transaction
create index concurrently if not exists events_with_blind_labels
on tocsin.events (kind) where has_blind_label and status = 'pending';

-- step: index_events_by_workspace, outside a transaction
create index concurrently if not exists events_by_workspace on tocsin.events (workspace, id)
where workspace is not null;

-- step: index_past_repliers, outside a transaction
create index concurrently if not exists past_messages_by_replier
on tocsin.past_messages (parent_id, sender) where parent_id is not null;

-- step: add_content_columns
alter table contents
    -- The start of a Markdown message without its marks, for pushes and digests. Null means
    -- the body.
    add column plain_body text,
    -- What a medium sends besides the text, such as an email's copies. Only that medium reads it.
    add column extras jsonb,
    -- Set on the text of an inbox row that stands for several events.
    add column count integer;

-- step: index_counted_texts, outside a transaction
create index concurrently if not exists contents_counted on tocsin.contents (event_id)
where count is not null;

-- step: add_attachments
-- An event's files, each stored once however many get it, and in parts so that none is read whole.
create table attachments (
    event_id bigint,
    key uuid, -- A hash of the content, or of the URL that it came from.
    part integer,
    content bytea not null,
    primary key (event_id, key, part)
);
