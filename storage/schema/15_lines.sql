-- Private: the line that an event waits in. Lines take turns, and each keeps its own order.

-- A hash, so that looking into every line stays cheap however many workspaces there are. The
-- labeller moves a critical event from the line `n` to `~n`, which is negative.
create or replace function line_of(workspace text) returns smallint
language sql immutable
return coalesce(1 + (hashtext(workspace) & 2147483647) % 1023, 0);

-- For a chat event, which has a channel or else names a message. The application's connection may
-- keep for hours a plan that it made while these tables were small.
create or replace function chat_line(channel_id text, named text) returns smallint
language plpgsql stable set enable_seqscan = off as $$
declare
    named_line smallint;
begin
    if channel_id is null then
        select e.channel, e.line into channel_id, named_line from events e
        where e.message_id = named collate "C"
          and e.kind <> 'reaction' and e.kind <> 'message_edited'
        order by e.id desc limit 1;
        if not found then
            select m.channel into channel_id from past_messages m
            where m.message_id = named collate "C";
        end if;
    end if;
    return coalesce(
        (select line_of(c.workspace) from channel_records c where c.id = channel_id collate "C"),
        named_line, 0
    );
end $$;

-- The lane of a message to an address. Each workspace has its own, and so has each `key` that a
-- medium gives its text, so that what is slow or refused holds up only its like.
create or replace function address_lane(platform text, workspace text, key text) returns text
language sql stable
return concat_ws(':', platform, short_hash(workspace), key);
