-- Brings what is stored of users, and of deleted users, up to date.

-- step: update_users, until no rows, after the schema
-- Quiet hours now hold unless they are asked to suppress. Earlier releases stored `suppress` as the
-- default, where it cannot be told from a choice, so every one becomes `hold`.
--
-- SQL now reads a number just as the daemon does, which changes its key in a few countries.
with next as (
    select id from user_records where id > (select user_id from progress) order by id limit 500
), changed as (
    update user_records
    set phone_key = phone_key(phone), preferences = case preferences #>> '{quiet_hours, mode}'
        when 'suppress' then jsonb_set(preferences, '{quiet_hours, mode}', '"hold"')
        else preferences
    end
    where id = any (array(table next)) and (
        preferences #>> '{quiet_hours, mode}' = 'suppress'
        or phone_key ~ '^\+(11|78|366|3708|3758|52[14]|54[0-9]{12}|6921|9938)'
            and phone_key <> phone_key(phone)
    )
), changed_in_workspaces as (
    update profiles set preferences = jsonb_set(preferences, '{quiet_hours, mode}', '"hold"')
    where user_id = any (array(table next)) and preferences #>> '{quiet_hours, mode}' = 'suppress'
)
update progress set user_id = (select max(id) from next) where exists (table next);

-- step: admit_people, until no rows, after the schema
-- Notes who belongs to each workspace, and who has left a channel.
--
-- Only the application can have given someone a name, a handle or a channel in a workspace. A
-- profile with anything else may be the work of their own token.
with next as (
    select id from user_records where id > (select member_id from progress) order by id limit 200
), named as (
    select p.user_id, p.workspace from next join profiles p on p.user_id = next.id
    where p.name is not null or p.handle is not null
    union
    select m.user_id, c.workspace
    from next join memberships m on m.user_id = next.id join channel_records c on c.id = m.channel
    where c.workspace is not null
), admitted as (
    insert into profiles as p (user_id, workspace, is_member) select *, true from named
    on conflict (user_id, workspace) do update set is_member = true where p.is_member is null
), departed as (
    insert into departures (before_event, user_id, workspace, channel)
    select nextval('events_id_seq'), user_id, coalesce(c.workspace, ''), c.id
    from (
        select distinct n.user_id, e.channel
        from next join notifications n on n.user_id = next.id
        cross join lateral (select * from events e where e.id = n.event_id offset 0) e
        where e.message_id is not null
    ) heard
    join channel_records c on c.id = heard.channel
    where not exists (
        select from memberships m where m.channel = c.id and m.user_id = heard.user_id
    )
)
update progress set member_id = (select max(id) from next) where exists (table next);

-- step: revoke_deleted_users_tokens, after the schema
-- An id that is already in use again is left alone, since its owner's tokens may have no "iat".
insert into token_revocations (user_hash)
select distinct id_hash from deleted_users d
where not exists (select from user_records u where short_hash(u.id) = d.id_hash);

-- step: hash_deleted_addresses, after the schema
-- Release 1.1 left these for the daemon to hash.
update tombstones set subject = 'address:', address_hash = address_hash(substr(subject, 9))
where starts_with(subject, 'address:') and address_hash is null;
