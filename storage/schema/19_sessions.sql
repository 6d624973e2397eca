-- Private: whether the session with this process id has ended. Null if there is no id.
create or replace function has_closed(backend_pid integer) returns boolean
language sql stable strict
return not exists (select from pg_stat_get_activity(backend_pid));
