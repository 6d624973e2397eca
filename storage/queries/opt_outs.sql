-- name: is_unsubscribed
select exists (select from unsubscribes where address_hash = $1 and category = $2)

-- name: unsubscribe
insert into unsubscribes (address_hash, category) values ($1, $2) on conflict do nothing

-- name: resubscribe
delete from unsubscribes where address_hash = $1 and category = $2

-- name: suppress
insert into suppressions (address_hash, reason) select unnest($1::uuid[]), $2 on conflict do nothing
