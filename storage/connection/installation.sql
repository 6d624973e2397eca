-- name: signing_key
select signing_key from installation;

-- name: identity
select environment, app_url from installation where environment is not null;

-- name: adopt
-- With $3, only if it contradicts nothing that the database remembers. A copy leaves the pushes
-- that production sent to production, and so does not ask Expo for their receipts.
with before as (
    select environment from installation
    where not $3 or (environment = $1) is not false and app_url is null
    for update
), receipts as (
    update deliveries set receipt_due_at = null
    where receipt_due_at is not null
      and exists (select from before where environment is distinct from $1 and $1 <> 'production')
)
update installation set environment = $1, app_url = $2 where exists (table before);

-- name: last_heartbeat
select max(heard_at) from daemons where heard_at > now() - interval '5 seconds';
