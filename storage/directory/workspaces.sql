-- name: settings
select id, fields from workspace_fields where id = any ($1::text[]);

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
