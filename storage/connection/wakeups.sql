-- name: hush
select hush($1);

-- name: hushes
-- For the listening connection, which has no search_path.
select * from unnest($1::text[]) topic, tocsin.hush_left(topic) seconds where seconds is not null;
