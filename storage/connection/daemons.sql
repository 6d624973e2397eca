-- name: beat
-- It finds no row if the catalog has changed, so that the kinds are sent only then. $6 is false
-- behind a pooler, where the session is not the daemon's own.
update daemons
set state = $3, providers = $4, heard_at = now(),
    returned_at = case when heard_at < now() - $5::interval then now() else returned_at end,
    backend_pid = case when $6 then pg_backend_pid() end,
    reconnected_at = case when backend_pid <> pg_backend_pid() then now() else reconnected_at end
where id = $1 and catalog = $2
returning 1;

-- name: enter
-- $11 is true if it has been heard before, so that a missing row means that it was away.
insert into daemons (
    id, host, pid, version, started_at, state, providers, catalog, kinds, backend_pid, returned_at
)
values (
    $1, $2, $3, $4, $5, $6, $7, $8, $9, case when $10 then pg_backend_pid() end,
    case when $11 then now() end
)
on conflict (id) do update
set state = $6, providers = $7, catalog = $8, kinds = $9, loaded_at = now(), heard_at = now();

-- name: leave
delete from daemons where id = $1;

-- name: listed
select id, host, pid, version, started_at,
    case when heard_at > now() - $1::interval then state else 'silent' end,
    providers, catalog, loaded_at, array(select jsonb_object_keys(kinds) order by 1), heard_at
from daemons
order by host, started_at;

-- name: other_catalogs
-- The kinds of the running daemons whose catalog is not $2. If the daemon $1 has itself had a gap
-- of $4, the database was probably away, and the others get a lease's time to be heard again.
select distinct on (catalog) kinds
from daemons
where id <> $1 and catalog <> $2 and state = 'running' and (
    heard_at > now() - $3::interval or exists (
        select from daemons own
        where own.id = $1 and (own.heard_at < now() - $4::interval or own.returned_at > now() - $3)
    )
);

-- name: absent
-- The other daemons that may have died, as the daemon $1 sees them. One is dead after a lease ($2)
-- of silence, or after the grace $3 if its session has closed too. An outage of the database does
-- both to every daemon. So $1 judges only while it is heard itself, and counts only what came after
-- the server's start and its own last return. For one that ran on its host before it, and has not
-- been heard since, it gives the process id.
with own as materialized (
    select *, greatest(returned_at, pg_postmaster_start_time()) as back_at from daemons o
    where id = $1 and heard_at > now() - $3::interval
)
select d.id,
    own.loaded_at < now() - $3 and (
        greatest(d.heard_at, own.back_at) < now() - $2::interval
        or d.heard_at < now() - $3 and d.heard_at > greatest(own.back_at, own.reconnected_at)
            and has_closed(d.backend_pid) and has_closed(own.backend_pid) is not true
    ) is true,
    case when d.host = own.host and d.heard_at < own.loaded_at
        and (d.heard_at < pg_postmaster_start_time() -- Its session's id may be another's by now.
            or coalesce(has_closed(d.backend_pid), d.heard_at < now() - $3))
        then d.pid end
from own join daemons d on d.id <> own.id;
