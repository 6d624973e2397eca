-- Private: which categories an address has left, everywhere or in one workspace.

-- Nothing else layers the two tables.
create or replace function unsubscribed_from(address_hash uuid, workspace_hash uuid)
returns table (category text)
language sql stable as $$
    select w.category from workspace_unsubscribes w
    where w.address_hash = $1 and w.workspace_hash = $2 and not w.is_lifted
    union all
    select u.category from unsubscribes u
    where u.address_hash = $1 and not exists (
        select from workspace_unsubscribes w
        where w.address_hash = $1 and w.workspace_hash = $2 and w.category = u.category offset 0
    )
$$;

-- Without a workspace, this is the address's last word in all of them.
create or replace function unsubscribe(address_hash uuid, workspace_hash uuid, category text)
returns void
language sql as $$
    insert into workspace_unsubscribes select $1, $2, $3, false where $2 is not null
    on conflict on constraint workspace_unsubscribes_pkey
    do update set is_lifted = false, at = now();
    insert into unsubscribes select $1, $3 where $2 is null on conflict do nothing;
    delete from workspace_unsubscribes w
    where $2 is null and w.address_hash = $1 and w.category = $3 and w.is_lifted;
$$;

-- In a workspace, it changes nothing for any other.
create or replace function resubscribe(addresses uuid[], workspace_hash uuid, categories text[])
returns void
language sql as $$
    delete from unsubscribes u
    where $2 is null and u.address_hash = any ($1) and u.category = any ($3);
    delete from workspace_unsubscribes w
    where w.address_hash = any ($1) and w.workspace_hash = $2 and w.category = any ($3)
      and not w.is_lifted;
    insert into workspace_unsubscribes
    select u.address_hash, $2, u.category, true from unsubscribes u
    where $2 is not null and u.address_hash = any ($1) and u.category = any ($3)
    on conflict do nothing;
$$;

-- What a user's unsubscribes are stored under. While they have no address, their id stands in.
create or replace function subscriber_hash(user_id text, email text) returns uuid
language sql stable
return coalesce(address_hash(email), short_hash('user:' || user_id));

-- An address that was mailed, and the present one of the user who was last mailed there.
create or replace function readers_addresses(address_hash uuid) returns setof uuid
language sql stable as $$
    select $1
    union
    select subscriber_hash(u.id, u.email) from user_records u
    where u.id = (
        select d.user_id from deliveries d where d.address_hash = $1 order by d.id + 0 desc limit 1
    )
$$;

create or replace function forget_unsubscribes(address_hash uuid) returns void
language sql as $$
    delete from unsubscribes u where u.address_hash = $1;
    delete from workspace_unsubscribes w where w.address_hash = $1;
$$;

-- The old address keeps them too, and the new one loses none of its own.
create or replace function carry_unsubscribes(user_id text, old_email text, new_email text)
returns void
language plpgsql as $$
declare
    old_hash uuid := subscriber_hash(user_id, old_email);
    new_hash uuid := subscriber_hash(user_id, new_email);
begin
    if old_hash = new_hash then
        return;
    end if;
    insert into workspace_unsubscribes as held
    select new_hash, w.workspace_hash, w.category, w.is_lifted, w.at
    from workspace_unsubscribes w
    where w.address_hash = old_hash and not (w.is_lifted and exists (
        select from unsubscribes u where u.address_hash = new_hash and u.category = w.category
    ))
    on conflict on constraint workspace_unsubscribes_pkey
    do update set is_lifted = held.is_lifted and excluded.is_lifted;
    insert into unsubscribes (address_hash, category, at)
    select new_hash, u.category, u.at from unsubscribes u where u.address_hash = old_hash
    on conflict do nothing;
    if address_hash(old_email) is null then
        perform forget_unsubscribes(old_hash);
    end if;
end $$;
