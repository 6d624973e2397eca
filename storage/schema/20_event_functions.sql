-- The public functions that make, withdraw and report on events.

-- Private: checks a chat event, and gives its ids and the key that it has if the call gives none.
create or replace function chat_event(kind text, payload jsonb) returns events
language plpgsql stable as $$
declare
    event events;
begin
    event.message_id := required_id(kind, payload, 'message_id');
    if kind <> 'message_edited' then
        event.sender := required_id(kind, payload, 'sender');
        if kind in ('channel_message', 'dm_message') or as_id(payload -> 'channel') is not null then
            event.channel := required_id(kind, payload, 'channel');
        end if;
        event.dedup_key := 'message:' || event.message_id;
    end if;
    if kind = 'thread_reply' then
        event.parent_id := required_id(kind, payload, 'parent_id');
    end if;
    if kind = 'reaction' then
        event.parent_id := event.message_id;
        event.dedup_key := concat_ws(':', 'reaction', event.message_id, event.sender,
            required_id(kind, payload, 'reaction'));
    elsif jsonb_typeof(payload -> 'text') is distinct from 'string' then
        perform refuse('%s needs "text": a string', kind);
    end if;
    return event;
end $$;

-- Private: checks an event and works out its row, for `enqueue` and for a dry run. Each transaction
-- compiles every expression that it reaches, so the usual kinds reach few.
create or replace function new_event(kind text, payload jsonb, dedup_key text, run_at timestamptz)
returns events
language plpgsql stable as $$
declare
    bytes integer := octet_length(payload::text);
    event events;
    ids text;
    named text;
    workspaces text[];
begin
    if (octet_length(kind) <= ${MAX_ID_BYTES} and kind <> '') is not true then
        perform refuse('the kind must be text of 1 to ${MAX_ID_BYTES} bytes');
    elsif jsonb_typeof(payload) is distinct from 'object' then
        perform refuse('the payload must be a JSON object');
    elsif bytes > 1048576 then
        perform refuse('the payload has %s bytes; the limit is 1 MiB', bytes::text);
    elsif run_at is not null then
        if run_at not between '1000-01-01Z' and '9999-01-01Z' then
            perform refuse('run_at must be between the years 1000 and 9999');
        end if;
    end if;

    if kind in ('channel_message', 'dm_message') then
        event.message_id := payload ->> 'message_id';
        event.sender := payload ->> 'sender';
        event.channel := payload ->> 'channel';
        event.dedup_key := 'message:' || event.message_id;
        -- One test passes the ids that are right as they stand: short text, or whole numbers that
        -- are not written like 42.0.
        ids := concat(event.message_id, event.sender, event.channel);
        if (octet_length(ids) <= ${MAX_ID_BYTES} and ids not like '%.0%' and payload @@ 'strict
            ($.message_id > "" || $.message_id == $.message_id.floor())
            && ($.sender > "" || $.sender == $.sender.floor())
            && ($.channel > "" || $.channel == $.channel.floor()) && $.text >= ""'
        ) is not true then
            event := chat_event(kind, payload);
        end if;
    elsif kind = 'notify' then
        if jsonb_typeof(payload -> 'title') is distinct from 'string' then
            perform refuse('notify needs "title": a string');
        elsif coalesce(payload ->> 'user', payload ->> 'users', payload ->> 'group') is null then
            perform refuse('notify needs one of "user", "users" and "group"');
        end if;
        if payload ->> 'sender' is not null then
            event.sender := required_id(kind, payload, 'sender');
        end if;
        if payload ->> 'channel' is not null then
            event.channel := required_id(kind, payload, 'channel');
        end if;
        event.needs_label := run_at is not null;
    elsif kind in ('thread_reply', 'reaction', 'message_edited') then
        event := chat_event(kind, payload);
    else
        event.needs_label := true;
    end if;

    if payload ? 'workspace' then
        named := as_id(payload -> 'workspace');
    end if;
    if event.message_id is null then
        -- One that is too long would not fit the index. Fan-out fails its event.
        event.workspace := case when octet_length(named) <= ${MAX_ID_BYTES} then named end;
    else
        -- A workspace that is left in doubt here is looked up by the labeller, and then by fan-out.
        if named is not null then
            workspaces := array[checked_id('the workspace', named)];
        elsif current_setting('transaction_isolation') = 'serializable' then
            workspaces := '{}'; -- There a read could fail the application's commit.
        elsif event.parent_id is null and event.channel is not null then
            workspaces := workspaces_with_channel(event.channel);
        else
            workspaces := workspaces_for_chat(
                as_id(payload -> 'channel'), coalesce(event.parent_id, event.message_id)
            );
        end if;
        event.needs_label := cardinality(workspaces) <> 1;
        event.workspace := case when not event.needs_label then nullif(workspaces[1], '') end;
    end if;

    -- In the daemon, text with an emoji in it takes four times its size.
    event.weight := least(1 + bytes / 16384, 48);
    event.partition := partition_of(event.workspace);
    event.dedup_key := coalesce(nullif(dedup_key, ''), event.dedup_key);
    event.key_hash := short_hash(event.dedup_key);
    if current_setting('tocsin.strict', true) <> '' then
        perform check_by_catalog(kind, payload);
    end if;
    return event;
end $$;

-- Private: for `enqueue` and for a dry run.
create or replace function check_replaceable(event events) returns void
language plpgsql stable as $$
begin
    if event.message_id is not null then
        perform refuse('a chat event cannot replace another; use message_edited or retract');
    elsif event.key_hash is null then
        perform refuse('replace needs a dedup_key, which names the events to replace');
    end if;
end $$;

create or replace function enqueue(
    kind text, payload jsonb, dedup_key text default null, run_at timestamptz default null,
    replace boolean default false
) returns bigint
language plpgsql security definer set search_path = tocsin, pg_temp as $$
declare
    event events := new_event(kind, payload, dedup_key, run_at);
    woken text;
begin
    insert into events (
        kind, payload, run_at, due_at, weight, dedup_key, key_hash, size_class, partition,
        needs_label, message_id, parent_id, sender, channel, workspace
    ) values (
        kind, payload, run_at, greatest(run_at, clock_timestamp()), event.weight, event.dedup_key,
        event.key_hash, 'direct', event.partition, event.needs_label,
        event.message_id, event.parent_id, event.sender, event.channel, event.workspace
    )
    -- Waking here saves a statement of the application's time.
    returning id, wake(case when needs_label then 'labels' else 'events:' || partition end)
    into event.id, woken;
    if replace then
        perform check_replaceable(event);
        insert into replacements (event_id, key_hash, workspace, fingerprint) values (
            event.id, event.key_hash, coalesce(event.workspace, ''),
            fingerprint_of(kind, payload, run_at)
        );
        perform wake('tombstones');
    end if;
    return event.id;
end $$;

-- Without a workspace, an event that has no key yet may change which one is meant. So the daemon
-- decides, once every earlier event is labelled, and until then the key is hidden in them all.
create or replace function retract(dedup_key text, workspace text default null) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
declare
    subjects text[] := array['key:' || short_hash(dedup_key)];
    workspaces text[];
begin
    if dedup_key is null or dedup_key = '' then
        perform refuse('the dedup key must not be null or empty');
    end if;
    if starts_with(dedup_key, 'message:')
        and octet_length(dedup_key) <= length('message:') + ${MAX_ID_BYTES} then
        subjects := subjects || dedup_key;
    end if;
    if checked_workspace(workspace) is null then
        workspaces := workspaces_with(subjects[1]);
        if subjects[2] is not null then
            workspaces := either(workspaces, workspaces_with(subjects[2]));
        end if;
        workspace := case when only_candidate('key', dedup_key, workspaces) = '' then '' end;
    end if;
    insert into tombstones (subject, workspace, is_undecided)
    select unnest(subjects), retract.workspace, retract.workspace is null;
    perform wake('tombstones');
end $$;

create or replace function summary(event_id bigint) returns jsonb
language sql stable security definer set search_path = tocsin, pg_temp as $$
    select jsonb_build_object(
        'id', e.id,
        'status', s.status,
        'error', e.error,
        'in_app', jsonb_build_object(
            'recipients', e.inserted + e.duplicates + e.skipped,
            'inserted', e.inserted,
            'duplicates', e.duplicates,
            'skipped', e.skipped,
            'notification_ids', array(
                select n.id from live_notifications n
                where n.event_id = e.id order by n.id limit 1000
            )
        ),
        'email', jsonb_build_object(
            'requested', e.emails_requested, 'queued', e.emails_queued, 'failed', e.emails_refused
        )
    )
    from events e join event_status s using (id)
    where e.id = summary.event_id
$$;
