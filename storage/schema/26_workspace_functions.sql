-- The public functions for workspaces.

-- Text for one line, such as a header's.
create or replace function checked_line(what text, value text, longest integer) returns text
language plpgsql as $$
begin
    value := trimmed(value);
    if value ~ ${CONTROL_CHARACTER} then
        perform refuse('"%s" must be one line, without control characters', what);
    elsif length(value) > longest then
        perform refuse('"%s" is longer than %s characters', what, longest::text);
    end if;
    return value;
end $$;

create or replace function checked_color(what text, value text) returns text
language plpgsql as $$
begin
    value := lower(trimmed(value));
    if value !~ ${COLOR} then
        perform refuse('"%s" must be a colour in hex, such as #2560e0', what);
    end if;
    return rewritten(value, ${COLOR_REWRITES});
end $$;

-- A URL that people are shown.
create or replace function checked_link(what text, value text) returns text
language plpgsql as $$
begin
    value := checked_line(what, value, ${LONGEST_LINK});
    if value !~* ${LINK} then
        perform refuse('"%s" must be a whole URL, such as https://app.example.org/path', what);
    end if;
    return value;
end $$;

-- One address in ASCII, alone or after a name.
create or replace function checked_mailbox(what text, value text) returns text
language plpgsql as $$
declare
    word constant text := '[A-Za-z0-9!#$%&''*+/=?^_`{|}~-]+';
    label constant text := '[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?';
    address text;
begin
    value := checked_line(what, value, 320);
    address := coalesce(
        substring(value from '^(?:[^<>"@]*|"(?:[^"\\]|\\.)*" *)< *([^<> ]*) *>$'), value
    );
    if address !~ format('^%1$s(\.%1$s)*@%2$s(\.%2$s)+$', word, label)
        or position('@' in address) > 65 or length(address) > 254 then
        perform refuse('"%s" must be one address, such as "Acme <hello@example.org>"', what);
    end if;
    return value;
end $$;

create or replace function checked_locale(what text, value text) returns text
language plpgsql as $$
begin
    value := checked_line(what, value, 64);
    if value !~* '^[a-z]{2,3}([-_][a-z0-9]{1,8})*([.@].*)?$' then
        perform refuse('"%s" must be a locale, such as en or fr-CA', what);
    end if;
    return value;
end $$;

-- An offset, or a name. PostgreSQL does not know the names of Windows, so only their form counts.
create or replace function checked_zone(what text, value text) returns text
language plpgsql as $$
begin
    value := checked_line(what, value, 100);
    if value !~* '^(utc|gmt)? ?[-+][0-9]{1,2}(:?[0-5][0-9])?$|^[a-z. ]+ standard time|time zone' then
        perform now() at time zone replace(value, ' ', '_');
    end if;
    return value;
exception when invalid_parameter_value then
    perform refuse('"%s" must be a time zone, such as Europe/Paris', what);
end $$;

create or replace function set_workspace(id text, fields jsonb) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
declare
    patch jsonb := nullif(fields -> 'defaults', 'null');
    texts jsonb;
begin
    perform checked_id('the workspace', id);
    perform check_fields('a workspace''s fields', fields, '{"name": "string", "logo_url": "string",
        "color": "string", "app_url": "string", "email_from": "string", "reply_to": "string",
        "locale": "string", "timezone": "string", "defaults": "object"}');
    if patch is not null then
        perform check_fields('"defaults"', patch, '{"categories": "object", "media": "object"}');
    end if;
    select coalesce(jsonb_object_agg(key, case
        when key = 'name' then checked_line(key, value, ${LONGEST_BRAND_NAME})
        when key = 'locale' then checked_locale(key, value)
        when key = 'timezone' then checked_zone(key, value)
        when key = 'color' then checked_color(key, value)
        when key in ('logo_url', 'app_url') then checked_link(key, value)
        else checked_mailbox(key, value)
    end), '{}') into texts
    from jsonb_each_text(fields - 'defaults');

    insert into workspace_settings (id, id_hash)
    select id, short_hash(id)
    where not exists (select from workspace_settings w where w.id = set_workspace.id)
    on conflict do nothing;
    -- What waits for the end of quiet hours, or for a digest, may now be due sooner.
    perform review_holds(p.user_id)
    from workspace_settings w
    join profiles p on p.workspace = w.id join user_records u on u.id = p.user_id
    where w.id = set_workspace.id and w.timezone is distinct from patched(texts, 'timezone', w.timezone)
      and coalesce(p.timezone, u.timezone, '') = '';
    update workspace_settings w
    set name = patched(texts, 'name', w.name),
        logo_url = patched(texts, 'logo_url', w.logo_url),
        color = patched(texts, 'color', w.color),
        app_url = patched(texts, 'app_url', w.app_url),
        email_from = patched(texts, 'email_from', w.email_from),
        reply_to = patched(texts, 'reply_to', w.reply_to),
        locale = patched(texts, 'locale', w.locale),
        timezone = patched(texts, 'timezone', w.timezone),
        defaults = case when fields ? 'defaults' then patched_preferences(w.defaults, null, patch)
            else w.defaults end
    where w.id = set_workspace.id and (
        not to_jsonb(w) @> texts
        or fields ? 'defaults'
            and w.defaults is distinct from patched_preferences(w.defaults, null, patch)
    );
end $$;

-- The rows that the application wrote go at once, so that it can make the workspace again. The
-- tombstones hide the rest until the daemon has erased it.
create or replace function delete_workspace(id text) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
begin
    perform checked_id('the workspace', id);
    delete from workspace_settings w where w.id = delete_workspace.id;
    delete from wording_records w where w.workspace = delete_workspace.id;
    delete from account_records a where a.workspace = delete_workspace.id;
    delete from profiles p where p.workspace = delete_workspace.id;
    delete from group_members g where g.workspace = delete_workspace.id and g.workspace <> '';
    perform erase_channel(c.workspace, coalesce(c.external_id, c.id))
    from channel_records c where c.workspace = delete_workspace.id;
    delete from webhooks w where w.workspace = delete_workspace.id;
    delete from devices d
    where d.workspaces @> array[delete_workspace.id] and cardinality(d.workspaces) = 1;
    update devices d set workspaces = array_remove(d.workspaces, delete_workspace.id)
    where d.workspaces @> array[delete_workspace.id];
    insert into tombstones (subject) values ('workspace:' || id);
    perform wake('tombstones');
end $$;

-- Whether a device gets the pushes of a workspace, given its `workspaces`.
create or replace function serves(workspaces text[], workspace text) returns boolean
language sql immutable
return workspaces is null or workspace = any (workspaces);

-- For a token that is limited to a workspace, whose holder must get no other's pushes. A device
-- that was the user's already keeps what it had.
create or replace function register_device_in(user_id text, device jsonb, workspace text)
returns bigint
language plpgsql as $$
declare
    had jsonb := (
        select jsonb_object_agg(d.id, d.workspaces) from devices d
        where d.user_id = register_device_in.user_id
    );
    device_id bigint := register_device(user_id, device);
begin
    update devices d
    set workspaces = array(
        select jsonb_array_elements_text(had -> device_id::text) union select workspace order by 1
    )
    where d.id = device_id and had -> device_id::text is distinct from 'null';
    return device_id;
end $$;
