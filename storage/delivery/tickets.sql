-- name: claim
-- Up to $2 sends of the platform $1 whose receipts are due. Each is due again in $3 seconds, in
-- case no answer is recorded, unless it was sent more than $4 seconds ago. It stays `sent`, and
-- gets a claim by which `record` can end it again.
update deliveries
set claim = nextval('claims'),
    receipt_due_at = case when finished_at > now() - make_interval(secs => $4)
        then now() + make_interval(secs => $3) end
where id = any (array(
    select id from deliveries
    where receipt_due_at <= now() and medium::text = $1 and status = 'sent'
    order by receipt_due_at limit $2 for update skip locked
))
returning medium::text, concurrency_key, priority, id, claim, event_id, attempts, unconfirmed,
    device_id, registration, finished_at, provider_id;

-- name: close
update deliveries set claim = null, receipt_due_at = null
where id = any ($1::bigint[]) and claim = any ($2::bigint[]);
