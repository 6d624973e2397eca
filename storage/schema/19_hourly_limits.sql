-- Private functions behind the hourly limit.

-- What one limit counts: one kind's sends from one workspace to one address.
create or replace function hourly_key(address_hash uuid, kind text, workspace text) returns uuid
language sql stable
return short_hash(jsonb_build_array(address_hash, kind, workspace)::text);

-- When the key will have room for the delivery `asking`. There is no row if it has room now.
-- A send counts while it is under way, and afterwards if it may have arrived.
create or replace function hourly_wait(key uuid, most integer, asking bigint)
returns table (until timestamptz)
language sql stable as $$
    select h.at + interval '1 hour' from tocsin.hourly_sends h
    where h.key = hourly_wait.key and h.delivery_id <> asking and h.at > now() - interval '1 hour'
      and not exists (
          select from tocsin.deliveries d
          where d.id = h.delivery_id and d.claim is distinct from h.claim and d.status <> 'sent'
            and d.unconfirmed = 0 and d.stalls = 0 and d.provider_id is null
          offset 0
      )
    order by h.at desc offset most - 1 limit 1
$$;

-- Counts each of the claimed deliveries that has room, and returns the others with their waits.
-- Asking again for one counts it once, at the later time.
create or replace function admit_sends(ids bigint[], claims bigint[], most integer)
returns table (id bigint, seconds float8)
language plpgsql set search_path = tocsin, pg_temp as $$
declare
    keys uuid[];
    send record;
begin
    -- A send commits something more before it leaves, which puts this on disk too.
    perform set_config('synchronous_commit', 'off', true);
    select array_agg(s.id), array_agg(s.claim), array_agg(s.key) into ids, claims, keys
    from (
        select d.id, d.claim, hourly_key(
            d.address_hash,
            -- A digest is of no one kind.
            case when b.purpose in ('digest', 'unread') then 'digest' else e.kind end,
            e.workspace
        ) as key
        from deliveries d
        left join lateral (select * from events e where e.id = d.event_id offset 0) e on true
        left join lateral (select * from batches b where b.id = d.batch_id offset 0) b on true
        where d.id = any (ids) and d.claim = any (claims)
        order by key, d.id -- Every daemon takes the locks in one order.
    ) s;
    perform pg_advisory_xact_lock(hashtextextended(key::text, 0)) from unnest(keys) key;

    -- Nearly all are far from the limit, and are counted together. The rest go one by one.
    for send in
        with asked as materialized (
            select a.*, most >= count(*) over (partition by a.key)
                + (select count(*) from hourly_sends h where h.key = a.key) as is_far
            from unnest(ids, claims, keys) a (id, claim, key)
        ), counted as (
            insert into hourly_sends (key, delivery_id, claim, at)
            select a.key, a.id, a.claim, clock_timestamp() from asked a where is_far
            on conflict (key, delivery_id) do update set claim = excluded.claim, at = excluded.at
        )
        select * from asked a where not is_far order by a.key, a.id
    loop
        return query select send.id, extract(epoch from w.until - now())::float8
        from hourly_wait(send.key, most, send.id) w
        where not (select d.is_expedited from deliveries d where d.id = send.id);
        if not found then
            insert into hourly_sends (key, delivery_id, claim, at)
            values (send.key, send.id, send.claim, clock_timestamp())
            on conflict (key, delivery_id) do update set claim = excluded.claim, at = excluded.at;
        end if;
    end loop;
end $$;
