-- Moves the Expo tokens that release 1.0 stored as Android or iOS devices to their own platform.

-- step: index_expo_tokens, outside a transaction
-- Spares the steps below a scan of every device. Version 3 drops it.
create index concurrently if not exists devices_with_expo_tokens on tocsin.devices (id)
where platform in ('android', 'ios') and address ~ '^Expo(nent)?PushToken\[.+\]$';

-- step: move_expo_tokens, until no rows
-- Apple or Google may have declared these dead. A new registration makes them active again.
update devices
set platform = 'expo', lane = 'expo', environment = null, registration = nextval('revisions')
where id = any (array(
    select id from devices
    where platform in ('android', 'ios') and address ~ '^Expo(nent)?PushToken\[.+\]$'
    limit 1000 for update skip locked
));

-- step: move_last_expo_tokens, with the schema
-- Those that release 1.0's function has stored since.
update devices
set platform = 'expo', lane = 'expo', environment = null, registration = nextval('revisions')
where id = any (array(
    select id from devices
    where platform in ('android', 'ios') and address ~ '^Expo(nent)?PushToken\[.+\]$'
    for update skip locked
));
