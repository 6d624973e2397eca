-- name: suppression_status
-- $2 is the workspace that the mail was from.
select bool_and(exists (select from unsubscribed_from(a.hash, $2) where category = $3)),
    bool_and(
        exists (select from unsubscribes where address_hash = a.hash and category = $3)
        and not exists (
            select from workspace_unsubscribes
            where address_hash = a.hash and category = $3 and is_lifted
        )
    ),
    (select reason from suppressions where address_hash = $1),
    (select fields from workspace_settings join workspace_fields using (id) where id_hash = $2)
from readers_addresses($1) as a (hash)

-- name: unsubscribe
select unsubscribe(hash, $2, $3) from readers_addresses($1) hash

-- name: resubscribe
select resubscribe(array(select readers_addresses($1)), scope, array[$3::text])
from unnest($2::uuid[]) scope

-- name: suppress
insert into suppressions (address_hash, reason) select unnest($1::uuid[]), $2 on conflict do nothing
