-- name: of_workspaces
select a.workspace, a.provider, a.revision, a.fields, w.email_from
from account_records a
left join lateral (select * from workspace_settings w where w.id = a.workspace offset 0) w on true
where a.workspace = any ($1::text[]) and a.provider = any ($2::text[])
order by a.workspace, a.provider;

-- name: workspaces
select distinct workspace from account_records where provider = any ($1::text[]) order by workspace;

-- name: note_state
insert into account_states (revision, state, reason) values ($1, $2, $3)
on conflict (revision) do update
set state = excluded.state, reason = excluded.reason, checked_at = excluded.checked_at;

-- name: shown
select * from accounts where workspace = $1 and provider = $2;

-- name: secret_events
select id from events where id = any ($1::bigint[]) and holds_secret;
