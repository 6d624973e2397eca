-- Private helpers of the public functions, whose search_path they inherit.

create or replace function refuse(problem text, variadic details text[] default '{}') returns void
language plpgsql as $$
begin
    raise invalid_parameter_value using message = 'tocsin: ' || format(problem, variadic details);
end $$;

-- Keys and addresses can be longer than an index entry may be.
create or replace function short_hash(value text) returns uuid
language sql stable strict
return encode(substr(sha256(convert_to(value, 'UTF8')), 1, 16), 'hex')::uuid;

create or replace function trimmed(value text) returns text
language sql immutable
return nullif(btrim(value, E' \t\r\n'), '');

create or replace function checked_id(what text, id text) returns text
language plpgsql as $$
begin
    if id is null or id = '' then
        perform refuse('%s must not be null or empty', what);
    elsif octet_length(id) > ${MAX_ID_BYTES} then
        perform refuse('%s is longer than ${MAX_ID_BYTES} bytes', what);
    end if;
    return id;
end $$;

-- 42, 42.0 and "42" are one id. Null for anything that is no id.
create or replace function as_id(value jsonb) returns text
language sql immutable
return case jsonb_typeof(value)
    when 'string' then nullif(value #>> '{}', '')
    when 'number' then case when value::numeric % 1 = 0 then trunc(value::numeric)::text end
end;

create or replace function required_id(kind text, payload jsonb, field text) returns text
language plpgsql as $$
declare
    id text := as_id(payload -> field);
begin
    if id is null or octet_length(id) > ${MAX_ID_BYTES} then
        perform refuse('%s needs "%s": a whole number, or text of 1 to ${MAX_ID_BYTES} bytes',
            kind, field);
    end if;
    return id;
end $$;

-- `types` gives each allowed key its JSON types, joined by " or ". Null is always allowed.
create or replace function check_fields(what text, fields jsonb, types jsonb) returns void
language plpgsql as $$
declare
    field record;
begin
    if jsonb_typeof(fields) is distinct from 'object' then
        perform refuse('%s must be a JSON object', what);
    end if;
    for field in select key, value, jsonb_typeof(value) as type from jsonb_each(fields) loop
        if not types ? field.key then
            perform refuse('unknown key %s in %s; the keys are %s',
                to_json(left(field.key, 80))::text, what,
                (select string_agg(k, ', ' order by k) from jsonb_object_keys(types) k));
        elsif field.type <> 'null'
            and field.type <> all (string_to_array(types ->> field.key, ' or ')) then
            perform refuse('"%s" in %s must be of type %s, not %s',
                field.key, what, types ->> field.key, field.type);
        elsif field.type = 'string' and length(field.value #>> '{}') > 4096 then
            perform refuse('"%s" in %s is longer than 4096 characters', field.key, what);
        end if;
    end loop;
end $$;

create or replace function checked_choice(what text, value text, variadic choices text[])
returns text
language plpgsql as $$
begin
    if lower(trimmed(value) collate "C") = any (choices) or value is null then
        return lower(trimmed(value) collate "C");
    end if;
    perform refuse('"%s" must be one of %s', what, array_to_string(choices, ', '));
end $$;

create or replace function checked_texts(what text, list jsonb, most integer) returns text[]
language plpgsql as $$
begin
    if jsonb_array_length(list) > most then
        perform refuse('"%s" has more than %s entries', what, most::text);
    elsif exists (
        select from jsonb_array_elements(list) entry
        where jsonb_typeof(entry) <> 'string' or length(entry #>> '{}') > 200
    ) then
        perform refuse('"%s" must be a list of strings of at most 200 characters', what);
    end if;
    return array(
        select trimmed(entry) from jsonb_array_elements_text(list) entry
        where trimmed(entry) is not null
    );
end $$;

create or replace function checked_time(what text, value text) returns timestamptz
language plpgsql as $$
begin
    -- "For ever" is a fair wish, but most drivers cannot read a time past the year 9999.
    return least(greatest(value::timestamptz, '1970-01-01Z'), '9999-01-01Z');
exception when data_exception then
    perform refuse('"%s" must be a time such as 2030-01-31T08:00:00Z', what);
end $$;

-- Takes base64 and base64url, padded or not. Null for anything else.
create or replace function from_base64(value text) returns bytea
language plpgsql immutable as $$
declare
    digits text := translate(value, E'-_= \t\r\n', '+/');
begin
    if digits !~ '^[A-Za-z0-9+/]*$' or length(digits) % 4 = 1 then
        return null;
    end if;
    return decode(digits || repeat('=', (4 - length(digits) % 4) % 4), 'base64');
end $$;

-- The key's value if the patch has that key, else the value as it was.
create or replace function patched(fields jsonb, key text, previous text) returns text
language sql immutable
return case when fields ? key then fields ->> key else previous end;

create or replace function was_deleted(user_id text) returns boolean
language sql stable
return exists (select from deleted_users where id_hash = short_hash(user_id));

create or replace function refuse_deleted_user() returns void
language plpgsql as $$
begin
    raise no_data_found using message = 'tocsin: this user has been deleted';
end $$;

-- Begins a transaction for a user's own token. Only the application brings back a deleted user.
create or replace function act_as_user(user_id text) returns void
language plpgsql as $$
begin
    perform set_config('tocsin.caller', 'user', true);
    perform refuse_deleted_user()
    where was_deleted(user_id) and not exists (select from user_records u where u.id = user_id);
end $$;

-- The transaction's snapshot may then show a row whose deletion the purger has already finished.
create or replace function reads_the_past() returns boolean
language sql stable
return current_setting('transaction_isolation') in ('repeatable read', 'serializable');

-- ON CONFLICT alone would wait for any transaction that is updating the row.
create or replace function ensure_user(user_id text) returns void
language plpgsql as $$
begin
    insert into user_records (id)
    select checked_id('the user id', user_id)
    where not exists (select from user_records u where u.id = user_id)
    on conflict do nothing;
    if found and current_setting('tocsin.caller', true) = 'user' then
        -- The deletion may have committed since `act_as_user` looked.
        perform refuse_deleted_user() where was_deleted(user_id);
    elsif reads_the_past() then
        -- A serialization failure, if it has been deleted.
        perform from user_records u where u.id = user_id and u.xmax <> 0 for key share skip locked;
    end if;
end $$;

create or replace function ensure_profile(user_id text, workspace text) returns void
language plpgsql as $$
begin
    insert into profiles (user_id, workspace)
    select user_id, checked_id('the workspace', workspace)
    where not exists (
        select from profiles p
        where p.user_id = ensure_profile.user_id and p.workspace = ensure_profile.workspace
    )
    on conflict do nothing;
end $$;

create or replace function checked_workspace(workspace text) returns text
language sql
return case when workspace is not null then checked_id('the workspace', workspace) end;
