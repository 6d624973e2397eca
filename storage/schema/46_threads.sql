-- Private: up to `most` of those who replied in a thread before the event `reply`, in order, after
-- the id `after`. It hops from one sender to the next, so a thread's length costs nothing.
create or replace function repliers(
    workspace text, parent text, reply bigint, after text, most integer
) returns text[]
language plpgsql stable as $$
declare
    -- A scheduled reply comes after all that were made while it waited.
    before bigint := coalesce(
        (select 9223372036854775807 from events e where e.id = reply and e.run_at is not null),
        reply
    );
    senders text[] := '{}';
begin
    while cardinality(senders) < most loop
        after := least(
            (
                select e.sender from events_under_message($1, parent) e
                where e.kind = 'thread_reply'
                  and e.sender > after collate "C" and e.id < before and e.id <> reply
                  and (e.run_at > now()) is not true
                order by e.sender limit 1
            ), (
                select m.sender from past_replies($1, parent) m where m.sender > after collate "C"
                order by m.sender limit 1
            )
        );
        exit when after is null;
        senders := senders || after;
    end loop;
    return senders;
end $$;
