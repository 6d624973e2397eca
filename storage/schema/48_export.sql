-- Public: all that is held about one person. Whatever erasure deletes must have a place here, and
-- tests/people/test_export.py holds the two together for every table.

-- Private: a payload's field by its name, or by a dotted path.
create or replace function payload_field(payload jsonb, field text) returns jsonb
language sql immutable
return coalesce(payload -> field, payload #> string_to_array(field, '.'));

-- Private: what became of the events after `since` for a person. `hashes` are of their addresses,
-- and stand for them wherever an event named an address and no user.
create or replace function traces_of(user_id text, hashes uuid[], since bigint)
returns table (event_id bigint, variant bigint, delivery_id bigint)
language sql stable as $$
    select * from (
        select n.event_id, n.variant, null::bigint from notifications n where n.user_id = $1
        union all
        select d.event_id, d.variant, d.id from deliveries d
        where d.user_id = $1 or d.user_id is null and d.address_hash = any ($2)
        union all
        select m.event_id, m.variant, null
        from batches_of b join batch_members m on m.batch_id = b.id
        where b.recipient = any ($1 || $2::text[])
        union all
        select s.event_id, null, null from skipped s
        where s.user_id = $1 or s.address_hash = any ($2)
        union all
        select f.event_id, f.variant, null from former_recipients f
        where f.recipient = any ($1 || $2::text[])
        union all
        select e.id, null, null from events e
        where e.sender = $1 or e.addressee = any ($1 || $2::text[])
    ) trace
    where trace.event_id > $3
$$;

-- Private: the events that no daemon has labelled yet, and that the person's erasure would cancel:
-- those that they sent, and those that may be for them alone. Only a daemon can render a `when`, so
-- this goes by the fields that the stored kinds name. A group is somebody else.
create or replace function unlabelled_events_of(user_id text, hashes uuid[])
returns table (event_id bigint, is_theirs boolean)
language sql stable as $$
    with kinds as materialized (
        select key as name, value -> 'x-people' as people from stored_catalog, jsonb_each(kinds)
    )
    select e.id, found.is_only_theirs or k.people -> 'is_sensitive' = 'false'
    from events e
    join kinds k on k.name = e.kind
    cross join lateral (
        select (bool_or(is_them) and not bool_or(is_certain and not is_them)) is true
        from jsonb_to_recordset(k.people -> 'targets') target (key text, field text, is_certain boolean)
        left join jsonb_path_query(payload_field(e.payload, field), '$[*] ? (@ != null)') entry on true
        cross join lateral (
            select case when key in ('user', 'users') then as_id(entry) = $1
                else address_or_phone_hash(coalesce(
                    entry ->> replace(key, 'address', 'email'), entry #>> '{}'
                )) = any ($2)
            end is true as is_them
        ) named
        where entry is not null or key = 'group'
    ) found (is_only_theirs)
    where e.status = 'pending' and e.needs_label
      and (found.is_only_theirs or as_id(payload_field(e.payload, k.people ->> 'sender')) = $1)
$$;

-- Private: whether an event concerns nobody else, so that its whole payload is about this person.
create or replace function is_only_for(e events, user_id text, hashes uuid[]) returns boolean
language sql stable as $$
    select case when e.status <> 'done' then e.addressee = any ($2 || $3::text[]) is true
    else not exists (
        select from (
            select n.user_id from notifications n where n.event_id = e.id
            union all
            select coalesce(d.user_id, d.address_hash::text, '') from deliveries d
            where d.event_id = e.id and d.webhook_number is null
            union all
            select m.recipient from batch_members m where m.event_id = e.id
            union all
            select coalesce(s.user_id, s.address_hash::text) from skipped s where s.event_id = e.id
            union all
            select f.recipient from former_recipients f where f.event_id = e.id
        ) reached (recipient)
        where reached.recipient <> all (array_remove($2 || $3::text[], null))
    ) end
$$;

-- Private: an event with the person's own texts, which are the `variants`. One that `is_theirs`
-- comes whole. A blind copy's address is another person's secret.
create or replace function exported_event(e events, variants bigint[], is_theirs boolean)
returns jsonb
language sql stable as $$
    with texts as (
        select c.* from contents c
        where c.event_id = e.id and (is_theirs or c.variant = any (variants))
    )
    select jsonb_strip_nulls(jsonb_build_object(
        'id', e.id, 'kind', e.kind, 'status', e.status, 'dedup_key', e.dedup_key,
        'created_at', e.created_at, 'run_at', e.run_at, 'workspace', e.workspace,
        'channel', e.channel, 'message_id', e.message_id, 'parent_id', e.parent_id,
        'sender', e.sender
    )) || case when not exists (select from live_events l where l.id = e.id) then '{}'
    else jsonb_build_object(
        'texts', array(
            select distinct jsonb_strip_nulls(jsonb_build_object(
                'type', type, 'category', category, 'locale', locale, 'title', title, 'body', body,
                'plain_body', plain_body, 'html', html, 'url', url, 'extras', extras - 'bcc',
                'data', original_data
            )) from texts
        ),
        'files', array(
            select jsonb_build_object('key', key, 'content', translate(
                encode(string_agg(content, '' order by part), 'base64'), E'\n', ''
            ))
            from attachments a
            where a.event_id = e.id and exists (
                select from texts where strpos(extras::text, replace(a.key::text, '-', '')) > 0
            )
            group by key
        )
    ) || case when not is_theirs then '{}' else jsonb_build_object(
        'payload', coalesce((select payload from batch_payloads where event_id = e.id), '{}')
            || e.payload,
        'mentions', e.mentions, 'error', e.error
    ) end end
$$;

create or replace function export_person(user_id text default null, address text default null)
returns jsonb
language plpgsql stable security definer set search_path = tocsin, pg_temp set jit = off as $$
#variable_conflict use_variable
declare
    who user_records;
    hashes uuid[];
    since bigint; -- What came before an erasure is hidden, though the daemon may not have got to it.
begin
    if num_nonnulls(user_id, address) <> 1 then
        perform refuse('export_person needs either user_id or address');
    elsif address is not null then
        hashes := checked_address_hash(address) || hashes_as_contacts(address);
    else
        perform checked_id('the user id', user_id);
        select * into who from user_records u where u.id = user_id;
        hashes := addresses_of(who) || contacts_of(user_id) || subscriber_hash(user_id, who.email) || array(
            select distinct d.address_hash from checked_deliveries d
            where d.user_id = user_id and d.address_hash is not null
        );
    end if;
    select coalesce(max(t.before_event), 0) into since from tombstones t
    where t.subject = 'user:' || user_id
       or address is not null and t.subject = 'address:' and t.address_hash = any (hashes);

    return jsonb_build_object(
        'user', case when who.id is not null then to_jsonb(who) - 'past_addresses' - 'phone_key' end,
        'users_with_address', array(
            select u.id from user_records u
            where address is not null
              and (address_hash(u.email) = hashes[1] or u.phone_key = phone_key(address))
            union
            select o.user_id from as_contacts(address) c, owners_of_contact(c.medium, c.address) o
            union
            select d.user_id from checked_deliveries d
            where address is not null and d.address_hash = any (hashes) and d.user_id is not null
            order by 1
        ),
        'workspaces', array(
            select to_jsonb(p) - 'user_id' from profiles p where p.user_id = user_id
        ),
        'channels', array(
            select to_jsonb(m) - 'user_id'
                || jsonb_build_object('channel', coalesce(c.external_id, c.id), 'workspace', c.workspace)
            from memberships m join channel_records c on c.id = m.channel where m.user_id = user_id
        ),
        'groups', array(select to_jsonb(g) - 'user_id' from groups g where g.user_id = user_id),
        'departures', array(
            select jsonb_build_object(
                'workspace', nullif(d.workspace, ''), 'channel', d.channel, 'left_at', d.left_at
            )
            from departures d where d.user_id = user_id and d.before_event > since
        ),
        'devices', array(
            select to_jsonb(d) - 'user_id' from device_status d where d.user_id = user_id
        ),
        'contact_links', array(
            select to_jsonb(l) - 'user_id' - 'token_hash' from contact_links l
            where l.user_id = user_id and who.id is not null
        ),
        'active_until', (
            select max(p.until) from presence p where p.user_id = user_id and who.id is not null
        ),
        'inbox', array(
            select to_jsonb(i) - 'user_id' from inbox i where i.user_id = user_id order by i.id
        ),
        'events', array(
            select exported_event(
                e, trace.variants,
                -- What they caused to be sent to others in secret, such as a reset, is not theirs.
                e.sender = user_id is true and not (e.holds_secret or e.rows_expire_at is not null)
                    or is_only_for(e, user_id, hashes) or unlabelled.is_theirs is true
            )
            from (
                select t.event_id, array_agg(t.variant) as variants
                from traces_of(user_id, hashes, since) t group by 1
            ) trace
            full join unlabelled_events_of(user_id, hashes) unlabelled using (event_id)
            join events e on e.id = event_id and e.id > since
            order by e.id
        ),
        'past_messages', array(
            select to_jsonb(m) - 'sender' from past_messages m
            where m.sender = user_id and who.id is not null
        ),
        'deliveries', array(
            select to_jsonb(s) - 'user_id' || jsonb_build_object('attempt_log', array(
                select to_jsonb(a) - 'delivery_id' from attempts a
                where a.delivery_id = s.id order by a.at
            ))
            from traces_of(user_id, hashes, since) t
            cross join lateral (select * from delivery_status s where s.id = t.delivery_id offset 0) s
            order by s.id
        ),
        'batches', array(
            select jsonb_build_object(
                'medium', b.medium, 'purpose', b.purpose, 'workspace', b.workspace, 'kind', b.kind,
                'key', b.key, 'address', b.address, 'due_at', b.due_at, 'held_by', b.held_by,
                'event_ids', array_agg(m.event_id order by m.event_id)
            )
            from batches b join batch_members m on m.batch_id = b.id and m.event_id > since
            where b.id in (
                select o.id from batches_of o where o.recipient = any (user_id || hashes::text[])
            )
            group by b.id order by b.id
        ),
        'skips', array(
            select to_jsonb(s) from (
                select s.event_id, s.medium, s.reason, s.address from skipped s
                where s.user_id = user_id or s.address_hash = any (hashes)
                union all
                select n.event_id, 'push', n.push_skip, null from notifications n
                where n.user_id = user_id and n.push_skip is not null
            ) s
            where s.event_id > since order by s.event_id
        ),
        'throttled_events', array(
            select distinct counted.id from throttles t, unnest(t.event_ids) counted (id)
            where t.recipient = any (user_id || hashes::text[]) and counted.id > since order by 1
        ),
        'feedback', array(
            select to_jsonb(shown) - 'user_id' from feedback_records f join feedback shown using (id)
            where f.user_id = user_id or f.user_id is null and f.address_hash = any (hashes)
            order by f.id
        ),
        'suppressions', array(
            select to_jsonb(s) - 'address_hash' from suppressions s
            where s.address_hash = any (hashes)
            union all
            select jsonb_build_object('reason', s.reason, 'at', s.at, 'in_one_workspace', true)
            from workspace_suppressions s where s.address_hash = any (hashes)
        ),
        'unsubscribes', array(
            select jsonb_build_object('category', u.category, 'at', u.at, 'in_one_workspace', false)
            from unsubscribes u where u.address_hash = any (hashes)
            union
            select jsonb_build_object(
                'category', w.category, 'at', w.at, 'in_one_workspace', true,
                'is_lifted', w.is_lifted, 'workspace',
                (select s.id from workspace_settings s where s.id_hash = w.workspace_hash)
            )
            from workspace_unsubscribes w where w.address_hash = any (hashes)
        )
    );
end $$;
