-- The public functions for what people want to hear of.

create or replace function checked_clock(place text, what text, value text) returns text
language plpgsql as $$
declare
    parts text[] := regexp_match(
        trimmed(value), '^([01]?[0-9]|2[0-3]|24(?=:00)):([0-5][0-9])(?::00)?$'
    );
begin
    if parts is null then
        perform refuse('%s needs "%s": a time of day as HH:MM', place, what);
    end if;
    return lpad((parts[1]::integer % 24)::text, 2, '0') || ':' || parts[2];
end $$;

create or replace function checked_weekday(what text, value text) returns text
language sql
return checked_choice(
    what, value, 'monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday', 'sunday'
);

-- `change` names what to add to the list and to remove from it, whatever its case. Unlike whole
-- lists, two such changes can come in either order.
create or replace function changed_list(what text, list jsonb, change jsonb) returns jsonb
language plpgsql as $$
declare
    added text[];
    named text[];
begin
    perform check_fields(what, change, '{"add": "array", "remove": "array"}');
    added := checked_texts(what, nullif(change -> 'add', 'null'), 200);
    named := added || checked_texts(what, nullif(change -> 'remove', 'null'), 200);
    return to_jsonb(array(
        select entry from jsonb_array_elements_text(list) entry
        where lower(entry) not in (select lower(unnest(named)))
    ) || added);
end $$;

-- Turns each change to a list into the whole value that it leads to. A workspace that has no value
-- of its own begins from the `general` one.
create or replace function with_whole_lists(own jsonb, general jsonb, fields jsonb) returns jsonb
language plpgsql as $$
declare
    current jsonb := coalesce(general, '{}') || coalesce(own, '{}');
    hours jsonb := '{"start": "00:00", "end": "00:00"}' || coalesce(current -> 'quiet_hours', '{}');
begin
    if jsonb_typeof(fields -> 'highlight_words') = 'object' then
        fields := fields || jsonb_build_object('highlight_words', changed_list(
            'highlight_words', current -> 'highlight_words', fields -> 'highlight_words'));
    end if;
    if jsonb_typeof(fields #> '{quiet_hours,days}') = 'object' then
        hours := hours || (fields -> 'quiet_hours') || jsonb_build_object(
            'days', changed_list('days', hours -> 'days', fields #> '{quiet_hours,days}'));
        -- Hours that are never quiet are stored only to hide the general ones.
        if hours -> 'start' = hours -> 'end' and hours -> 'days' = '[]'
            and general -> 'quiet_hours' is null then
            hours := null;
        end if;
        fields := fields || jsonb_build_object('quiet_hours', hours);
    end if;
    return fields;
end $$;

-- A whole window replaces the old one; a part of one, such as the mode alone, amends it. The days
-- stay unless they are named, and may be quiet with no window at all.
create or replace function patched_quiet_hours(previous jsonb, patch jsonb) returns jsonb
language plpgsql as $$
declare
    days jsonb := case when patch ? 'days' then patch -> 'days' else previous -> 'days' end;
begin
    perform check_fields('quiet_hours', patch,
        '{"start": "string", "end": "string", "mode": "string", "days": "array"}');
    days := (
        select jsonb_agg(day order by place) from (
            select checked_weekday('days', day), min(place)
            from unnest(checked_texts('days', nullif(days, 'null'), 100))
                with ordinality as given (day, place)
            group by 1
        ) checked (day, place)
    );
    if previous is null and patch ? 'days' and not patch ?| array['start', 'end'] then
        if days is null then
            return null;
        end if;
        patch := '{"start": "00:00", "end": "00:00"}' || patch;
    elsif not patch ?& array['start', 'end'] then
        patch := coalesce(previous, '{}') || patch;
    end if;
    return jsonb_build_object(
        'start', checked_clock('quiet_hours', 'start', patch ->> 'start'),
        'end', checked_clock('quiet_hours', 'end', patch ->> 'end'),
        'mode', coalesce(checked_choice('mode', patch ->> 'mode', 'suppress', 'hold'), 'hold'),
        'days', days
    );
end $$;

create or replace function patched_digest(previous jsonb, patch jsonb) returns jsonb
language plpgsql as $$
begin
    perform check_fields('digest', patch, '{"at": "string", "day": "string"}');
    patch := coalesce(previous, '{}') || patch;
    return nullif(jsonb_strip_nulls(jsonb_build_object(
        'at', case when patch ->> 'at' is not null
            then checked_clock('digest', 'at', patch ->> 'at') end,
        'day', checked_weekday('day', patch ->> 'day')
    )), '{}');
end $$;

-- Merges cell by cell. A null resets a cell, or all of a category's.
create or replace function patched_media(previous jsonb, patch jsonb) returns jsonb
language plpgsql as $$
declare
    category text;
    cells jsonb;
    merged jsonb;
    cell_types constant jsonb := switch_types() || '{"email": "boolean or string"}';
begin
    if (select count(*) from jsonb_object_keys(patch)) > 1000 then
        perform refuse('"media" has more than 500 categories');
    end if;
    for category, cells in select * from jsonb_each(patch) where value <> 'null' loop
        if length(category) > 200 then
            perform refuse('a category''s name in "media" is longer than 200 characters');
        end if;
        perform check_fields(format('%s in "media"', to_json(left(category, 80))), cells,
            cell_types);
        if jsonb_typeof(cells -> 'email') = 'string'
            and lower(trimmed(cells ->> 'email')) in ('daily', 'weekly') is not true then
            perform refuse('"email" in "media" must be true, false, "daily" or "weekly"');
        end if;
    end loop;
    select jsonb_object_agg(name, chosen) into merged
    from jsonb_object_keys(coalesce(previous, '{}') || patch) name
    cross join lateral (
        select jsonb_object_agg(key, case when jsonb_typeof(value) = 'string'
            then to_jsonb(lower(trimmed(value #>> '{}'))) else value end) as chosen
        from jsonb_each(coalesce(previous -> name, '{}')
            || coalesce(nullif(patch -> name, 'null'), '{}'))
        where value <> 'null'
    ) cells_set
    where chosen is not null and patch -> name is distinct from 'null';
    if (select count(*) from jsonb_object_keys(merged)) > 500 then
        perform refuse('"media" has more than 500 categories');
    end if;
    return merged;
end $$;

create or replace function patched_categories(previous jsonb, patch jsonb) returns jsonb
language plpgsql as $$
declare
    merged jsonb := jsonb_strip_nulls(coalesce(previous, '{}') || patch);
    wrong text := (
        select key from jsonb_each(merged)
        where jsonb_typeof(value) <> 'boolean' or length(key) > 200
        limit 1
    );
begin
    if wrong is not null then
        perform refuse(
            '%s in "categories" must be a boolean, under a name of at most 200 characters',
            to_json(left(wrong, 80))::text);
    elsif (select count(*) from jsonb_object_keys(merged)) > 500 then
        perform refuse('"categories" has more than 500 entries');
    end if;
    return nullif(merged, '{}');
end $$;

create or replace function patched_preferences(previous jsonb, general jsonb, fields jsonb)
returns jsonb
language plpgsql as $$
begin
    fields := with_whole_lists(previous, general, fields);
    if fields ->> 'categories' is not null then
        fields := fields || jsonb_build_object('categories',
            patched_categories(previous -> 'categories', fields -> 'categories'));
    end if;
    if fields ->> 'media' is not null then
        fields := fields
            || jsonb_build_object('media', patched_media(previous -> 'media', fields -> 'media'));
    end if;
    if fields ->> 'digest' is not null then
        fields := fields || jsonb_build_object('digest',
            patched_digest(previous -> 'digest', fields -> 'digest'));
    end if;
    if fields ->> 'paused_until' is not null then
        fields := fields || jsonb_build_object('paused_until', to_char(
            checked_time('paused_until', fields ->> 'paused_until') at time zone 'UTC',
            'YYYY-MM-DD"T"HH24:MI:SS.US"+00:00"'));
    end if;
    if fields ->> 'quiet_hours' is not null then
        fields := fields || jsonb_build_object('quiet_hours',
            patched_quiet_hours(previous -> 'quiet_hours', fields -> 'quiet_hours'));
    end if;
    if fields ->> 'highlight_words' is not null then
        fields := fields || jsonb_build_object('highlight_words',
            checked_texts('highlight_words', fields -> 'highlight_words', 200));
    end if;
    return nullif(jsonb_strip_nulls(coalesce(previous, '{}') || fields), '{}');
end $$;

-- Leaves a note for the daemon, since changing its rows from here could wait on it.
create or replace function review_holds(user_id text) returns void
language plpgsql as $$
begin
    insert into hold_reviews (user_id) values (user_id);
end $$;

-- Asking for a category's email undoes its unsubscribe, and asking for a digest the digests' too.
create or replace function lift_unsubscribes(user_id text, workspace text, media jsonb)
returns void
language sql as $$
    select resubscribe(array[subscriber_hash(u.id, u.email)], short_hash(workspace), array(
        select key from jsonb_each(media) where value -> 'email' not in ('false', 'null')
        union all
        select 'digest' from jsonb_each(media) where jsonb_typeof(value -> 'email') = 'string'
    ))
    from user_records u where u.id = user_id
$$;

-- A call within a second of the last changes nothing, so a user's rows are bounded.
create or replace function mark_active(user_id text) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
begin
    perform checked_id('the user id', user_id);
    insert into presence (user_id, until)
    select u.id, clock_timestamp() + interval '60 seconds' from user_records u
    where u.id = mark_active.user_id and not exists (
        select from presence p
        where p.user_id = u.id and p.daemon is null
          and p.until > clock_timestamp() + interval '59 seconds'
    );
end $$;

create or replace function set_preferences(user_id text, fields jsonb, workspace text default null)
returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
declare
    general jsonb;
begin
    perform check_fields('preferences', fields, switch_types() || '{"categories": "object",
        "highlight_words": "array or object", "quiet_hours": "object", "media": "object",
        "digest": "object", "paused_until": "string"}');
    perform ensure_user(user_id);
    if workspace is null then
        update user_records u set preferences = patched_preferences(u.preferences, null, fields)
        where u.id = user_id
          and u.preferences is distinct from patched_preferences(u.preferences, null, fields);
    else
        perform ensure_profile(user_id, workspace);
        general := (select u.preferences from user_records u where u.id = user_id);
        update profiles p set preferences = patched_preferences(p.preferences, general, fields)
        where p.user_id = set_preferences.user_id and p.workspace = set_preferences.workspace
          and p.preferences is distinct from patched_preferences(p.preferences, general, fields);
    end if;
    if found and fields ?| array['quiet_hours', 'paused_until', 'digest', 'media'] then
        perform review_holds(user_id);
    end if;
    if fields ->> 'media' is not null then
        perform lift_unsubscribes(user_id, workspace, fields -> 'media');
    end if;
end $$;

-- Lets messages reach an address again after a bounce, a complaint or an unsubscribe.
create or replace function restore_address(address text) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
declare
    hashes uuid[] := array[address_hash(address), phone_hash(address)] || hashes_as_contacts(address);
begin
    delete from suppressions s where s.address_hash = any (hashes);
    delete from workspace_suppressions s where s.address_hash = any (hashes);
    perform forget_unsubscribes(address_hash(address));
end $$;
