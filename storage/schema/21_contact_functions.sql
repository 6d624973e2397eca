-- The list of media, and the addresses that users have for them. No function here names a medium.

-- Private: stores the program's list, so that a new medium needs no migration.
create or replace function register_media(platforms text[], listed jsonb) returns void
language plpgsql set search_path = tocsin, pg_temp as $$
declare
    platform text;
begin
    for platform in
        select unnest(platforms) except select enumlabel from pg_enum
        where enumtypid = 'medium'::regtype order by 1
    loop
        execute format('alter type medium add value if not exists %L', platform);
    end loop;
    insert into media
    select * from jsonb_populate_recordset(null::media, listed) except table media order by 1
    on conflict (name) do update
    set address_rewrites = excluded.address_rewrites, address_pattern = excluded.address_pattern,
        address_in_words = excluded.address_in_words, revises_messages = excluded.revises_messages;
end $$;

-- Private: each medium's switch, as `check_fields` takes it.
create or replace function switch_types() returns jsonb
language sql stable
return (select jsonb_object_agg(name, 'boolean') from media);

-- Private: a typed address as it is stored, or null if the medium cannot use it. The case of an
-- email address does not matter.
create or replace function contact_address(medium media, typed text) returns text
language plpgsql immutable as $$
begin
    typed := case when length(typed) <= 320
        then rewritten(typed, ${ADDRESS_REWRITES} || medium.address_rewrites) end;
    typed := case when typed like '_%@_%' then lower(typed collate "C") else typed end;
    return case when typed ~ ('^(?:' || medium.address_pattern || ')$') then typed end;
end $$;

-- Private: stands for a contact in deliveries and suppressions.
create or replace function contact_hash(medium text, address text) returns uuid
language sql stable
return short_hash(medium || ':' || address);

-- Private: what the typed text would be stored as, for each medium that could use it. As in any
-- look-up, a number may lack its plus.
create or replace function as_contacts(typed text) returns table (medium text, address text)
language sql stable as $$
    select m.name, address
    from tocsin.media m, coalesce(
        tocsin.contact_address(m, typed), tocsin.contact_address(m, tocsin.phone_key(typed))
    ) address
    where address is not null
$$;

create or replace function hashes_as_contacts(typed text) returns uuid[]
language sql stable
return array(select contact_hash(medium, address) from as_contacts(typed));

-- Private: the hash of each contact that the user has, in any workspace.
create or replace function contacts_of(user_id text) returns uuid[]
language sql stable as $$
    select array(
        select distinct contact_hash(key, value)
        from (
            select contacts from user_records u where u.id = $1
            union all
            select contacts from profiles p where p.user_id = $1
        ) held, jsonb_each_text(contacts)
    )
$$;

-- Private: who has the contact, and where.
create or replace function owners_of_contact(medium text, address text)
returns table (user_id text, workspace text)
language sql stable as $$
    select id, null from tocsin.user_records where contacts @> jsonb_build_object($1, $2)
    union all
    select user_id, workspace from tocsin.profiles where contacts @> jsonb_build_object($1, $2)
$$;

create or replace function checked_contact_medium(medium text) returns media
language plpgsql as $$
declare
    known media;
begin
    select * into known from media m
    where m.name = lower(trimmed(medium) collate "C") and m.address_pattern is not null;
    if not found then
        perform refuse('%s is not a medium that takes contacts; %s',
            coalesce(to_json(left(medium, 80))::text, 'null'),
            coalesce('those are ' || string_agg(name, ', ' order by name), 'run `tocsin migrate`'))
        from media where address_pattern is not null;
    end if;
    return known;
end $$;

create or replace function patched_contacts(previous jsonb, medium text, address text)
returns jsonb
language sql immutable
return nullif(
    jsonb_strip_nulls(coalesce(previous, '{}') || jsonb_build_object(medium, address)), '{}'
);

create or replace function set_contact(
    user_id text, medium text, address text, workspace text default null
) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
#variable_conflict use_variable
declare
    known media := checked_contact_medium(medium);
    stored text := contact_address(known, address);
begin
    perform checked_id('the user id', user_id), checked_workspace(workspace);
    if address is not null then
        if stored is null then
            perform refuse('an address for %s must be %s, or null to remove it',
                known.name, known.address_in_words);
        end if;
        perform ensure_user(user_id);
        perform ensure_profile(user_id, workspace) where workspace is not null;
    end if;
    if workspace is null then
        update user_records u set contacts = patched_contacts(u.contacts, known.name, stored)
        where u.id = user_id and u.contacts ->> known.name is distinct from stored;
    else
        update profiles p set contacts = patched_contacts(p.contacts, known.name, stored)
        where p.user_id = user_id and p.workspace = workspace
          and p.contacts ->> known.name is distinct from stored;
    end if;
end $$;

-- Private: the contacts that count in a workspace, whose own replace the general ones.
create or replace function contacts_in_effect(general jsonb, in_workspace jsonb) returns jsonb
language sql immutable
return coalesce(general || in_workspace, general, in_workspace);
