-- name: size
select sum(octet_length(content)) from attachments where event_id = $1 and key = $2;

-- name: part
select content from attachments where event_id = $1 and key = $2 and part = $3;

-- name: add_part
insert into attachments values ($1, $2, $3, $4) on conflict do nothing returning part;
