-- Moves what release 1.0 held, and the summaries that it made, into batches.

-- step: index_summaries, outside a transaction
create index concurrently if not exists summaries_without_batches on tocsin.deliveries (id)
where covers is not null and batch_id is null;

-- step: adoption_functions
drop function if exists adopt_holds, adopt_summaries; -- Left by an unfinished upgrade to 1.1.

create function adopt_holds(most integer) returns setof bigint
language sql as $$
    with taken as (
        delete from holds where (user_id, medium) in (
            select user_id, medium from holds order by user_id, medium limit most
        )
        returning *
    ), gathered as (
        select t.user_id, t.medium, e.workspace, min(t.due_at) as due_at,
            case t.medium when 'push' then 'quiet_hours' else 'unread' end as purpose,
            t.medium = 'push' or bool_or(t.is_postponed) as is_held,
            array_agg(t.event_id) as event_ids, array_agg(t.expires_at) as expiries
        from taken t
        cross join lateral (select workspace from events e where e.id = t.event_id offset 0) e
        group by t.user_id, t.medium, e.workspace
    ), opened as (
        insert into batches as b (
            recipient, key_hash, purpose, workspace, medium, priority, unless_read, is_open, size,
            ready_at, due_at, held_by
        )
        select user_id,
            short_hash(concat_ws(E'\x1f', purpose, coalesce(workspace, ''), '', '', '')),
            purpose, workspace, medium, 2, true, true, cardinality(event_ids),
            case when is_held then least(due_at, now()) else due_at end, due_at,
            case when is_held then 'quiet_hours' end
        from gathered
        on conflict (recipient, key_hash, medium) where is_open
        do update set size = b.size + excluded.size
        returning id, recipient, medium, workspace
    ), joined as (
        insert into batch_members (event_id, recipient, medium, batch_id, expires_at)
        select unnest(g.event_ids), g.user_id, g.medium, b.id, unnest(g.expiries)
        from gathered g
        join opened b on b.recipient = g.user_id and b.medium = g.medium
            and coalesce(b.workspace, '') = coalesce(g.workspace, '')
    )
    select notification_id from taken
$$;

-- A summary's deliveries to one user's devices share a batch.
create function adopt_summaries(most integer) returns setof bigint
language sql as $$
    with found as (
        select nextval('batches_id_seq') as batch_id, user_id, covers, array_agg(id) as ids,
            case when device_id is null then 'email' else 'push' end as sent_by
        from deliveries
        where covers is not null and batch_id is null
          and user_id = any (array(
              select user_id from deliveries where covers is not null and batch_id is null
              order by id limit most
          ))
        group by user_id, covers, sent_by
    ), closed as (
        insert into batches (
            id, recipient, key_hash, purpose, workspace, medium, priority, unless_read, is_open,
            size
        )
        select batch_id, user_id, gen_random_uuid(),
            case sent_by when 'push' then 'quiet_hours' else 'unread' end,
            (select e.workspace from deliveries d join events e on e.id = d.event_id
                where d.id = ids[1]),
            sent_by, 2, true, false, cardinality(covers)
        from found
    ), joined as (
        insert into batch_members (event_id, recipient, medium, batch_id)
        select n.event_id, f.user_id, f.sent_by, f.batch_id
        from found f, unnest(f.covers) covered (id), lateral (
            select event_id from notifications n
            where n.user_id = f.user_id and n.id = covered.id offset 0
        ) n
        on conflict do nothing
    )
    update deliveries d set batch_id = f.batch_id from found f where d.id = any (f.ids)
    returning d.id
$$;
revoke all on function adopt_holds, adopt_summaries from public;

-- step: adopt_summaries, until no rows
select from adopt_summaries(500);

-- step: adopt_holds, until no rows
select from adopt_holds(2000);

-- step: drop_holds, with the schema
drop function adopt_holds, adopt_summaries;
drop table holds;
alter table deliveries drop column covers;
