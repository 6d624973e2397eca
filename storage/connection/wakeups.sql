-- name: back_off
select back_off($1);

-- name: backoffs
-- For the listening connection, which has no search_path.
select * from unnest($1::text[]) topic, tocsin.backoff_left(topic) seconds
where seconds is not null;
