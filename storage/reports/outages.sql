-- name: unanswered
-- For each of the operator's providers $1, whose platforms are $2: the failed attempts of sends that
-- still wait, if they began after its last success. $3 has the last answers that daemons remember.
-- A push names no provider, since its platform has only one. $4 has the errors of our own making.
-- No index has successes by time, so it looks at the sends from the oldest that waits, and at the
-- newest.
with asked as (
    select * from unnest($1::text[], $2::text[]::medium[], $3::timestamptz[])
        as asked (provider, medium, answered_at)
), failed as materialized (
    select asked.provider, d.id, least(a.at, d.touched_at) as began, a.at, a.error
    from asked
    cross join lateral (
        select * from (
            (select * from deliveries where status = 'pending' and medium = asked.medium limit $5)
            union all
            select * from deliveries where status = 'sending' and medium = asked.medium
        ) d
        where is_retry(d.wait_reason) and d.attempts > 0 and d.provider_workspace is null
          and (d.provider = asked.provider or d.device_id is not null)
        order by d.touched_at desc limit $6
    ) d
    cross join lateral (select * from attempts a where a.delivery_id = d.id offset 0) a
    where a.outcome = 'retry' and split_part(a.error, ': ', 1) <> all ($4::text[])
), answered as materialized (
    select asked.provider, greatest(asked.answered_at, (
        select max(finished_at) from (
            (select * from deliveries where id >= oldest.id order by id limit $6)
            union all
            (select * from deliveries order by id desc limit $6)
        ) d
        where d.status = 'sent' and d.medium = asked.medium and d.provider_workspace is null
          and (d.provider = asked.provider or d.device_id is not null)
    )) as at
    from asked join (select provider, min(id) as id from failed group by 1) oldest using (provider)
)
select provider, count(*), min(f.at), max(f.at), (array_agg(f.error order by f.at desc))[1]
from failed f join answered using (provider)
where f.began > coalesce(answered.at, '-infinity')
group by provider;

-- name: account_states
select state, count(*) from accounts group by state;

-- name: held_by_accounts
-- $1 has providers, and $2 the platform of each. A send that has moved to the operator's account is
-- left out, and so is one that waits for its own time.
with troubled as materialized (
    select distinct on (a.workspace, p.medium) a.*, p.medium
    from accounts a join unnest($1::text[], $2::text[]::medium[]) p (provider, medium) using (provider)
    where a.state in ('failing', 'paused')
    order by a.workspace, p.medium, a.checked_at desc
), waiting as materialized (
    select (select workspace from events e where e.id = d.event_id) as workspace, d.medium,
        count(*) as sends
    from (select distinct medium from troubled) m
    cross join lateral (
        (select * from deliveries where status = 'pending' and medium = m.medium limit $3)
        union all
        select * from deliveries where status = 'sending' and medium = m.medium
    ) d
    where (d.provider is null or d.provider_workspace is not null)
      and (d.due_at <= now() or is_retry(d.wait_reason))
    group by 1, 2 having bool_or(is_retry(d.wait_reason))
)
select workspace, t.provider, medium::text, t.state, t.reason, w.sends
from troubled t join waiting w using (workspace, medium)
order by w.sends desc, workspace, medium;
