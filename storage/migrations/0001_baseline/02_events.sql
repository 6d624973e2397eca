-- The outbox, and what fan-out makes of it.

create type event_state as enum ('pending', 'processing', 'done', 'failed', 'cancelled');

-- Each has its own share of the daemon, so that small events never queue behind large ones.
create type event_lane as enum ('direct', 'channel', 'broadcast');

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
    has_remains boolean not null default false, -- Cancelled, but its rows are still to be deleted.
    addressee text collate "C", -- The only user that a scheduled or failed event is for.

    status event_state not null default 'pending',
    lane event_lane not null,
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

    constraint finished_when_ended check ((finished_at is null) = (status <= 'processing'))
);
create index events_ready on events (lane, due_at, id) where status = 'pending' and not needs_label;
create index events_to_label on events (id) where status = 'pending' and needs_label;
create index events_in_progress on events (id) where status = 'processing';
create index events_finished on events (finished_at) where finished_at is not null;
create index events_failed on events (id) where status = 'failed';
create index events_with_secrets on events (id) where holds_secret;
create index events_with_remains on events (id) where has_remains;
create index events_by_key on events (key_hash, status, id) where key_hash is not null;
create index events_by_message on events (message_id, id)
    where message_id is not null and kind <> 'reaction';
create index events_by_parent on events (parent_id, kind) where parent_id is not null;
create index events_by_sender on events (sender) where sender is not null;
create index events_by_channel on events (channel) where channel is not null;
create index events_by_addressee on events (addressee) where addressee is not null;
-- Prevents two events with one key from paging at once, when each would miss the other's rows.
create unique index one_event_per_key on events (key_hash) where status = 'processing';
-- Prevents an edit from running beside its message, which would go on writing the old text.
create unique index one_event_per_message on events (message_id)
    where status = 'processing' and kind <> 'reaction';

-- What replies and reactions still need to know of a message once its event has been pruned.
create table past_messages (
    message_id text collate "C" primary key,
    parent_id text collate "C",
    channel text collate "C",
    sender text collate "C"
);
create index past_messages_by_parent on past_messages (parent_id) where parent_id is not null;
create index past_messages_by_channel on past_messages (channel);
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
    primary key (event_id, variant)
);

create table notifications (
    id bigint generated always as identity,
    event_id bigint,
    variant bigint not null,
    -- Ids commit out of order, so a stream resumes by comparing this with a snapshot.
    xid xid8 not null default pg_current_xact_id(),
    created_at timestamptz not null default now(),
    read_at timestamptz,
    key_hash uuid,
    user_id text collate "C",
    push_skip text, -- Why no push went with it. Here, it costs no row in `skipped`.
    primary key (event_id, user_id)
);
create unique index notifications_by_user on notifications (user_id, id);
create index notifications_unread on notifications (user_id) where read_at is null;
create index notifications_by_key on notifications (key_hash, user_id) where key_hash is not null;
create index notifications_by_xid on notifications (xid);

create table skipped (
    event_id bigint not null,
    user_id text collate "C", -- Null for an `address` target.
    medium text not null, -- in_app, push or email
    reason text not null
);
create index skipped_by_event on skipped (event_id, user_id);
create index skipped_by_user on skipped (user_id);

-- Inbox rows that wait to be summed up: in one push after quiet hours, or in one email digest.
create table holds (
    user_id text collate "C",
    medium text, -- push or email
    notification_id bigint,
    event_id bigint not null,
    due_at timestamptz not null,
    is_postponed boolean not null default false, -- It came due once, in quiet hours.
    expires_at timestamptz,
    primary key (user_id, medium, notification_id)
);
create index holds_due on holds (due_at);
create index holds_by_event on holds (event_id);

-- Users whose quiet hours changed while something waited on them.
create table hold_reviews (
    id bigint generated always as identity primary key,
    user_id text collate "C" not null
);

-- What open streams must hear of besides new rows. An edit names its event; the rest, their rows.
create table inbox_changes (
    id bigint generated always as identity primary key,
    xid xid8 not null default pg_current_xact_id(),
    at timestamptz not null default now(),
    change text not null, -- read, retracted or edited
    user_id text collate "C",
    notification_ids bigint[],
    event_id bigint
);
create index inbox_changes_by_xid on inbox_changes (xid);
create index inbox_changes_by_user on inbox_changes (user_id);

-- An erasure that the daemon has yet to finish. Views, pages and claims honour it meanwhile: a
-- plain delete would miss the page in flight. It covers the events before `before_event`.
create table tombstones (
    id bigint generated always as identity primary key,
    subject text collate "C" not null, -- key:<hash>, message:<id>, user:<id> or channel:<id>
    before_event bigint not null default nextval('events_id_seq'),
    address_hash uuid,
    seen_at timestamptz,
    swept_at timestamptz
);
create index tombstones_by_subject on tombstones (subject);
