-- name: settings
select id, fields from workspace_fields where id = any ($1::text[]);

-- name: wordings
select (select wording from wording_records w where w.workspace = a.workspace and w.kind = a.kind)
from unnest($1::text[], $2::text[]) with ordinality as a (workspace, kind, position)
order by a.position;

-- name: some_wordings
select workspace, kind, wording from wording_records order by workspace, kind limit $1;

-- name: note_wording_error
-- A batch must not wait for the event's row, which a page may hold while it waits for that batch.
update events set wording_error = $2
where id = (select id from events where id = $1 and wording_error is null for update skip locked);

-- name: survey
-- Among the newest $1 events: how many keys several workspaces have, and a few workspaces that have
-- no people.
with newest as materialized (
    select key_hash, workspace from events where workspace is not null order by id desc limit $1
)
select (
    select count(*) from (
        select from newest where key_hash is not null
        group by key_hash having min(workspace) <> max(workspace)
    ) keys
), array(
    select workspace from (select distinct workspace from newest) w
    where not exists (select from profiles p where p.workspace = w.workspace and p.is_member)
    order by workspace limit 5
);
