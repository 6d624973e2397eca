-- Private: how a message that was sent to a messenger is kept true.

-- The media that can change or delete what they have sent.
create or replace function revising_media() returns text[]
language sql stable
return array(select name from media where revises_messages);

-- Queues a revision of each message that one of these deliveries has sent, or may be about to.
-- It goes stale, or an account that is never mended would keep its event from being pruned.
create or replace function revise_messages(ids bigint[]) returns void
language plpgsql as $$
begin
    if cardinality(ids) = 0 then
        return;
    end if;
    insert into deliveries (
        revises, event_id, medium, concurrency_key, priority, user_id, address, address_hash,
        public_id, stale_at
    )
    select distinct on (d.medium, coalesce(d.provider_id, d.id::text))
        d.id, d.event_id, d.medium, d.concurrency_key, d.priority, d.user_id, d.address,
        d.address_hash, gen_random_uuid(), now() + interval '7 days'
    from unnest(ids) asked (id)
    cross join lateral (select * from deliveries d where d.id = asked.id offset 0) d
    where d.revises is null and d.status <= 'sent' and d.medium::text = any (revising_media())
    order by d.medium, coalesce(d.provider_id, d.id::text), d.id;
end $$;
