-- The public functions for devices and webhooks.

-- The scheme, host and port of a URL, which must be plain HTTP or HTTPS.
create or replace function checked_origin(what text, url text) returns text
language plpgsql as $$
declare
    origin text := substring(
        url from '(?i)^(https?://[^/?#[:space:][:cntrl:]]+)(?:[/?#][^[:space:][:cntrl:]]*)?$'
    );
begin
    if origin is null or octet_length(origin) > 512 then
        perform refuse('"%s" must be an http or https URL', what);
    end if;
    return lower(origin collate "C");
end $$;

create or replace function web_device(device jsonb) returns devices
language plpgsql as $$
declare
    made devices;
begin
    perform check_fields('a web device', device, '{"platform": "string", "endpoint": "string",
        "keys": "object", "expirationTime": "number", "installation_id": "string or number",
        "user_agent": "string"}');
    made.platform := 'web';
    made.address := trimmed(device ->> 'endpoint');
    made.concurrency_key := checked_origin('endpoint', made.address);
    if made.concurrency_key like '%@%' then
        perform refuse('"endpoint" must not hold a user name or password');
    elsif made.concurrency_key like '%://permanently-removed.invalid' then
        perform refuse('"endpoint" is a placeholder: this browser has no push service');
    end if;

    perform check_fields('"keys"', device -> 'keys', '{"p256dh": "string", "auth": "string"}');
    made.p256dh := from_base64(device #>> '{keys,p256dh}');
    made.auth := from_base64(device #>> '{keys,auth}');
    if length(made.p256dh) is distinct from 65 or substr(made.p256dh, 1, 1) <> '\x04' then
        perform refuse('"p256dh" must be an uncompressed P-256 point: 65 bytes in base64url');
    elsif length(made.auth) is distinct from 16 then
        perform refuse('"auth" must be 16 bytes in base64url');
    end if;
    return made;
end $$;

create or replace function native_device(platform medium, device jsonb) returns devices
language plpgsql as $$
declare
    made devices;
begin
    perform check_fields('a native device', device, '{"platform": "string", "token": "string",
        "environment": "string", "installation_id": "string or number", "user_agent": "string"}');
    made.address := trimmed(device ->> 'token');
    made.environment := checked_choice(
        'environment', device ->> 'environment', 'production', 'sandbox'
    );
    -- An Expo app often gives its operating system, whose own service would refuse the token.
    if made.address ~ '^Expo(nent)?PushToken\[.+\]$' then
        platform := 'expo';
        made.environment := null;
    elsif platform = 'expo' then
        perform refuse('an Expo device needs "token": ExponentPushToken[...], '
            'from getExpoPushTokenAsync()');
    end if;
    made.platform := platform;
    made.concurrency_key := platform;
    if platform = 'ios' then
        -- Apple's tokens are hex, which iOS prints in groups between angle brackets.
        if made.address ~ '^<?[0-9A-Fa-f ]+>?$' then
            made.address := nullif(lower(translate(made.address, '<> ', '')), '');
        end if;
        made.environment := coalesce(made.environment, 'production');
        made.concurrency_key := 'ios:' || made.environment;
    end if;
    if made.address is null or made.address !~ '^[!-~]+$' then
        perform refuse('a native device needs "token": printable ASCII without spaces');
    end if;
    return made;
end $$;

create or replace function register_device(user_id text, device jsonb) returns bigint
language plpgsql security definer set search_path = tocsin, pg_temp as $$
declare
    kind medium := checked_choice(
        'platform', device ->> 'platform', 'web', 'android', 'ios', 'expo'
    );
    made devices;
begin
    if kind is null and device ? 'token' then
        perform refuse('a device with a "token" needs "platform": android or ios, or expo');
    elsif kind <> 'web' then
        made := native_device(kind, device);
    else
        made := web_device(device);
    end if;
    made.address_hash := short_hash(made.address);
    made.installation_id := as_id(device -> 'installation_id');
    perform ensure_user(user_id);

    delete from devices d
    where d.user_id = register_device.user_id and d.installation_id = made.installation_id
      and d.address_hash <> made.address_hash;
    if (
        select count(*) from live_devices d
        where d.user_id = register_device.user_id and d.address_hash <> made.address_hash
    ) >= 100 then
        perform refuse('a user can have at most 100 active devices; remove one first');
    end if;
    -- The inactive ones are history, of which the newest 100 are kept.
    delete from devices where id = any (array(
        select d.id from devices d
        where d.user_id = register_device.user_id and d.address_hash <> made.address_hash
          and not exists (select from live_devices l where l.id = d.id offset 0)
        order by d.registration desc offset 100
    ));

    -- A new owner gets a new id, which orphans the pushes queued for the previous one.
    insert into devices as d (
        user_id, platform, address, address_hash, concurrency_key, p256dh, auth, environment,
        installation_id, user_agent
    ) values (
        user_id, made.platform, made.address, made.address_hash, made.concurrency_key,
        made.p256dh, made.auth,
        made.environment, made.installation_id, device ->> 'user_agent'
    )
    on conflict on constraint address_has_one_owner do update
    set id = case when d.user_id = excluded.user_id then d.id else excluded.id end,
        installation_id = coalesce(excluded.installation_id,
            case when d.user_id = excluded.user_id then d.installation_id end),
        user_agent = coalesce(excluded.user_agent,
            case when d.user_id = excluded.user_id then d.user_agent end),
        user_id = excluded.user_id, platform = excluded.platform,
        concurrency_key = excluded.concurrency_key,
        p256dh = excluded.p256dh, auth = excluded.auth, environment = excluded.environment,
        registration = excluded.registration, registered_at = excluded.registered_at,
        workspaces = null
    returning d.id into made.id;
    return made.id;
end $$;

create or replace function remove_device(user_id text, address text) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
begin
    perform checked_id('the user id', user_id);
    if trimmed(address) is null then
        perform refuse('the address must be an endpoint, a token or an installation id');
    end if;
    delete from devices d
    where d.user_id = remove_device.user_id
      and (d.installation_id = remove_device.address
        or d.address = trimmed(remove_device.address)
        or d.platform = 'ios'
            and d.address = lower(translate(trimmed(remove_device.address), '<> ', '')));
end $$;

-- Writes each secret as the standard has it, so that senders need not.
create or replace function checked_secrets(secret jsonb) returns text[]
language plpgsql as $$
declare
    given text[] := checked_texts('secret',
        case when jsonb_typeof(secret) = 'array' then secret else jsonb_build_array(secret) end,
        10);
begin
    if given = '{}' or exists (
        select from unnest(given) s
        where not starts_with(s, 'whsec_') or coalesce(length(from_base64(substr(s, 7))), 0) < 16
    ) then
        perform refuse(
            '"secret" must be whsec_ and then at least 16 bytes in base64, or a list of those'
        );
    end if;
    return array(
        select 'whsec_' || translate(encode(from_base64(substr(s, 7)), 'base64'), E'\n', '')
        from unnest(given) s
    );
end $$;

create or replace function set_webhook(id text, fields jsonb) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
declare
    hook webhooks;
    named text;
    owner text;
begin
    perform checked_id('the webhook id', id);
    perform check_fields('a webhook''s fields', fields, '{"channel": "string or number",
        "url": "string", "secret": "string or array", "kinds": "array",
        "format": "string", "workspace": "string or number"}');
    select * into hook from webhooks w where w.id = set_webhook.id for update;

    hook.url := trimmed(patched(fields, 'url', hook.url));
    perform checked_origin('url', hook.url);
    hook.format := coalesce(checked_choice(
        'format', patched(fields, 'format', hook.format), 'standard', 'slack', 'discord', 'teams'
    ), 'standard');
    if hook.format <> 'standard' then
        hook.secrets := '{}'; -- The URL is the secret.
    elsif fields ->> 'secret' is not null then
        hook.secrets := checked_secrets(fields -> 'secret');
    elsif fields ? 'secret' or coalesce(hook.secrets, '{}') = '{}' then
        perform refuse('a webhook needs "secret", unless its "format" is slack, discord or teams');
    end if;
    if fields ->> 'kinds' is not null then
        hook.kinds := checked_texts('kinds', fields -> 'kinds', 1000);
    elsif fields ? 'kinds' then
        hook.kinds := null;
    end if;
    if fields ->> 'workspace' is not null then
        hook.workspace := required_id('a webhook', fields, 'workspace');
    elsif fields ? 'workspace' then
        hook.workspace := null;
    end if;
    if fields ->> 'channel' is not null then
        named := required_id('a webhook', fields, 'channel');
    elsif fields ? 'channel' then
        hook.channel := null;
    elsif fields ->> 'workspace' is not null then
        select coalesce(c.external_id, c.id) into named from channel_records c
        where c.id = hook.channel;
    end if;
    if named is not null then
        -- It follows the channel that the workspace's events use, which may be the shared one.
        select c.workspace into owner from channel_records c
        where c.id = channel_key(hook.workspace, named);
        hook.channel := (ensure_channel(named, case when found then owner else hook.workspace end)).id;
    end if;

    -- The new revision switches a disabled webhook on again.
    insert into webhooks (id, channel, workspace, url, format, secrets, kinds)
    values (id, hook.channel, hook.workspace, hook.url, hook.format, hook.secrets, hook.kinds)
    on conflict on constraint webhooks_pkey do update
    set channel = excluded.channel, workspace = excluded.workspace, url = excluded.url,
        secrets = excluded.secrets, format = excluded.format, kinds = excluded.kinds,
        revision = excluded.revision;
end $$;

create or replace function delete_webhook(id text) returns void
language plpgsql security definer set search_path = tocsin, pg_temp as $$
begin
    perform checked_id('the webhook id', id);
    delete from webhooks w where w.id = delete_webhook.id;
end $$;

-- Private: the webhooks that get an event. A workspace's belongs to a customer, so it gets only
-- what it names by `kinds` or `channel`, and the kinds that the catalog offers. A webhook gets one
-- call in each `scope`. The last two arguments are of a `Disclosure`.
create or replace function webhooks_for(
    kind text, channel text, workspace text, scope text,
    has_post boolean, is_offered boolean, includes_post boolean
) returns table (id text, number bigint, format text, workspace text, once uuid)
language sql stable as $$
    select w.id, w.number, w.format::text, w.workspace, key.once
    from (
        select * from live_webhooks w
        where $2 is not null and w.channel = (select channel_key($3, $2))
          and (w.workspace is null or w.workspace = $3)
        union all
        select * from live_webhooks w where $2 is null and w.channel is null and w.workspace is null
        union all
        select * from live_webhooks w where $2 is null and w.channel is null and w.workspace = $3
        offset 0
    ) w
    cross join short_hash($4 || ' ' || w.number) as key (once)
    where case when w.kinds is not null then $1 = any (w.kinds)
            else w.workspace is null or w.channel is not null or is_offered end
      and (w.format = 'standard' or has_post and (w.workspace is null or includes_post))
      and not exists (
          select from deliveries d
          where d.once_key = key.once
            and exists (select from live_events e where e.id = d.event_id and not is_replaced offset 0)
          offset 0
      )
$$;
