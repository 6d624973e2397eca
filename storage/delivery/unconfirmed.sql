-- name: count
update deliveries d
set unconfirmed = a.unconfirmed, provider = a.provider, provider_workspace = a.workspace
from unnest($1::bigint[], $2::bigint[], $3::integer[], $4::text[], $5::text[])
    as a (id, claim, unconfirmed, provider, workspace)
where d.id = a.id and d.claim = a.claim
returning d.claim;
