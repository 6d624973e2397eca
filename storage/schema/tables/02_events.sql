-- The outbox, and the texts and files that fan-out stores for each event.

create type event_state as enum ('pending', 'processing', 'done', 'failed', 'cancelled');

-- Each has its own share of the daemon, so that small events never queue behind large ones.
create type size_class as enum ('direct', 'channel', 'broadcast');

create sequence claims;

create table events (
    id bigint generated always as identity primary key,
    kind text not null,
    payload jsonb not null, -- Once the event is done, only its `url` and `data`.
    weight smallint not null, -- Grows with the payload, so that a claim's size bounds its memory.
    dedup_key text,
    key_hash uuid,
    created_at timestamptz not null default now(),
    run_at timestamptz,

    message_id text collate "C",
    parent_id text collate "C", -- The message that a reply or a reaction names.
    sender text collate "C",
    channel text collate "C",
    workspace text collate "C",

    -- Only the daemon has the catalog. It labels a domain event before anything may claim it.
    needs_label boolean not null,
    holds_secret boolean not null default false,
    -- The only user that a scheduled, failed or cancelled event is for. It is '' if a cancelled one
    -- still has its key, and nothing shows whom it was for.
    addressee text collate "C",

    status event_state not null default 'pending',
    size_class size_class not null,
    due_at timestamptz not null,
    attempts integer not null default 0,
    claim bigint,
    touched_at timestamptz,
    finished_at timestamptz,
    error text,

    pages integer not null default 0,
    progress jsonb,
    mentions jsonb, -- Resolved once, and kept so that an edit can tell who is new.
    inserted integer not null default 0,
    duplicates integer not null default 0,
    skipped integer not null default 0,
    emails_requested integer not null default 0,
    emails_queued integer not null default 0,
    emails_refused integer not null default 0,

    needs_purge boolean not null default false, -- Cancelled, but its rows are still to be deleted.
    partition smallint not null default 0, -- See `partition_of`.
    -- Labelled while no running daemon knew its kind, so it has no key and no mark of secrecy.
    has_blind_label boolean not null default false,
    -- Lets `explain` name the preference that stopped an event of which no text was stored.
    category text,
    rows_expire_at timestamptz, -- When a sensitive event's inbox rows are to go.
    pruned_at timestamptz, -- When retention last took all of it that no snoozed row needs.
    claimed_by uuid, -- The daemon that made the last claim.
    fingerprint bytea, -- See `fingerprint_of`. It is stored before the payload or `run_at` changes.
    wording_error text, -- Why the catalog's text went in place of its workspace's own.
    -- Positive while it is parked: set aside until the events before it with its key have ended.
    -- It is a hash of the key and the workspace.
    busy_key bigint not null default 0,

    constraint finished_when_ended check ((finished_at is null) = (status <= 'processing'))
);
-- Each index or check slows `enqueue`, even an index that the new row does not enter, and more so
-- for each comparison in its condition.
--
-- Only a query that mentions `needs_label` can use this one. The planner may believe that it is
-- empty, and would otherwise read all of it to find the pending events of one key.
create index events_waiting on events (needs_label, size_class, partition, busy_key, due_at, id)
    where status = 'pending' and (needs_label or not needs_label);
-- Finds the critical ones, and those to label again. Only the daemon knows which kinds those are.
-- Its queries ask for `finished_at`, and those of the last index for `status`, so none can use both.
create index events_for_labeller on events (has_blind_label, kind, due_at, id)
    where finished_at is null and (needs_label or has_blind_label);
create index events_for_later on events (id)
    where finished_at is null and (run_at is not null or error is not null);
create index events_finished on events (finished_at) where finished_at is not null;
create index events_failed_or_to_purge on events (status, id) where status = 'failed' or needs_purge;
create index events_finished_with_secrets on events (id)
    where holds_secret and finished_at is not null;
create index events_with_expiring_rows on events (rows_expire_at) where rows_expire_at is not null;
create index events_by_workspace on events (workspace, id) where workspace is not null;
-- A name means something only in its workspace. It comes first, so that a call which names no
-- workspace can find those that have it.
create index events_with_key
    on events (key_hash, coalesce(workspace, ''), status, (attempts + pages = 0), due_at, id)
    where key_hash is not null;
create index events_of_message on events (message_id, coalesce(workspace, ''), id)
    where message_id is not null and kind <> 'reaction';
create index events_under_message on events (parent_id, coalesce(workspace, ''), kind, sender, id)
    where parent_id is not null;
create index events_by_sender on events (sender) where sender is not null;
create index events_in_channel on events (channel, coalesce(workspace, '')) where channel is not null;
create index events_by_addressee on events (addressee) where addressee is not null;
-- Prevents two events with one key from paging at once, when each would miss the other's rows.
create unique index one_event_of_key on events (key_hash, coalesce(workspace, ''))
    where status = 'processing';
-- Prevents an edit from running beside its message, which would go on writing the old text.
create unique index one_event_of_message on events (message_id, coalesce(workspace, ''))
    where status = 'processing' and message_id is not null and kind <> 'reaction';

-- Each event that was enqueued with `replace`. It replaces the earlier events of its key that have
-- another fingerprint. That rule needs no lock, and holds in whatever order they commit.
create table replacements (
    event_id bigint primary key,
    key_hash uuid not null,
    workspace text collate "C" not null, -- '' for none.
    fingerprint bytea not null,
    is_carried_out boolean not null default false -- The purger has cancelled what was waiting.
);
create index replacements_by_key on replacements (key_hash, workspace, event_id);
create index replacements_to_carry_out on replacements (event_id) where not is_carried_out;

-- What replies and reactions still need to know of a message once its event has been pruned.
create table past_messages (
    message_id text collate "C",
    parent_id text collate "C",
    channel text collate "C",
    sender text collate "C",
    workspace text collate "C" not null default '',
    primary key (message_id, workspace)
);
create index past_messages_of_replier on past_messages (parent_id, workspace, sender)
    where parent_id is not null;
create index past_messages_in_channel on past_messages (channel, workspace);
create index past_messages_by_workspace on past_messages (workspace) where workspace <> '';
create index past_messages_by_sender on past_messages (sender);

-- Rendered text, stored once however many people get it. `variant` is a hash of the text.
create table contents (
    event_id bigint,
    variant bigint,
    type text not null,
    category text,
    title text not null,
    body text not null,
    url text,
    html text,
    locale text,
    -- The start of a Markdown message without its marks, for pushes and digests. Null means the
    -- body.
    plain_body text,
    -- What a medium sends besides the text, such as an email's copies. Only that medium reads it.
    extras jsonb,
    count integer, -- Set on the text of an inbox row that stands for several events.
    -- Set on a copy of a message as it was before an edit, which is kept for those who had left.
    original_variant bigint,
    original_data jsonb,
    primary key (event_id, variant)
);
create index contents_counted on contents (event_id) where count is not null;

-- An event's files, each stored once however many get it, and in parts so that none is read whole.
create table attachments (
    event_id bigint,
    key uuid, -- A hash of the content, or of the URL that it came from.
    part integer,
    content bytea not null,
    primary key (event_id, key, part)
);
