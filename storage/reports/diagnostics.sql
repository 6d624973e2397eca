-- name: server
select current_setting('server_version'), current_setting('server_encoding'),
    quote_ident(current_user),
    pg_is_in_recovery() or current_setting('default_transaction_read_only')::boolean,
    current_setting('autovacuum')::boolean,
    least(
        current_setting('max_connections')::integer,
        (select nullif(rolconnlimit, -1) from pg_roles where rolname = current_user),
        (select nullif(datconnlimit, -1) from pg_database where datname = current_database())
    ),
    -- Any role that has wake-ups off here is taken to be the application's.
    current_setting('max_prepared_transactions')::integer > 0 and not exists (
        select from (
            select unnest(setconfig) from pg_db_role_setting
            where setdatabase in (
                0, (select oid from pg_database where datname = current_database())
            )
            union all
            select 'tocsin.wakeup=' || current_setting('tocsin.wakeup', true)
        ) given (setting)
        where setting ~* '^tocsin.wakeup=(off|false|no|0)$'
    );

-- name: clock
select extract(epoch from clock_timestamp())::float8;

-- name: old_transactions
-- Without pg_read_all_stats, a role is shown the times of its own sessions only.
select pid, usename::text, extract(epoch from now() - xact_start)::float8
from pg_stat_activity
where datname = current_database() and backend_type = 'client backend'
  and (backend_xid is not null or backend_xmin is not null)
  and xact_start < now() - make_interval(secs => $1)
order by xact_start
limit 3;

-- name: access
select n.oid is not null,
    coalesce(
        has_schema_privilege(n.oid, 'create'), has_database_privilege(current_database(), 'create')
    ),
    n.nspowner::regrole::text,
    array(
        select 'the schema' where not has_schema_privilege(n.oid, 'usage')
        union all
        select c.relname::text from pg_class c
        where c.relnamespace = n.oid and not case c.relkind
            when 'S' then has_sequence_privilege(c.oid, 'usage')
            when 'v' then has_table_privilege(c.oid, 'select')
            when 'r' then (
                select bool_and(has_table_privilege(c.oid, privilege))
                from unnest('{select,insert,update,delete}'::text[]) privilege
            )
            else true
        end
        union all
        select p.proname::text from pg_proc p
        where p.pronamespace = n.oid and not has_function_privilege(p.oid, 'execute')
    ),
    array(
        select p.proname::text from pg_proc p
        where p.pronamespace = n.oid and has_function_privilege('public', p.oid, 'execute')
        union
        select c.relname::text from pg_class c
        where c.relnamespace = n.oid and c.relkind in ('r', 'v')
          and has_table_privilege('public', c.oid, 'select, insert, update, delete')
    ),
    array(
        select distinct a.grantee::regrole::text
        from pg_proc p, aclexplode(p.proacl) a
        where p.pronamespace = n.oid and p.proname = 'enqueue' and a.grantee not in (0, p.proowner)
    )
from (select) one
left join pg_namespace n on n.nspname = 'tocsin';

-- name: recent_failures
select
    (
        select count(*) from events
        where status = 'failed' and finished_at > now() - interval '1 hour'
    ),
    (select count(*) from given_up_deliveries where finished_at > now() - interval '1 hour');

-- name: failures_to_retry
-- Among very many sends, it takes some to be worth retrying, and looks no further.
select exists (
    select from events e
    where status = 'failed' and finished_at > now() - interval '1 hour' and payload <> '{}'
      and exists (select from live_events l where l.id = e.id offset 0)
), exists (
    select from (
        select id, row_number() over () as place from given_up_deliveries
        where finished_at > now() - interval '1 hour'
    ) failed
    where place > 1000 or retry_obstacle(id) is null
);

-- name: ambiguous_erasures
-- One is put right when either of its events has been withdrawn since.
select array_agg(e.id order by e.id), array_agg(e.workspace order by e.id)
from ambiguous_erasures a
cross join unnest(a.event_ids) named (id)
cross join lateral (select id, workspace from live_events e where e.id = named.id offset 0) e
where a.before_event > 0 and a.at > now() - interval '24 hours'
group by a.before_event, a.event_ids having count(*) = cardinality(a.event_ids)
order by a.before_event desc limit 5;

-- name: overdue_batches
select extract(epoch from now() - min(oldest.due_at))::float8
from unnest($1::smallint[]) p
cross join lateral (
    select due_at from batches b where b.priority = p and b.due_at <= now() order by due_at limit 1
) oldest;

-- name: zones
-- How many users have each `timezone`, commonest first.
-- It also runs before an upgrade, when `users` is a table.
select timezone, count(*) from users where timezone <> '' group by 1 order by 2 desc, 1;

-- name: inactive_webhooks
select id, deactivated_reason from webhook_status where not active order by id;

-- name: customers_webhooks
-- Those of workspaces that name neither kinds nor a channel.
select id from webhooks where workspace is not null and kinds is null and channel is null order by id;

-- name: deletions_and_unsubscribes
-- The ids that have been deleted and, if workspaces are in use, the unsubscribes from all.
select (select count(distinct id_hash) from deleted_users),
    (select count(*) from unsubscribes where exists (select from events where workspace is not null));

-- name: suppressing_users
-- How many users have quiet hours that suppress. It is for the time before an upgrade.
select count(distinct user_id) from preferences
where quiet_hours ->> 'mode' = 'suppress'
  and (quiet_hours ->> 'start' <> quiet_hours ->> 'end' or quiet_hours ? 'days');

-- name: quiet_users_without_zone
-- How many have quiet hours but no time zone to keep them by. Without one of their own, a user
-- needs one in each workspace where those hours apply.
select count(distinct q.user_id)
from preferences q join users u on u.id = q.user_id
where (q.quiet_hours ->> 'start' <> q.quiet_hours ->> 'end' or q.quiet_hours ? 'days')
  and coalesce(u.timezone, '') = '' and (
      select bool_and(coalesce(nullif(p.timezone, ''), w.timezone) is not null)
      from profiles p left join workspaces w on w.id = p.workspace
      where p.user_id = q.user_id and coalesce(p.workspace = q.workspace, p.is_member)
  ) is not true;

-- name: overdue_events
-- How many events of each kind have been due for over $1 seconds, commonest first.
select kind, count(*) from events
where status in ('pending', 'processing')
  and greatest(created_at, run_at) < now() - make_interval(secs => $1)
group by kind order by 2 desc, 1;

-- name: digested_kinds
-- Those whose email has gone into someone's digest.
select distinct kind from events
where id in (select event_id from skipped where reason = 'in_digest');

-- name: workspaces_with_app_path
select id from workspaces where app_url ~ '://[^/?#]+/[^/?#]' order by id;
