-- Direct messages in a messenger. Each is known by its `provider_id`, which the deliveries that
-- count it up share. One that `revises` another brings that one's message into line with the inbox.

-- name: chats
-- For each of the deliveries $1, the seconds until its chat is free, the chat's last message and,
-- if its workspace has its own account, whether the contact is one of that workspace's.
-- A chat takes one message at a time, in order, and $2 seconds apart. So a message waits for those
-- before it that are about to go or that the service told to wait, and for any other that was
-- claimed first and may be under way.
select d.id, case
        when chat.is_busy then greatest(chat.ahead, 1) * $2::float8
        else greatest($2 - extract(epoch from now() - chat.last_sent_at)::float8, 0)
    end, chat.last_sent, (
        select case when d.medium::text = any (w.providers) then exists (
            select from profiles p
            where p.user_id = d.user_id and p.workspace = w.id and p.contacts ? d.medium::text
        ) end
        from events e join workspace_settings w on w.id = e.workspace where e.id = d.event_id
    )
from deliveries d
cross join lateral (
    select count(*) filter (where is_ahead) as ahead,
        bool_or(
            is_ahead and (o.due_at < now() + interval '5 seconds' or o.wait_reason = 'rate_limited')
            or o.status = 'sending' and o.claim < d.claim and o.id <> all ($1)
        ) as is_busy,
        max(o.finished_at) filter (where o.status = 'sent') as last_sent_at,
        (array_agg(o.provider_id order by o.id desc)
            filter (where o.status = 'sent' and o.user_id = d.user_id))[1] as last_sent
    from (select * from deliveries o where o.address_hash = d.address_hash offset 0) o,
        lateral (select o.finished_at is null and (o.priority, o.id) < (d.priority, d.id)) _ (is_ahead)
    where o.medium = d.medium and o.concurrency_key = d.concurrency_key
) chat
where d.id = any ($1::bigint[]);

-- name: count_up
-- Notes that the delivery $1 shows the counted row $3. It returns that row's latest message, if
-- that was first sent no more than $4 seconds before this one was queued.
with noted as (
    update deliveries set counted_in = $3 where id = $1 and claim = $2 returning *
)
select o.provider_id
from noted d
cross join lateral (select * from deliveries o where o.address_hash = d.address_hash offset 0) o
where o.counted_in = $3 and o.medium = d.medium and o.status = 'sent' and o.provider_id is not null
group by o.provider_id, d.created_at
having min(o.finished_at) > d.created_at - make_interval(secs => $4)
order by min(o.finished_at) desc limit 1;

-- name: revisions
-- For each of the deliveries $1: the message that it revises, unless that was never sent or a later
-- revision will do, and the inbox rows that the message now stands for, oldest first.
select r.id,
    case when o.status = 'sent' and not exists (
        select from deliveries later
        where later.address_hash = r.address_hash and later.revises = r.revises
          and later.id > r.id and later.status = 'pending'
    ) then o.provider_id end,
    o.provider_workspace is not null, e.kind, e.workspace,
    (select w.fields[:4] from workspace_fields w where w.id = e.workspace),
    coalesce(shown.event_ids, '{}'), coalesce(shown.variants, '{}')
from deliveries r
left join lateral (select * from deliveries o where o.id = r.revises offset 0) o on true
left join lateral (select * from events e where e.id = r.event_id offset 0) e on true
cross join lateral (
    select array_agg(n.event_id order by n.event_id), array_agg(n.variant order by n.event_id)
    from (
        select newest[cardinality(newest)] as event_id from batches where id = o.counted_in
        union
        select coalesce((
            select row_event_id from counted_events c
            where c.event_id = m.event_id and c.user_id = o.user_id
        ), m.event_id)
        from (
            select event_id from batch_members where batch_id = o.batch_id
            union all
            select o.event_id where o.batch_id is null
        ) m
        where o.counted_in is null
          and exists (select from live_events l where l.id = m.event_id offset 0)
    ) wanted
    cross join notification_of(wanted.event_id, o.user_id) n
) shown (event_ids, variants)
where r.id = any ($1::bigint[]);

-- name: revise_for_leavers
-- Before retracted events leave their batches: revises the messages that were made from those
-- batches, and those that show a counted row of theirs.
select revise_messages(array(
    select d.id
    from unnest($1::bigint[], $2::text[], $3::text[]) as leaving (event_id, recipient, medium)
    cross join lateral (
        select batch_id from batch_members m
        where (m.event_id, m.recipient, m.medium) = (leaving.event_id, leaving.recipient, leaving.medium)
        offset 0
    ) m
    cross join lateral (
        select id from deliveries
        where leaving.medium = any ((select revising_media())::text[]) and batch_id = m.batch_id
          and status <> 'pending'
        union all
        select id from deliveries
        where leaving.medium = 'in_app' and exists (
            select from batches_of b
            where b.recipient = leaving.recipient
              and b.medium = any ((select revising_media())::text[])
              and b.key_hash = (select key_hash from batches where id = m.batch_id)
        ) and user_id = leaving.recipient
          -- One that is under way may have read the row, and not yet have noted which it shows.
          and (counted_in = m.batch_id or status = 'sending' and batch_id is not null)
        offset 0
    ) d
));
