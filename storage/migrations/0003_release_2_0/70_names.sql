-- Makes keys, messages, channels and groups belong to their workspaces.

-- step: add_external_ids
alter table channel_records add column external_id text collate "C";

-- step: index_one_channel_per_name, outside a transaction
create unique index concurrently if not exists one_channel_per_name
on tocsin.channel_records (coalesce(external_id, id), coalesce(workspace, ''));

-- step: add_group_workspaces
alter table group_members add column workspace text collate "C" not null default '';

-- step: index_group_members_key, outside a transaction
create unique index concurrently if not exists group_members_key
on tocsin.group_members (group_id, workspace, user_id);

-- step: change_group_key
alter table group_members drop constraint group_members_pkey,
    add constraint group_members_pkey primary key using index group_members_key;

-- step: index_group_members_by_workspace, outside a transaction
create index concurrently if not exists group_members_by_workspace
on tocsin.group_members (workspace) where workspace <> '';

-- step: add_past_workspaces
alter table past_messages add column workspace text collate "C" not null default '';

-- step: index_past_messages_key, outside a transaction
create unique index concurrently if not exists past_messages_key
on tocsin.past_messages (message_id, workspace);

-- step: change_past_key
alter table past_messages drop constraint past_messages_pkey,
    add constraint past_messages_pkey primary key using index past_messages_key;

-- step: index_past_messages_of_replier, outside a transaction
create index concurrently if not exists past_messages_of_replier
on tocsin.past_messages (parent_id, workspace, sender) where parent_id is not null;

-- step: index_past_messages_in_channel, outside a transaction
create index concurrently if not exists past_messages_in_channel
on tocsin.past_messages (channel, workspace);

-- step: index_past_messages_by_workspace, outside a transaction
create index concurrently if not exists past_messages_by_workspace
on tocsin.past_messages (workspace) where workspace <> '';

-- step: index_events_with_key, outside a transaction
create index concurrently if not exists events_with_key
on tocsin.events (key_hash, coalesce(workspace, ''), status, id) where key_hash is not null;

-- step: index_events_of_message, outside a transaction
create index concurrently if not exists events_of_message
on tocsin.events (message_id, coalesce(workspace, ''), id)
where message_id is not null and kind <> 'reaction';

-- step: index_events_under_message, outside a transaction
create index concurrently if not exists events_under_message
on tocsin.events (parent_id, coalesce(workspace, ''), kind) where parent_id is not null;

-- step: index_events_of_replier, outside a transaction
create index concurrently if not exists events_of_replier
on tocsin.events (parent_id, coalesce(workspace, ''), sender, id) where kind = 'thread_reply';

-- step: index_events_in_channel, outside a transaction
create index concurrently if not exists events_in_channel
on tocsin.events (channel, coalesce(workspace, '')) where channel is not null;

-- step: index_one_event_of_key, outside a transaction
create unique index concurrently if not exists one_event_of_key
on tocsin.events (key_hash, coalesce(workspace, '')) where status = 'processing';

-- step: index_one_event_of_message, outside a transaction
create unique index concurrently if not exists one_event_of_message
on tocsin.events (message_id, coalesce(workspace, ''))
where status = 'processing' and kind <> 'reaction';

-- step: add_tombstone_workspaces
alter table tombstones
    add column workspace text collate "C",
    add column spared text[] collate "C",
    add column is_undecided boolean not null default false;

-- step: index_undecided_tombstones, outside a transaction
create index concurrently if not exists undecided_tombstones
on tocsin.tombstones (id) where is_undecided;

-- step: add_name_tables
alter table overlapped_deletions
    add column workspace text collate "C",
    add column spared text[] collate "C";
create table ambiguous_erasures (
    before_event bigint primary key,
    event_ids bigint[] not null,
    at timestamptz not null default now()
);
create table used_names (name_hash uuid not null);
create index used_names_by_hash on used_names (name_hash);

-- step: drop_known_messages
drop view known_messages; -- Only daemons read it.

-- step: drop_functions_without_workspaces, with the schema
drop function retract(text), delete_channel(text), set_member(text, text, jsonb),
    remove_member(text, text), add_to_group(text, text), remove_from_group(text, text),
    ensure_channel(text);
drop function if exists repliers(text, bigint, text, integer);
create table placed_events as
select 0::bigint as id, coalesce(pg_sequence_last_value('events_id_seq'), 0) as last_id;

-- step: place_events, until no rows, after the schema
-- Earlier releases noted some events' workspaces only at their first page, and let a channel move
-- away from its messages. An event that was erased with its channel lost its workspace, so its
-- names go too, or they would pass for those of no workspace.
with next as (
    select e.* from placed_events p, lateral (
        select * from events e where e.id > p.id and e.id <= p.last_id order by e.id limit 2000
    ) e
), placed as (
    update events e set workspace = found.workspace
    from next, lateral (
        select case
            when next.message_id is not null
                then (select c.workspace from channel_records c where c.id = next.channel)
            when next.pages = 0 and octet_length(as_id(next.payload -> 'workspace')) <= 512
                then as_id(next.payload -> 'workspace')
        end as workspace
    ) found
    where e.id = next.id and found.workspace <> coalesce(next.workspace, '')
), erased as (
    update events e set key_hash = null, message_id = null, parent_id = null
    from next
    where e.id = next.id and next.status = 'cancelled' and next.message_id is not null
      and num_nonnulls(next.workspace, next.channel, next.sender, next.dedup_key) = 0
)
update placed_events set id = (select max(id) from next) where exists (table next);

-- step: start_placing_the_rest, after the schema
create table placed_messages as select ''::text collate "C" as message_id;
create table placed_deliveries as select 0::bigint as id;

-- step: place_past_messages, until no rows, after the schema
with next as (
    select m.* from placed_messages p, lateral (
        select * from past_messages m where m.message_id > p.message_id order by 1 limit 2000
    ) m
), placed as (
    update past_messages m set workspace = c.workspace
    from next join channel_records c on c.id = next.channel
    where m.message_id = next.message_id and c.workspace is not null
)
update placed_messages set message_id = (select max(message_id) from next) where exists (table next);

-- step: place_once_keys, until no rows, after the schema
with next as (
    select d.* from placed_deliveries p, lateral (
        select id, event_id, once_key, coalesce(address_hash::text, webhook_number::text) as target
        from deliveries d where d.id > p.id order by d.id limit 2000
    ) d
), placed as (
    update deliveries d set once_key = short_hash(concat_ws(' ', e.key_hash, e.workspace, target))
    from next, lateral (
        select key_hash, workspace from events e
        where e.id = next.event_id and next.once_key is not null offset 0
    ) e
    where d.id = next.id and e.workspace is not null
      and next.once_key = short_hash(e.key_hash || ' ' || target)
)
update placed_deliveries set id = (select max(id) from next) where exists (table next);

-- step: place_throttles, after the schema
-- Only daemons use this table. A room's pace has the key zero, and belongs to no workspace.
with shared as (
    delete from throttles where key_hash <> '00000000-0000-0000-0000-000000000000' returning *
)
insert into throttles (recipient, key_hash, event_ids, times, expires_at)
select recipient, hash_in(e.workspace, t.key_hash), array_agg(passed.id order by place),
    array_agg(at order by place), expires_at
from shared t
cross join unnest(event_ids, times) with ordinality as passed (id, at, place)
left join events e on e.id = passed.id
group by 1, 2, expires_at;

-- step: finish_placing, after the schema
drop table placed_events, placed_messages, placed_deliveries;

-- step: drop_events_by_key, outside a transaction, after the schema
drop index concurrently if exists tocsin.events_by_key;

-- step: drop_events_by_message, outside a transaction, after the schema
drop index concurrently if exists tocsin.events_by_message;

-- step: drop_events_by_parent, outside a transaction, after the schema
drop index concurrently if exists tocsin.events_by_parent;

-- step: drop_events_by_replier, outside a transaction, after the schema
drop index concurrently if exists tocsin.events_by_replier;

-- step: drop_events_by_channel, outside a transaction, after the schema
drop index concurrently if exists tocsin.events_by_channel;

-- step: drop_one_event_per_key, outside a transaction, after the schema
drop index concurrently if exists tocsin.one_event_per_key;

-- step: drop_one_event_per_message, outside a transaction, after the schema
drop index concurrently if exists tocsin.one_event_per_message;

-- step: drop_past_messages_by_replier, outside a transaction, after the schema
drop index concurrently if exists tocsin.past_messages_by_replier;

-- step: drop_past_messages_by_channel, outside a transaction, after the schema
drop index concurrently if exists tocsin.past_messages_by_channel;
