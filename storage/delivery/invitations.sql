-- name: note
select note_invitation($1, $2, $3::text::timestamptz);

-- name: number
select * from number_invitation($1, $2, $3::text::timestamptz);
