-- Gives five columns, and what goes with them, the names that job queues commonly use.

-- step: rename_delivery_columns
alter table deliveries rename copies to unconfirmed;
alter table deliveries rename lane to concurrency_key;

-- step: rename_stored_lanes, outside a transaction
update tocsin.contents
set extras = (extras - 'lane') || jsonb_build_object('concurrency_key', extras -> 'lane')
where extras ? 'lane';

-- step: add_backoff_sequences
create sequence events_backoff_at;
create sequence labels_backoff_at;
create sequence tombstones_backoff_at;
create sequence inbox_backoff_at;

-- step: rename_columns, with the schema
alter type event_lane rename to size_class;
alter table events rename lane to size_class;
alter table events rename line to partition;
alter index events_ready_in_line rename to events_ready_in_partition;
alter index events_to_label_in_line rename to events_to_label_in_partition;
alter table devices rename lane to concurrency_key;

-- step: accept_old_columns, with the schema, after the schema
-- A call that is waiting for this transaction goes on with the code of its own release, and writes
-- to the old names. The last file drops them, once every such call has ended.
alter table events add column lane size_class, add column line smallint;
alter table devices add column lane text;

-- Such a call may have got its row from one of today's functions, so the old columns can be null.
create function fill_new_columns() returns trigger language plpgsql as $$
begin
    if tg_table_name = 'events' then
        new.size_class := 'direct';
        new.partition := tocsin.partition_of(new.workspace);
    else
        new.concurrency_key := case new.platform
            when 'web' then tocsin.checked_origin('endpoint', new.address)
            when 'ios' then 'ios:' || new.environment
            else new.platform::text
        end;
    end if;
    return new;
end $$;

create trigger fill_new_columns before insert on events
for each row when (new.size_class is null) execute function fill_new_columns();
create trigger fill_new_columns before insert or update of lane on devices
for each row execute function fill_new_columns();
