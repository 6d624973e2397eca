-- Private: gives invitations their sequence numbers in the order that they were enqueued, although
-- neither the pages of different events nor their sends keep that order.

-- Fan-out calls this, so that the invitations which come after this one know of it.
create or replace function note_invitation(event bigint, uid text, ends_at timestamptz)
returns uuid
language plpgsql as $$
declare
    source events := (select e from events e where e.id = event);
    hash uuid := short_hash(jsonb_build_array(source.workspace, uid)::text);
begin
    insert into invitations (uid_hash, event_id, revised_at, expires_at)
    values (hash, event, source.created_at, greatest(ends_at, now()) + interval '400 days')
    on conflict do nothing;
    return hash;
end $$;

-- Whether an earlier event of its workspace is about to be fanned out, and may have the same uid.
-- A broadcast is not waited for, nor is any other event for more than a minute.
create or replace function follows_unfinished_event(event bigint) returns boolean
language sql stable as $$
    select exists (
        select from events own
        cross join lateral (
            select id, workspace from events
            where status = 'processing' and size_class <> 'broadcast'
            union all
            select id, workspace from events
            where status = 'pending' and not needs_label and error is null
              and size_class in ('direct', 'channel')
              and partition = own.partition and busy_key = 0 and due_at <= own.due_at
            union all
            select id, workspace from events
            where status = 'pending' and not needs_label and error is null
              and size_class in ('direct', 'channel')
              and partition = own.partition and busy_key > 0 and due_at <= own.due_at
            offset 0
        ) other
        where own.id = event and other.id < own.id
          and other.workspace is not distinct from own.workspace
          and (own.finished_at < now() - interval '1 minute') is not true
    )
$$;

-- Gives the same number whenever it is asked again, and null if it is too soon to tell.
-- An event that runs after a newer one has gone, because it was scheduled or retried, must not
-- replace that one in a calendar. So it gets a lower number or, at 0, loses by its earlier DTSTAMP.
create or replace function number_invitation(event bigint, uid text, ends_at timestamptz)
returns table (sequence integer, revised_at timestamptz)
language plpgsql as $$
declare
    hash uuid := note_invitation(event, uid, ends_at);
    earlier bigint;
begin
    perform pg_advisory_xact_lock(hashtextextended(hash::text, 0));
    if not follows_unfinished_event(event) then
        for earlier in
            select i.event_id from invitations i
            where i.uid_hash = hash and i.event_id <= event and i.sequence is null order by 1
        loop
            update invitations own set sequence = (
                select greatest(0, coalesce(
                    min(i.sequence) filter (where i.event_id > earlier) - 1, max(i.sequence) + 1
                ))
                from invitations i where i.uid_hash = hash
            )
            where own.uid_hash = hash and own.event_id = earlier;
        end loop;
    end if;
    return query select i.sequence, i.revised_at from invitations i
    where i.uid_hash = hash and i.event_id = event;
end $$;
