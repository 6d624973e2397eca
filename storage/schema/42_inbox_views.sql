-- Private views behind the inbox's routes and streams. JSON is made here and passed on as text, so
-- the producer's `data` comes out exactly as it went in.

-- Every event that `live_events` hides and that may still have inbox rows, and perhaps some others.
-- A tombstone that names none gives a null, so that a limit also bounds the tombstones read.
create view doubtful_events as
select id from events where status = 'cancelled' and needs_purge
union all
select e.id from tombstones t left join lateral (select id from events_named_by(t) offset 0) e on true;

-- A row of `inbox` comes in two JSON objects. This one has what is short, or is the user's own.
create view inbox_fields as
select i.id, i.user_id, i.event_id, i.workspace, i.category, i.channel,
    i.archived_at is null and i.snoozed_until is null as is_listed, (
    select to_json(f)::text from (
        select i.id, i.user_id, i.event_id, i.type, i.category, i.workspace, i.channel,
            i.message_id, i.sender, i.created_at, i.read_at, i.count, i.archived_at,
            i.snoozed_until, i.sender_name, i.sender_avatar
    ) f
) as json
from inbox i;

-- And this has the text, which may be a megabyte and is the same for many users. `is_short` is
-- known without reading it.
create view inbox_texts as
select c.event_id, c.variant,
    octet_length(c.title) + octet_length(c.body) + coalesce(octet_length(c.url), 0)
        + pg_column_size(e.payload) + coalesce(pg_column_size(c.extras), 0) <= 4096
        and pg_column_compression(e.payload) is null and pg_column_compression(c.extras) is null
        and c.original_data is null
        as is_short,
    (
        select to_json(t)::text from (
            select c.title, c.body, c.url,
                case when c.original_variant is null then e.payload -> 'data' else c.original_data end
                    as data,
                c.extras ->> 'image' as image, coalesce(c.extras -> 'actions', '[]') as actions
        ) t
    ) as json
from contents c
cross join lateral (select e.payload from live_events e where e.id = c.event_id offset 0) e;

-- The rows whose `xid` is a transaction of this cluster, which a restored row's is not.
create view streamed_notifications as
select n.* from notifications n
where n.xid < pg_snapshot_xmax(pg_current_snapshot())
  and (n.id > (select last_notification from last_restore) or n.xmin = n.xid::xid);

create view streamed_changes as
select c.* from inbox_changes c
where c.xid < pg_snapshot_xmax(pg_current_snapshot())
  and (c.id > (select last_change from last_restore) or c.xmin = c.xid::xid);
