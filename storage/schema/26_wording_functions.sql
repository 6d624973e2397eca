-- A workspace's wording of a kind. Only its shape is checked here: the daemon has the catalog.

-- Private. Blank text is what a cleared form field sends, so it resets as null does.
create or replace function checked_wording_text(place text, given jsonb) returns jsonb
language plpgsql as $$
begin
    if jsonb_typeof(given) not in ('string', 'null') then
        perform refuse('%s: must be text, or a table of texts by locale', place);
    elsif length(given #>> '{}') > 10000 then
        perform refuse('%s: is longer than 10,000 characters', place);
    end if;
    return case when trimmed(given #>> '{}') is not null then given end;
end $$;

-- Private: one envelope's texts. `keys` are those that its medium has.
create or replace function patched_texts(envelope text, keys text[], stored jsonb, patch jsonb)
returns jsonb
language plpgsql as $$
declare
    key text;
    given jsonb;
    place text;
begin
    if jsonb_typeof(patch) <> 'object' then
        perform refuse('%s: must be an object with the keys %s', envelope, array_to_string(keys, ', '));
    end if;
    for key, given in select * from jsonb_each(patch) loop
        place := envelope || '.' || left(key, 80);
        if key <> all (keys) then
            perform refuse('%s: cannot be reworded; the keys are %s', place, array_to_string(keys, ', '));
        elsif jsonb_typeof(given) <> 'object' then
            given := checked_wording_text(place, given);
        else
            select jsonb_object_agg(checked_locale(place || '.' || left(each.key, 80), each.key), text)
            into given
            from jsonb_each(given) each, checked_wording_text(place || '.' || left(each.key, 80), value) text
            where text is not null;
        end if;
        patch := patch || jsonb_build_object(key, given);
    end loop;
    -- Each of these two is the whole body, so setting one takes the other away.
    if patch ->> 'text' is not null and patch ->> 'markdown' is not null then
        perform refuse('%s.text: is made from markdown; give only one of them', envelope);
    elsif coalesce(patch ->> 'text', patch ->> 'markdown') is not null then
        stored := stored - 'text' - 'markdown';
    end if;
    return nullif(jsonb_strip_nulls(coalesce(stored, '{}') || patch), '{}');
end $$;

-- Private. Null if nothing is left.
create or replace function patched_wording(stored jsonb, patch jsonb) returns jsonb
language plpgsql as $$
declare
    envelope text;
    given jsonb;
    keys text[];
begin
    if nullif(patch, 'null') is null then
        return null;
    elsif jsonb_typeof(patch) <> 'object' then
        perform refuse('a wording must be a JSON object, such as {"email": {"subject": "Hello"}}');
    end if;
    for envelope, given in select * from jsonb_each(patch) loop
        keys := case regexp_replace(envelope, '\[[1-9][0-9]?\]$', '')
            when 'in_app' then '{title,body}'
            when 'email' then '{subject,text,markdown}'
            when 'sms' then '{text}'
        end;
        if keys is null then
            perform refuse('%s: is not in_app, email or sms, or one envelope such as email[2]',
                to_json(left(envelope, 80))::text);
        end if;
        stored := coalesce(stored, '{}') || jsonb_build_object(envelope, case
            when given <> 'null' then patched_texts(envelope, keys, stored -> envelope, given)
        end);
    end loop;
    if octet_length(stored::text) > 65536 then
        perform refuse('the wording would have %s bytes; the limit is 64 KiB',
            octet_length(stored::text)::text);
    end if;
    return nullif(jsonb_strip_nulls(stored), '{}');
end $$;

create or replace function set_wording(workspace text, kind text, wording jsonb) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
#variable_conflict use_variable
begin
    perform checked_id('the workspace', workspace), checked_id('the kind', kind);
    if exists (
        select from wording_records w
        where w.workspace = workspace and w.kind = kind
          and w.wording = patched_wording(w.wording, wording)
    ) then
        return;
    end if;
    insert into wording_records as w values (workspace, kind, patched_wording(null, wording))
    on conflict on constraint wording_records_pkey
    do update set wording = patched_wording(w.wording, wording);
    delete from wording_records w where w.workspace = workspace and w.kind = kind and w.wording is null;
end $$;
