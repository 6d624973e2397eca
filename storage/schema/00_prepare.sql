-- Runs in an upgrade's last transaction, and clears the way for today's functions and views. Here
-- `public_views()` still names those of the installed version.

-- Notes who has had `grant_access`, so that they get this version's new functions and views too.
-- A role that was given less by hand keeps just what it has.
select set_config('tocsin.grantees', array(
    with offered (object, owner, acl, privilege) as (
        select 'schema', nspowner, nspacl, 'USAGE' from pg_namespace where nspname = 'tocsin'
        union all
        select oid::regprocedure::text, proowner, proacl, 'EXECUTE' from pg_proc
        where pronamespace = 'tocsin'::regnamespace and prosecdef
        union all
        select relname::text, relowner, relacl, 'SELECT' from pg_class
        where relnamespace = 'tocsin'::regnamespace and relname = any (public_views())
    )
    select a.grantee from offered, aclexplode(acl) a
    where a.privilege_type = privilege and a.grantee <> 0
    group by a.grantee
    having count(distinct object) = (select count(*) from offered) and bool_or(a.grantee <> owner)
)::text, true);

-- A function that gains an argument is dropped and made again, which would lose its grants.
select set_config('tocsin.executors', (
    select coalesce(jsonb_agg(jsonb_build_object('name', proname, 'grantee', a.grantee)), '[]')
    from pg_proc, aclexplode(proacl) a
    where pronamespace = 'tocsin'::regnamespace and prosecdef and a.grantee not in (0, proowner)
)::text, true);

-- Empties every view that these files define, which frees the private ones to be dropped, and locks
-- the tables that this transaction alters. Others queue behind each lock, so the waits are short.
-- Outer views go first, since that is the order in which a query locks them. But a transaction may
-- hold one lock while it waits for another that we have. We then let go of them all, and begin
-- again with the one that it held.
do $$
declare
    usual_timeout text := current_setting('lock_timeout');
    relations regclass[] := array(
        select oid from pg_class
        where relnamespace = 'tocsin'::regnamespace
          and relname = any (current_setting('tocsin.relations')::text[])
        order by relkind = 'v' desc, relname = any (public_views()) desc, oid desc
    );
    views regclass[] := array(select oid from pg_class where oid = any (relations) and relkind = 'v');
    old regclass;
    deadline timestamptz;
begin
    for tries_left in reverse 9..0 loop
        begin
            deadline := clock_timestamp() + interval '400 ms';
            foreach old in array relations loop
                perform set_config('lock_timeout', greatest(
                    1, 1000 * extract(epoch from deadline - clock_timestamp())
                )::integer::text, true);
                if old = any (views) then
                    execute format('create or replace view %s as select %s where false', old, (
                        select string_agg(concat(
                            'null::', format_type(a.atttypid, a.atttypmod),
                            ' collate ' || nullif(a.attcollation, 0)::regcollation,
                            ' as ', quote_ident(a.attname)
                        ), ', ' order by a.attnum)
                        from pg_attribute a where a.attrelid = old and a.attnum > 0
                    ));
                else
                    execute format('lock table %s', old);
                end if;
                if old = relations[1] then
                    deadline := clock_timestamp() + interval '100 ms';
                end if;
            end loop;
            exit;
        exception when lock_not_available then
            if old = relations[1] or tries_left = 0 then
                raise;
            end if;
            relations := old || array_remove(relations, old);
            perform pg_sleep(0.1); -- Lets those who queued finish their calls.
        end;
    end loop;
    perform set_config('lock_timeout', usual_timeout, true);
    execute 'drop view ' || (
        select string_agg(oid::regclass::text, ', ') from pg_class
        where oid = any (views) and relname <> all (public_views())
    );
end $$;
