-- name: note
select note_invitation($1, $2, $3::text::timestamptz);

-- name: number
select * from number_invitation($1, $2, $3::text::timestamptz);

-- name: prune
delete from invitations where ctid = any (array(
    select ctid from invitations where expires_at < now() order by expires_at limit $1
))
returning 1;
