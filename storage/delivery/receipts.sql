-- Several attempts at a delivery may have arrived, each with an id of the provider's. `attempts` has
-- all that is known of each, and the delivery's status follows from that.
--
-- An account's word counts only for what its owner's accounts sent, and a workspace's holds only
-- in that workspace. So most of these take the workspace, which is null for the operator.

-- name: lock_send
-- While it is being sent again, its `provider_id` is still that of the attempt that failed.
select id, medium::text, address_hash, public_id, provider,
    case when finished_at is not null then provider_id end as provider_id
from deliveries
where id = $1 and public_id = $2 and provider_workspace is not distinct from $3
for update;

-- name: lock_by_provider_id
select id, medium::text, address_hash, public_id, provider, provider_id from deliveries
where provider_id = $1 and address is not null and provider_workspace is not distinct from $2
limit 1 for update;

-- name: lock_by_smtp_reply
-- A provider's SMTP server gives its id among other words, as in "Ok: queued as ...".
select id, medium::text, address_hash, public_id, provider, provider_id from deliveries
where address_hash = $2 and provider = 'smtp' and $1 = any (string_to_array(provider_id, ' '))
  and provider_workspace is not distinct from $3
limit 1 for update;

-- name: bind_nonce
insert into webhook_nonces as n (signature, digest) values ($1, $2)
on conflict (signature) do update set digest = n.digest
returning digest;

-- name: awaits_answer
select exists (
    select from deliveries
    where address_hash = $1 and finished_at is null
      and (status = 'sending' or batch_key is not null)
      and provider_workspace is not distinct from $2
);

-- name: refuse_copy
-- A cc or bcc that an email did not reach fails nothing, and is noted once for its event.
insert into skipped (event_id, medium, reason)
select event_id, medium::text, 'copy_refused' from deliveries d
where id = $1 and not exists (
    select from skipped s
    where s.event_id = d.event_id and s.user_id is null and s.reason = 'copy_refused'
);

-- name: log
-- Adds what is new of the attempt $2: that it was taken, and its outcome $3. An attempt fails only
-- once, and not after it was delivered. A bounce is the exception, since a mail server may take an
-- email and then send it back.
with known as (
    select outcome, error from reported_attempts($1) where provider_id = $2
)
insert into attempts (delivery_id, provider_id, outcome, error)
select $1, $2, 'sent', null where not exists (table known)
union all
select $1, $2, $3::text, $4::text
where $3 <> 'sent' and not exists (
    select from known
    where error = 'bounced' or $4 is distinct from 'bounced'
        and (outcome = 'delivered' or outcome <> 'sent' and $3 <> 'delivered')
)
returning outcome;

-- name: settle
-- Its best attempt speaks for a delivery. Taking the claim away stops a repeat that has not left
-- yet, and keeps the recorder from writing over this. An email that has failed leaves its frozen
-- batch, whose repeat would only fetch the old answer.
update deliveries d
set status = case when best.has_failed then 'failed' else 'sent' end::delivery_state,
    error = case when best.has_failed and d.address is not null then best.error end,
    finished_at = case when best.has_failed and d.status <> 'failed' then now()
        else coalesce(d.finished_at, now()) end,
    batch_key = case when not best.has_failed then d.batch_key end,
    batch_position = case when not best.has_failed then d.batch_position end,
    provider_id = best.provider_id, claim = null
from (
    select provider_id,
        (array_agg(error order by at desc) filter (where error is not null))[1] as error,
        bool_or(outcome in ('drop', 'gone', 'paused')) and not bool_or(outcome = 'delivered')
            or bool_or(error = 'bounced') is true as has_failed
    from reported_attempts($1)
    group by provider_id
    order by has_failed, bool_or(outcome = 'delivered') desc, max(at) desc
    limit 1
) best
where d.id = $1
returning d.status::text;

-- name: queue_again
-- For a send that the provider handed back because of our account. It spends no attempt. The wait
-- doubles each time, since a provider that takes sends and then returns them passes every probe.
update deliveries d
set status = 'pending', finished_at = null, attempts = greatest(d.attempts - 1, 0),
    wait_reason = 'retry',
    -- This one is known not to have arrived, but an earlier one that got no answer may have.
    unconfirmed = least(d.unconfirmed, (
        select count(*) from attempts a where a.delivery_id = $1 and a.outcome in ('retry', 'lost')
    )),
    due_at = now() + interval '1 second' * (
        select 2 ^ least(count(*), 10) from attempts a
        where a.delivery_id = $1 and a.outcome = 'paused' and a.provider_id is not null
    )
where d.id = $1 and d.address is not null and (d.batch_id is not null or exists (
    -- Sensitive text is erased once it has been sent.
    select from contents c
    where c.event_id = d.event_id and c.variant = d.variant and (c.title <> '' or c.body <> '')
));

-- name: suppress
-- Unless the address has sent START since the delivery $4 was made, which a late report cannot undo.
select suppress($1, $2, $3) where not exists (
    select from heard_replies
    where restored = coalesce(short_hash($1::uuid || $2::text), $1)
      and at > (select created_at from deliveries where id = $4)
);

-- name: hear_reply
insert into heard_replies (provider_id, restored)
values (
    concat_ws(' ', short_hash($3), $1::text),
    case when $4 then coalesce(short_hash($2::uuid || $3::text), $2) end
)
on conflict do nothing
returning 1;

-- name: unsuppress
select unsuppress($1, $2);
