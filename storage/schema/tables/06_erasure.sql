-- What erasure must remember in order to find everything.

-- An erasure that the daemon has yet to finish. Views, pages and claims honour it meanwhile: a
-- plain delete would miss the page in flight. It covers the events before `before_event`.
create table tombstones (
    id bigint generated always as identity primary key,
    subject text collate "C" not null, -- key:<hash>, message:<id>, user:<id> or channel:<id>
    before_event bigint not null default nextval('events_id_seq'),
    address_hash uuid,
    seen_at timestamptz,
    created_at timestamptz not null default statement_timestamp(),
    -- The workspace whose key, message or channel it names, with '' for none. If it is null, the
    -- tombstone covers every workspace but those that are `spared`.
    workspace text collate "C",
    spared text[] collate "C",
    -- The call named no workspace, and which one it means depends on events that may have no label
    -- yet.
    is_undecided boolean not null default false
);
create index tombstones_by_subject on tombstones (subject);
create index undecided_tombstones on tombstones (id) where is_undecided;

-- An erasure that was not carried out, because several workspaces turned out to have its name.
-- It has one event from each of two of them.
create table ambiguous_erasures (
    before_event bigint primary key,
    event_ids bigint[] not null,
    at timestamptz not null default now()
);

-- Keeps a deleted user's own token from making them again. It has no unique key, which
-- would make one deletion wait for another.
create table deleted_users (id_hash uuid not null);
create index deleted_users_by_hash on deleted_users (id_hash);

-- A user's tokens from before their latest row are refused. It outlives them, as ids are used
-- again. Like `deleted_users`, it has no unique key. Streams find new rows by `xid`.
create table token_revocations (
    user_hash uuid not null,
    revoked_at timestamptz not null default clock_timestamp(),
    xid xid8 not null default pg_current_xact_id()
);
create index token_revocations_by_user on token_revocations (user_hash, revoked_at);
create index token_revocations_by_xid on token_revocations (xid);

-- A deleted user's address, while an event before `before_event` may yet send to it.
create table erased_addresses (
    id bigint generated always as identity primary key,
    address_hash uuid not null,
    before_event bigint not null,
    erased_at timestamptz not null default now()
);
create index erased_addresses_by_hash on erased_addresses (address_hash);
create index erased_addresses_by_event on erased_addresses (before_event);

-- A deletion to carry out again when these transactions, which may have missed it, have ended.
create table overlapped_deletions (
    id bigint generated always as identity primary key,
    subject text collate "C" not null,
    before_event bigint not null,
    writers text[] not null,
    workspace text collate "C",
    spared text[] collate "C"
);

-- Those whom an event's text or key may name, although no inbox row, batch or delivery of the event
-- is theirs any more. Erasure reads it, and `explain` finds in it what was withdrawn from someone.
create table former_recipients (
    event_id bigint not null,
    recipient text collate "C" not null, -- A user's id, or the hash of an address.
    variant bigint
);
create index former_recipients_by_event on former_recipients (event_id);
create index former_recipients_by_recipient on former_recipients (recipient);
