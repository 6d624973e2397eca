-- Inbox rows, and what streams need in order to resume.

-- step: add_notification_columns
alter table notifications
    -- A row that is archived or snoozed is off the list, and is read too.
    add column archived_at timestamptz,
    add column snoozed_until timestamptz,
    add column returned_at timestamptz, -- When its last snooze ended.
    -- Hashes, by which a filter passes over a row without reading its event. They are null in a row
    -- that release 1.0 wrote.
    add column category_facet integer,
    add column channel_facet integer,
    -- A copy of the event's, so that an index alone can count a workspace's unread rows. It is ''
    -- for no workspace, and null in a row that release 1.0 wrote.
    add column workspace text collate "C";

-- step: index_notifications_by_text, outside a transaction
-- Whether anyone else has a text. `+ 0` keeps the planner from taking this index for other
-- look-ups, which would then read a whole broadcast for each of its rows.
create index concurrently if not exists notifications_by_text
on tocsin.notifications ((event_id + 0), (variant + 0));

-- step: index_snoozed, outside a transaction
create index concurrently if not exists notifications_snoozed
on tocsin.notifications (snoozed_until) where snoozed_until is not null;

-- step: index_kept, outside a transaction
-- `+ 0` keeps the planner to this index, and it to this use.
create index concurrently if not exists notifications_kept on tocsin.notifications ((event_id + 0))
where coalesce(snoozed_until, returned_at) is not null;

-- step: index_unread_by_workspace, outside a transaction
create index concurrently if not exists notifications_unread_by_workspace
on tocsin.notifications (user_id, workspace) where read_at is null;

-- step: add_change_workspaces
-- That of each row in `notification_ids`, which may be gone by the time a stream is told. They are
-- hashes, since a change outlasts a deleted workspace. Null in a change that release 1.0 noted.
alter table inbox_changes add column workspace_facets integer[];

-- step: add_last_restore
-- One row. Transaction ids in rows that came from a dump mean nothing in this cluster, so streams
-- leave out the rows up to these ids. A restore shows itself by changing this row's `xmin`.
create table last_restore (
    written_by xid8 not null,
    noticed_at timestamptz,
    last_notification bigint not null default 0,
    last_change bigint not null default 0
);
insert into last_restore (written_by)
select case when greatest(
    (select xid from notifications order by xid desc limit 1),
    (select xid from inbox_changes order by xid desc limit 1)
) >= pg_snapshot_xmax(pg_current_snapshot()) then '0' else pg_current_xact_id() end;
