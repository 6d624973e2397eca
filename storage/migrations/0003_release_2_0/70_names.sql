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
on tocsin.events (key_hash, coalesce(workspace, ''), status, (attempts + pages = 0), due_at, id)
where key_hash is not null;

-- step: index_events_of_message, outside a transaction
create index concurrently if not exists events_of_message
on tocsin.events (message_id, coalesce(workspace, ''), id)
where message_id is not null and kind <> 'reaction';

-- step: index_events_under_message, outside a transaction
create index concurrently if not exists events_under_message
on tocsin.events (parent_id, coalesce(workspace, ''), kind, sender, id) where parent_id is not null;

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
drop function ensure_channel(text);
drop function if exists repliers(text, bigint, text, integer);
create table placed_events as
select 0::bigint as id, coalesce(pg_sequence_last_value('events_id_seq'), 0) as last_id;

-- step: place_events, until no rows, after the schema
-- Earlier releases noted some events' workspaces only at their first page, and let a channel move
-- away from its messages. An event whose workspace is unknown must not pass for one that has none,
-- or `retract` would take its names for the ones that are meant.
with next as (
    select e.*, status = 'cancelled' and workspace is null and case
        when message_id is null then key_hash is not null and (pages = 0 or dedup_key is null)
        else num_nonnulls(channel, sender, dedup_key) = 0
    end as has_lost_workspace
    from (select * from events where id > (select id from placed_events) order by id limit 2000) e
    where id <= (select last_id from placed_events)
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
), unnamed as (
    update events set key_hash = null, message_id = null, parent_id = null
    where id = any (array(select id from next where has_lost_workspace))
), in_doubt as (
    -- A reply, reaction or edit that named no channel, and has not run. See `is_placed`.
    update events set needs_label = true
    where id = any (array(
        select id from next
        where message_id is not null and pages = 0 and workspace is null and channel is null
          and status <> 'failed' and not has_lost_workspace
    ))
)
update placed_events set id = (select max(id) from next) where exists (table next);

-- step: start_placing_the_rest, after the schema
create table placed_messages as select ''::text collate "C" as message_id;
create table placed_deliveries as select 0::bigint as id;

-- step: place_past_messages, until no rows, after the schema
with next as (
    select * from past_messages where message_id > (table placed_messages)
    order by message_id limit 2000
), placed as (
    update past_messages m set workspace = c.workspace
    from next join channel_records c on c.id = next.channel
    where m.message_id = next.message_id and c.workspace is not null
)
update placed_messages set message_id = (select max(message_id) from next) where exists (table next);

-- step: place_once_keys, until no rows, after the schema
with next as (
    select id, event_id, once_key, coalesce(address_hash::text, webhook_number::text) as target
    from deliveries where id > (table placed_deliveries) order by id limit 2000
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

-- step: reopen_retractions, after the schema
-- A `retract` that came before `place_events` took its event for one with no workspace, so the
-- daemon decides again. Dropping an index concurrently, above, has waited for every such call.
update tombstones set workspace = null, is_undecided = true
where workspace = '' and subject ~ '^(key|message):';
