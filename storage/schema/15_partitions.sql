-- Private: the partition that an event waits in. Partitions take turns, and each keeps its own
-- order.

-- A hash, so that looking into every partition stays cheap however many workspaces there are. The
-- labeller moves a critical event from the partition `n` to `~n`, which is negative.
create or replace function partition_of(workspace text) returns smallint
language sql immutable
return coalesce(1 + (hashtext(workspace) & 2147483647) % 1023, 0);

-- The concurrency key of a message to an address. Each workspace has its own, and so has each `key`
-- that a medium gives its text, so that what is slow or refused holds up only its like.
create or replace function address_concurrency_key(platform text, workspace text,
    key text) returns text
language sql stable
return concat_ws(':', platform, short_hash(workspace), key);
