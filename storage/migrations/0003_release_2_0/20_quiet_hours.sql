-- Quiet hours now hold unless they are asked to suppress. Earlier releases stored `suppress` as the
-- default, where it cannot be told from a choice, so every one becomes `hold`. The application's
-- calls go on storing that default until the schema changes, so this comes afterwards.

-- step: index_suppressing_users, outside a transaction, after the schema
create index concurrently if not exists suppressing_users on tocsin.user_records (id)
where preferences #>> '{quiet_hours, mode}' = 'suppress';

-- step: hold_for_users, until no rows, after the schema
update user_records set preferences = jsonb_set(preferences, '{quiet_hours, mode}', '"hold"')
where id = any (array(
    select id from user_records where preferences #>> '{quiet_hours, mode}' = 'suppress'
    order by id limit 500 for no key update
));

-- step: drop_suppressing_users, outside a transaction, after the schema
drop index concurrently if exists tocsin.suppressing_users;

-- step: index_suppressing_profiles, outside a transaction, after the schema
create index concurrently if not exists suppressing_profiles on tocsin.profiles (user_id, workspace)
where preferences #>> '{quiet_hours, mode}' = 'suppress';

-- step: hold_for_profiles, until no rows, after the schema
update profiles set preferences = jsonb_set(preferences, '{quiet_hours, mode}', '"hold"')
where (user_id, workspace) in (
    select user_id, workspace from profiles where preferences #>> '{quiet_hours, mode}' = 'suppress'
    order by user_id, workspace limit 500 for no key update
);

-- step: drop_suppressing_profiles, outside a transaction, after the schema
drop index concurrently if exists tocsin.suppressing_profiles;
