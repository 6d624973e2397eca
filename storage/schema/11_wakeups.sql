-- Private: tells the daemons of new work. NOTIFY makes commits take turns, so a daemon that hears
-- many starts a backoff: for a while none of that topic is sent, and every daemon polls instead.

-- In seconds. A backoff runs out by itself, whatever becomes of the daemon that began it.
create or replace function backoff_length() returns double precision
language sql immutable
return 2;

-- Negative once it has ended. Null if there was none, or if it began in the future: by the clock
-- of another server, or of this one before it was put back.
create or replace function backoff_left(topic text) returns double precision
language sql
return tocsin.backoff_length() + nullif(least(
    pg_sequence_last_value(('tocsin.' || topic || '_backoff_at')::regclass) / 1000::float8
        - date_part('epoch', clock_timestamp()),
    0
), 0);

create or replace function back_off(topic text) returns void
language plpgsql as $$
begin
    if (backoff_left(topic) > 0) is not true then
        perform setval(
            topic || '_backoff_at', floor(1000 * date_part('epoch', clock_timestamp()))::bigint
        );
        perform pg_notify('tocsin', 'backoff:' || topic || ' ' || backoff_length());
    end if;
end $$;

-- A topic may be followed by a colon and a detail. The payload is the same throughout a
-- transaction, so PostgreSQL sends it once.
create or replace function wake(topic text) returns void
language plpgsql as $$
declare
    nothing text;
begin
    if lower(current_setting('tocsin.wakeup', true)) in ('off', 'false', 'no', '0')
        or backoff_left(split_part(topic, ':', 1)) > 0 then
        return;
    end if;
    -- PERFORM would start the executor, and an assignment does not.
    nothing := pg_notify('tocsin', topic || ' ' || extract(epoch from now()));
end $$;
