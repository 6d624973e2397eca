-- name: scan
-- Hops from each queue's first row to the next queue's, so that it costs the number of queues and
-- not the number of rows. The parked events of each key count as a queue. The first of them is
-- usually claimed by name when the last one ends. If nobody named it, it rejoins its queue here.
with recursive heads as (
    (
        select size_class, partition, busy_key, due_at, workspace, key_hash from events
        where status = 'pending' and not needs_label
        order by size_class, partition, busy_key, due_at limit 1
    )
    union all
    select head.*
    from heads previous
    cross join lateral (
        select e.size_class, e.partition, e.busy_key, e.due_at, e.workspace, e.key_hash
        from events e
        where e.status = 'pending' and not e.needs_label
          and (e.size_class, e.partition, e.busy_key)
          >= (previous.size_class, previous.partition, previous.busy_key + 1)
        order by e.size_class, e.partition, e.busy_key, e.due_at limit 1
    ) head
), unparked as (
    update events set busy_key = 0
    where id = any (array(
        select id from events
        where busy_key > 0 and id = any (array(
            select (select id from turn_of_key(workspace, key_hash)) from heads where busy_key > 0
        ))
        for update skip locked
    ))
    returning size_class, partition, due_at
)
select size_class::text, partition, min(due_at)
from (select size_class, partition, due_at from heads where busy_key = 0 union all table unparked) q
where due_at <= now()
group by q.size_class, partition
order by q.size_class, partition;

-- name: claim
-- Takes each queue's share from its cursor on, and the events in $6, which waited for another.
-- A share ends at an event that has no label yet, which would otherwise be overtaken. Each share
-- may run over by one heavy event, so all together stop at the sum of the quotas. The kinds in $7
-- are left to other daemons. The last second is always read again, since an event that commits
-- with no wake-up has not moved the cursor back, and its successor would overtake it.
-- An event whose key is busy is parked, so that no later claim has to pass over it. It uses up
-- its own share's quota, which bounds this statement, and is returned with no claim or payload.
with offered as (
    select weighed.id, must_park,
        coalesce(sum(weight) filter (where not must_park) over (
            order by share.position, weighed.due_at, weighed.id
            rows between unbounded preceding and 1 preceding
        ), 0) < (select sum(quota) from unnest($5::integer[]) quota) as has_room
    from unnest($1::text[], $2::smallint[], $3::timestamptz[], $4::bigint[], $5::integer[])
        with ordinality as share (size_class, partition, cursor_at, after_id, quota, position)
    cross join lateral (select least(cursor_at, now() - interval '1 second') as after_due_at) start
    left join lateral (
        select u.due_at as until_due_at, u.id as until_id from events u
        where share.size_class = 'direct' and u.status = 'pending' and u.needs_label
          and u.size_class = 'direct' and u.partition = share.partition and u.busy_key = 0
          and (u.due_at, u.id) > (after_due_at, share.after_id) and u.kind <> all ($7::text[])
        order by u.due_at, u.id limit 1
    ) unlabelled on true
    cross join lateral (
        select *, sum(weight) over (order by due_at, id) - weight as weight_before
        from (
            select r.id, r.due_at, r.weight, r.must_park
            from claimable_events r
            where r.size_class = share.size_class::size_class
              and r.partition = share.partition and r.busy_key = 0 and r.kind <> all ($7)
              and (r.due_at, r.id) > (after_due_at, share.after_id)
              and (r.due_at, r.id) < (coalesce(until_due_at, 'infinity'), coalesce(until_id, 0))
            order by r.due_at, r.id
            limit share.quota
            for update of r skip locked
        ) locked
    ) weighed
    where weighed.weight_before < share.quota
), picked as (
    select id from offered where has_room and not must_park
    union
    select next.id
    from unnest($6::bigint[]) waiting (id)
    cross join lateral (
        select r.id from claimable_events r
        where r.id = waiting.id and not r.must_park and r.kind <> all ($7)
        for update of r skip locked
    ) next
), parked as (
    update events
    set busy_key = 1 + abs(hashtextextended(once_scope(workspace, key_hash, id), 0) / 2)
    where id = any (array(select id from offered where has_room and must_park))
    returning *
), claimed as (
    update events
    set status = 'processing', claim = nextval('claims'), attempts = attempts + 1,
        touched_at = now(), claimed_by = $8, busy_key = 0
    where id = any (array(select id from picked))
    returning *
)
select id, claim, size_class::text, partition, due_at, weight, kind,
    case when claim is not null then payload end,
    starts_at(created_at, run_at), attempts, pages, progress, mentions, key_hash,
    message_id, parent_id, sender, channel, workspace, once_scope(workspace, key_hash, id)
from (table claimed union all table parked) changed;

-- name: release
-- The claims of the daemon $1, but for the tokens $2.
update events set status = 'pending', claim = null
where status = 'processing' and claimed_by = $1 and claim <> all ($2::bigint[]);

-- name: renew
update events set touched_at = now()
where id = any (array(
    select id from events
    where id = any ($1::bigint[]) and claim = any ($2::bigint[])
    for update skip locked
));

-- name: unlabelled
-- Up to the weight $1: first what is due of the critical kinds $2, then a little from each
-- partition. The partitions come in a new order each time, since the labeller may have time for
-- only the first. The kinds in $3 are left to other daemons.
with recursive heads as (
    (
        select size_class, partition, due_at from events
        where status = 'pending' and needs_label and kind <> all ($3::text[])
        order by size_class, partition, busy_key, due_at limit 1
    )
    union all
    select head.*
    from heads previous
    cross join lateral (
        select e.size_class, e.partition, e.due_at from events e
        where e.status = 'pending' and e.needs_label and e.kind <> all ($3)
          and (e.size_class, e.partition)
          >= (previous.size_class, (previous.partition + 1)::smallint)
        order by e.size_class, e.partition, e.busy_key, e.due_at limit 1
    ) head
), partitions as (
    select size_class, partition, row_number() over (order by due_at > now(), random()) as turn
    from heads order by turn limit $1::integer
), offered as (
    select critical.*, 0 as place, 0 as turn
    from unnest($2::text[]) asked (kind)
    cross join lateral (
        select e.id, e.due_at, e.weight from events e
        where e.finished_at is null and e.needs_label and not e.has_blind_label
          and e.kind = asked.kind and e.due_at <= now()
        order by e.due_at, e.id limit ceil($1 / 2.0 / cardinality($2))
    ) critical
    union all
    select first.*, row_number() over (partition by turn order by first.due_at, first.id),
        partitions.turn
    from partitions
    cross join lateral (
        select e.id, e.due_at, e.weight from events e
        where e.status = 'pending' and e.needs_label and e.size_class = partitions.size_class
          and e.partition = partitions.partition and e.busy_key = 0 and e.kind <> all ($3)
        order by e.due_at, e.id limit (select ceil($1::numeric / count(*)) from partitions)
    ) first
), weighed as (
    select id,
        sum(weight) over (order by min(place), min(turn), due_at, id) - weight as weight_before
    from offered group by id, due_at, weight
)
select e.id, e.partition, e.kind, e.payload, e.key_hash is not null, e.due_at > now()
from weighed
cross join lateral (select * from events e where e.id = weighed.id offset 0) e
where weight_before < $1
order by weight_before;

-- name: label
-- Two daemons may label one event at once. They reach the same answer, and the first is kept.
with labelled as (
    update events e
    set needs_label = false, has_blind_label = label.is_blind,
        -- A key may quote the secret, so a sensitive one is kept only as its hash.
        dedup_key = case when not label.is_sensitive then coalesce(e.dedup_key, label.dedup_key) end,
        key_hash = coalesce(e.key_hash, short_hash(label.dedup_key)),
        workspace = coalesce(e.workspace, label.workspace),
        partition = case
            when e.message_id is not null then partition_of(coalesce(e.workspace, label.workspace))
            when label.is_critical = (e.partition < 0) then e.partition
            else ~e.partition
        end,
        holds_secret = label.is_sensitive,
        addressee = label.addressee,
        sender = coalesce(label.sender, e.sender), channel = coalesce(label.channel, e.channel),
        error = label.error,
        status = case when label.error is null then e.status else 'failed' end,
        finished_at = case when label.error is not null then now() end
    from (
        select asked.*, (
            select case when cardinality(found) = 1 then nullif(found[1], '') end
            from (select * from events c where c.id = asked.id and c.message_id is not null offset 0) c
            cross join workspaces_for_chat(as_id(c.payload -> 'channel'), case
                when c.kind = 'message_edited' then c.message_id else c.parent_id
            end) found
        ) as workspace
        from unnest(
            $1::bigint[], $2::smallint[], $3::text[], $4::boolean[], $5::boolean[], $6::text[],
            $7::text[], $8::text[], $9::text[], $10::boolean[]
        ) as asked (
            id, partition, dedup_key, is_critical, is_sensitive, addressee, error, sender, channel,
            is_blind
        )
        offset 0
    ) label
    where e.id = any (array[label.id]) -- As in `advance`.
      -- Worded so that no partial index applies: the planner may think one empty, and read it all.
      and coalesce(e.status = 'pending' and e.needs_label, false)
    returning e.size_class, e.partition, label.partition as old_partition, e.due_at
)
select queue.*, min(due_at)
from labelled
cross join lateral (values (size_class::text, partition), ('direct', old_partition)) queue
where due_at <= now()
group by 1, 2;

-- name: blind_kinds
-- Hops from each kind to the next.
with recursive kinds as (
    (select kind from events where has_blind_label and finished_at is null order by kind limit 1)
    union all
    select following.kind
    from kinds previous
    cross join lateral (
        select e.kind from events e
        where e.has_blind_label and e.finished_at is null and e.kind > previous.kind
        order by e.kind limit 1
    ) following
)
select kind from kinds limit $1;

-- name: label_again
update events set needs_label = true, has_blind_label = false, busy_key = 0
where id = any (array(
    select id from events
    where has_blind_label and finished_at is null and status = 'pending' and kind = any ($1::text[])
    limit $2 for update skip locked
));

-- name: move
-- Each keeps its time, and with it its place in the partition.
update events e
set status = 'pending', claim = null, size_class = moved.size_class::size_class, error = null,
    -- Broadcasts have so few slots that one each bounds their memory.
    weight = case when moved.size_class = 'broadcast' then 1 else weight end,
    attempts = e.attempts - 1
from unnest($1::bigint[], $2::bigint[], $3::text[]) as moved (id, claim, size_class)
where e.id = any (array[moved.id]) and e.claim = moved.claim;

-- name: place
-- A chat event whose workspace has only now become clear waits again, in that workspace's
-- partition.
update events e
set status = 'pending', claim = null, attempts = e.attempts - 1,
    -- One that has been withdrawn stays, since its tombstone may not reach into the workspace.
    (workspace, partition) = (
        select $3, partition_of($3) from live_events l where l.id = e.id
        union all select e.workspace, e.partition limit 1
    )
where e.id = $1 and e.claim = $2
returning e.partition;

-- name: try_later
update events
set status = 'pending', claim = null, due_at = now() + make_interval(secs => $3), error = $4
where id = $1 and claim = $2;

-- name: note_addressee
update events set addressee = $3 where id = $1 and claim = $2 and addressee is distinct from $3;

-- name: fail
update events e
set status = 'failed', claim = null, finished_at = now(), error = $3
where id = $1 and claim = $2
returning (select id from event_after(e.id, e.kind, e.workspace, e.message_id, e.key_hash));

-- name: enqueue
select enqueue($1, $2::text::jsonb, $3, $4, $5);

-- name: is_repeat
-- Whether an event that is to replace others would find one just like itself.
select exists (
    select from events_with_key(e.workspace, e.key_hash) o
    where coalesce(o.fingerprint, fingerprint_of(o.kind, o.payload, o.run_at))
        = fingerprint_of($1, $2::text::jsonb, $4)
      and exists (select from live_events l where l.id = o.id and not is_replaced)
), check_replaceable(e)
from new_event($1, $2::text::jsonb, $3, $4) e;

-- name: preview
-- As `claim` would give it, from the payload on.
select $2::text::jsonb, now(), 1, 0, null, null, e.key_hash, e.message_id, e.parent_id, e.sender,
    e.channel, e.workspace, once_scope(e.workspace, e.key_hash, $4)
from new_event($1, $2::text::jsonb, $3, null) e;

-- name: summary
select summary($1);
