-- name: active
select asked.id from unnest($1::text[]) asked (id)
where exists (select from presence p where p.user_id = asked.id and p.until > now() offset 0);

-- name: report
-- The daemon $1 has streams of the users $2 for the next $4 seconds, and none of the users $3.
with stale as (
    delete from presence where user_id = any ($2::text[] || $3::text[]) and daemon = $1
)
insert into presence (user_id, daemon, until)
select id, $1, now() + make_interval(secs => $4) from user_records where id = any ($2);
