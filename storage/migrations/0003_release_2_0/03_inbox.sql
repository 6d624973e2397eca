-- Gives the inbox rows and changes that release 1.0 wrote the columns that 1.1 added.

-- step: start_filling_rows
create table filled_rows as select 0::bigint as event_id, ''::text collate "C" as user_id;

-- step: fill_rows, until no rows
with next as (
    select event_id, user_id, workspace from notifications
    where (event_id, user_id) > (table filled_rows) order by event_id, user_id limit 2000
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
update filled_rows
set (event_id, user_id) = (select event_id, user_id from next order by 1 desc, 2 desc limit 1)
where exists (table next);

-- step: finish_filling_rows
drop table filled_rows;

-- step: index_unfilled_changes, outside a transaction, after the schema
create index concurrently if not exists unfilled_changes on tocsin.inbox_changes (id)
where workspace_facets is null and change <> 'edited';

-- step: fill_changes, until no rows, after the schema
-- The workspace of a row that has gone is unknown, so a stream that resumes loads its list again.
update inbox_changes c
set (change, workspace_facets) = (
    select case when count(n.id) = count(*) then c.change else 'reset' end,
        coalesce(array_agg(facet(n.workspace) order by named.position), '{}')
    from unnest(c.notification_ids) with ordinality as named (id, position)
    left join notifications n on n.user_id = c.user_id and n.id = named.id
)
where id = any (array(
    select id from inbox_changes where workspace_facets is null and change <> 'edited'
    order by id limit 500
));

-- step: drop_unfilled_changes, outside a transaction, after the schema
drop index concurrently if exists tocsin.unfilled_changes;
