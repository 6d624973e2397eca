-- The public view of feedback, and the one function that writes it.

create or replace view feedback as
select f.id, f.at, f.type, f.event_id, f.kind, f.dedup_key, f.workspace, f.user_id, f.address, f.data
from feedback_records f
where not exists (
    select from tombstones t
    where t.subject = any (array['user:' || f.user_id, 'workspace:' || f.workspace])
      and t.before_event > coalesce(f.event_id, 0)
    union all
    select from tombstones t
    where t.subject = 'address:' and t.address_hash = f.address_hash and f.user_id is null
      and t.before_event > coalesce(f.event_id, 0)
    offset 0
);

-- Private: queues a call to each webhook that names the feedback's type. The calls hang from an
-- event that is done already, so they are retried, reported and pruned as any others are.
create or replace function call_feedback_webhooks(feedback_id bigint) returns void
language sql as $$
    with shown as (
        select *, 'tocsin.' || type as name from feedback where id = feedback_id
    ), called as (
        select w.id, w.number from shown cross join lateral (
            select * from live_webhooks w where w.channel is null and w.workspace is null
            union all
            select * from live_webhooks w where w.channel is null and w.workspace = shown.workspace
            offset 0
        ) w
        where shown.name = any (w.kinds) and w.format = 'standard'
    ), event as (
        insert into events (
            kind, payload, weight, workspace, needs_label, status, size_class,
            created_at, due_at, finished_at
        )
        select name, '{}', 1, workspace, false, 'done', 'direct', at, at, at
        from shown where exists (table called)
        returning id
    ), body as (
        insert into contents (event_id, variant, type, title, body)
        select event.id, 0, name, '', format(
            '{"type": "%s", "timestamp": "%s", "data": %s}', name,
            to_char(at at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'), to_jsonb(shown) - 'name'
        )
        from shown, event
    ), calls as (
        insert into deliveries (
            event_id, variant, medium, concurrency_key, priority, webhook_number, public_id
        )
        select event.id, 0, 'webhook', called.id, 1, called.number, gen_random_uuid()
        from event, called
    )
    update feedback_records f set call_event_id = event.id from event where f.id = feedback_id
$$;

-- Private: returns the new row's id, or null if `once` has been seen or the delivery was erased.
-- With a delivery, `address_hash` and `address` are needed only for someone who had a copy of it.
-- Without one, the last send to that address, in the `workspace` if one is given, says who it is.
create or replace function add_feedback(
    type text, data jsonb, once text, delivery_id bigint default null,
    address_hash uuid default null, address text default null, workspace text default null
) returns bigint
language plpgsql as $$
#variable_conflict use_variable
declare
    sent deliveries;
    source events;
    feedback_id bigint;
begin
    if delivery_id is not null then
        -- The lock makes an erasure wait, so that it finds this row afterwards.
        select * into sent from deliveries d where d.id = delivery_id for share;
        select * into source from events e where e.id = sent.event_id;
        -- A retracted event keeps its key. One whose workspace was deleted does not.
        if sent.address is null or source.status = 'cancelled' and source.key_hash is null then
            return null;
        end if;
        workspace := source.workspace;
    else
        select * into sent from deliveries d
        where d.address_hash = address_hash and (workspace is null or exists (
            select from events e where e.id = d.event_id and e.workspace = workspace offset 0
        ))
        order by d.id + 0 desc limit 1 for share;
    end if;
    if address_hash <> sent.address_hash then
        sent := null;
    end if;

    -- Writers take turns, so that ids commit in order and a reader can go on from its last one.
    perform pg_advisory_xact_lock(hashtextextended('tocsin.feedback', 0));
    insert into feedback_records (
        type, event_id, kind, dedup_key, workspace, user_id, address, address_hash, data, once_key
    ) values (
        type, source.id, source.kind, source.dedup_key, workspace, sent.user_id,
        coalesce(sent.address, address), coalesce(sent.address_hash, address_hash), data,
        short_hash(type || ' ' || once)
    )
    on conflict do nothing returning id into feedback_id;
    perform call_feedback_webhooks(feedback_id);
    return feedback_id;
end $$;

-- Private: the feedback for a provider's word that an address is to be suppressed for `reason`.
-- Without a delivery, it counts only for an address that Tocsin has on record, so that a late report
-- cannot bring back one that was erased.
create or replace function add_suppression_feedback(
    reason text, address_hash uuid, delivery_id bigint,
    address text default null, workspace text default null
) returns void
language sql as $$
    select add_feedback(
        case $1 when 'complaint' then 'complained' when 'stop' then 'unsubscribed' else 'bounced' end,
        jsonb_build_object('medium', sent.medium, 'reason', $1),
        concat_ws(' ', sent.hash, $3, $5), $3, sent.hash, $4, $5
    )
    from (
        select medium, created_at, coalesce($2, address_hash) as hash from deliveries where id = $3
        union all
        select medium, created_at, $2 from deliveries d
        where $3 is null and d.address_hash = $2 and ($5 is null or exists (
            select from events e where e.id = d.event_id and e.workspace = $5 offset 0
        ))
        limit 1
    ) sent
    -- A text that is refused for a STOP is no news if they have said STOP or START since it was made.
    where $1 <> 'stop' or not exists (
        select from feedback_records f
        where f.address_hash = sent.hash and f.type in ('unsubscribed', 'resubscribed')
          and f.at > sent.created_at
    )
$$;
