-- Notes who belongs to each workspace, and who has left a channel.

-- step: add_is_active
alter table user_records add column is_active boolean not null default true;

-- step: index_inactive_users, outside a transaction
create index concurrently if not exists inactive_users
on tocsin.user_records (id) where not is_active;

-- step: add_is_member
alter table profiles add column is_member boolean;

-- step: index_profiles_in_workspace, outside a transaction
create index concurrently if not exists profiles_in_workspace
on tocsin.profiles (workspace, user_id);

-- step: add_departures
alter table contents add column original_variant bigint, add column original_data jsonb;
create table departures (
    before_event bigint primary key,
    user_id text collate "C" not null,
    workspace text collate "C" not null,
    channel text collate "C",
    left_at timestamptz not null default clock_timestamp()
);
create index departures_by_user on departures (user_id, before_event);
create index departures_by_place on departures (workspace, channel, before_event);

-- step: start_admitting, after the schema
create table admitted_users as select ''::text collate "C" as id;

-- step: admit_people, until no rows, after the schema
-- Only the application can have given someone a name, a handle or a channel in a workspace. A
-- profile with anything else may be the work of their own token.
with next as (
    select id from user_records where id > (table admitted_users) order by id limit 200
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
    where not exists (select from memberships m where m.channel = c.id and m.user_id = heard.user_id)
)
update admitted_users set id = (select max(id) from next) where exists (table next);

-- step: finish_admitting, after the schema
drop table admitted_users;

-- step: drop_profiles_by_workspace, outside a transaction, after the schema
drop index concurrently if exists tocsin.profiles_by_workspace;
