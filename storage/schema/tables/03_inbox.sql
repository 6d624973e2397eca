-- Inbox rows, the reasons that there are none, and what streams need in order to resume.

create table notifications (
    id bigint generated always as identity,
    event_id bigint,
    variant bigint not null,
    -- Ids commit out of order, so a stream resumes by comparing this with a snapshot.
    xid xid8 not null default pg_current_xact_id(),
    created_at timestamptz not null default now(),
    read_at timestamptz,
    user_id text collate "C",
    push_skip text, -- Why no push went with it. Here, it costs no row in `skipped`.
    -- A row that is archived or snoozed is off the list, and is read too.
    archived_at timestamptz,
    snoozed_until timestamptz,
    returned_at timestamptz, -- When its last snooze ended.
    -- Hashes, by which a filter passes over a row without reading its event.
    category_facet integer,
    channel_facet integer,
    -- A copy of the event's, so that an index alone can count a workspace's unread rows. It is ''
    -- for no workspace.
    workspace text collate "C",
    primary key (event_id, user_id)
);
create unique index notifications_by_user on notifications (user_id, id);
create index notifications_unread_by_workspace on notifications (user_id, workspace)
    where read_at is null;
create index notifications_by_xid on notifications (xid);
create index notifications_snoozed on notifications (snoozed_until) where snoozed_until is not null;
-- For `rows_with_text`. `+ 0` keeps the planner from taking this index, or the next, for other
-- look-ups, which would then read a whole broadcast for each of its rows.
create index notifications_by_own_text on notifications ((event_id + 0), (variant + 0))
    where variant % 2 <> 0;
create index notifications_kept on notifications ((event_id + 0))
    where coalesce(snoozed_until, returned_at) is not null;

create table skipped (
    event_id bigint not null,
    user_id text collate "C", -- Null for an `address` target.
    medium text not null, -- in_app, or a medium's name
    reason text not null,
    -- Of an `address` target, until it is erased. A batch that has been released has only the hash.
    address text,
    address_hash uuid
);
create index skipped_by_event on skipped (event_id, user_id);
create index skipped_by_user on skipped (user_id);
create index skipped_by_address on skipped (address_hash) where address_hash is not null;

-- What open streams must hear of besides new rows. An edit names its event; the rest, their rows.
create table inbox_changes (
    id bigint generated always as identity primary key,
    xid xid8 not null default pg_current_xact_id(),
    at timestamptz not null default now(),
    change text not null, -- read, retracted or edited
    user_id text collate "C",
    notification_ids bigint[],
    event_id bigint,
    -- The workspace of each row in `notification_ids`, which may be gone by the time a stream is
    -- told. They are hashes, since a change outlasts a deleted workspace.
    workspace_facets integer[]
);
create index inbox_changes_by_xid on inbox_changes (xid);
create index inbox_changes_by_user on inbox_changes (user_id);

-- One row. Transaction ids in rows that came from a dump mean nothing in this cluster, so streams
-- leave out the rows up to these ids. A restore shows itself by changing this row's `xmin`.
create table last_restore (
    written_by xid8 not null,
    noticed_at timestamptz,
    last_notification bigint not null default 0,
    last_change bigint not null default 0
);
insert into last_restore (written_by) values (pg_current_xact_id());
