-- Private: look-ups that many queries make for each of their rows. The planner writes each one out
-- in the query that calls it, so it costs what its body would.

create or replace function unfinished_event(id bigint) returns setof events
language sql stable as $$
    select * from events e where e.id = $1 and e.finished_at is null
$$;

-- Up to `size` users after the id `after`, from the source `channel`, `group` or `everyone`.
create or replace function audience(
    source text, workspace text, channel_key text, group_id text, after text, size integer
) returns table (id text, level member_level, is_muted boolean, muted_until timestamptz)
language sql stable as $$
    (
        select m.user_id, m.level, m.is_muted, m.muted_until from memberships m
        where source = 'channel' and m.channel = channel_key and m.user_id > after
        order by m.user_id limit size
    ) union all (
        select g.user_id, null, null, null from members_of_group($2, $4) g
        where source = 'group' and g.user_id > after
        order by g.user_id limit size
    ) union all (
        select u.id, null, null, null from user_records u
        where source = 'everyone' and $2 is null and u.id > after
        order by u.id limit size
    ) union all (
        select p.user_id, null, null, null from profiles p
        where source = 'everyone' and p.workspace = $2 and p.is_member and p.user_id > after
        order by p.user_id limit size
    )
$$;

-- The deletions of the user that cover the event. Views spell this out, as they do `reaches`.
create or replace function deletions_after(event_id bigint, user_id text) returns setof tombstones
language sql stable as $$
    select * from tombstones t where t.subject = 'user:' || $2 and t.before_event > $1
$$;

-- The tombstone to write again, for mail that was enqueued before its address was erased.
create or replace function tombstone_again(event_id bigint, address uuid)
returns table (subject text, address_hash uuid, seen_at timestamptz, created_at timestamptz)
language sql stable as $$
    select 'address:', $2, now(), x.erased_at from erased_addresses x
    where x.address_hash = $2 and x.before_event > $1
    offset 0
$$;

-- What still uses a text. With `+ 0`, only the indexes that were made for this can be chosen.
-- A broadcast's common text has an even variant. It says nothing of any one reader, so it stays
-- while the event has any row, and those rows need no entry in the index.
create or replace function rows_with_text(event_id bigint, variant bigint)
returns setof notifications
language sql stable as $$
    select * from notifications n where n.event_id + 0 = $1 and n.variant + 0 = $2
      and n.variant % 2 <> 0
    union all
    select * from notifications n where n.event_id = $1 and $2 % 2 = 0 and $2 not in (0, 2)
$$;

create or replace function members_with_text(event_id bigint, variant bigint)
returns setof batch_members
language sql stable as $$
    select * from batch_members m
    where m.event_id + 0 = $1 and m.variant + 0 = $2 and m.variant is not null
$$;

-- What is known of the attempts that a provider took. An SMTP server may answer every email in the
-- same words, and then only the last attempt that got those words counts.
create or replace function reported_attempts(delivery_id bigint) returns setof attempts
language sql stable as $$
    select * from attempts a
    where a.delivery_id = $1 and a.provider_id is not null and not exists (
        select from attempts later
        where later.delivery_id = $1 and later.provider_id = a.provider_id
          and later.outcome = 'sent' and later.at > a.at
    )
$$;
