-- name: daemons
-- Those of release 1.1 and later, each with the seconds since it was last heard.
select format('release %s on %s, pid %s', version, host, pid),
    extract(epoch from clock_timestamp() - heard_at)::float8
from tocsin.daemons where heard_at > clock_timestamp() - $1::interval
order by heard_at desc;

-- name: sessions
-- A pooler keeps a session open after its client has gone, so behind one ($3) only those count
-- that have been used lately. Only its own role may see when a session was last used.
select format('the role %s, %s, PostgreSQL pid %s', usename,
        coalesce('from ' || host(client_addr), 'connected'), pid),
    extract(epoch from clock_timestamp() - state_change)::float8
from pg_stat_activity
where datname = current_database() and application_name = $2
  and (not $3 or state <> 'idle' or state_change > clock_timestamp() - $1::interval) is not false
order by state_change desc;
