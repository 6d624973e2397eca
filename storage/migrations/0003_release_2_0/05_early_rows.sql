-- Changes to rows that only daemons write, which today's views expect from the start.

-- step: take_back_events
-- No daemon is alive, so nobody holds these claims. Fan-out goes on from each cursor.
update events set status = 'pending', claim = null, attempts = greatest(attempts - 1, 0)
where status = 'processing';

-- step: rename_stored_lanes, outside a transaction
update tocsin.contents
set extras = (extras - 'lane') || jsonb_build_object('concurrency_key', extras -> 'lane')
where extras ? 'lane';

-- step: fill_inbox_rows, until no rows
-- Gives the rows that release 1.0 wrote the columns that 1.1 added.
with next as (
    select event_id, user_id, workspace from notifications
    where (event_id, user_id) > (select inbox_event_id, inbox_user_id from progress)
    order by event_id, user_id limit 2000
), filled as (
    update notifications n
    set (workspace, channel_facet, category_facet) = (
        select coalesce(e.workspace, ''), hashtext(coalesce(e.channel, '') collate "C"),
            hashtext(coalesce(c.category, '') collate "C")
        from events e left join contents c on c.event_id = e.id and c.variant = n.variant
        where e.id = n.event_id
    )
    from next
    where next.workspace is null and n.event_id = next.event_id and n.user_id = next.user_id
)
update progress set (inbox_event_id, inbox_user_id) = (
    select event_id, user_id from next order by 1 desc, 2 desc limit 1
)
where exists (table next);
