-- Ends an upgrade's last transaction: gives each role the access that `00_prepare.sql` noted.

select grant_access(rolname) from pg_roles
where oid = any (current_setting('tocsin.grantees')::oid[]);

do $$
declare
    statement text;
begin
    for statement in
        select format('grant execute on function %s to %s', p.oid::regprocedure, e.grantee::regrole)
        from jsonb_to_recordset(current_setting('tocsin.executors')::jsonb) e (name name, grantee oid)
        join pg_proc p on p.proname = e.name and p.pronamespace = 'tocsin'::regnamespace
        where p.prosecdef
    loop
        execute statement;
    end loop;
end $$;
