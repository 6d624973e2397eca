-- step: add_token_revocations
create table token_revocations (
    user_hash uuid not null,
    revoked_at timestamptz not null default clock_timestamp(),
    xid xid8 not null default pg_current_xact_id()
);
create index token_revocations_by_user on token_revocations (user_hash, revoked_at);
create index token_revocations_by_xid on token_revocations (xid);

-- step: revoke_deleted_users_tokens, after the schema
-- An id that is already in use again is left alone, since its owner's tokens may have no "iat".
insert into token_revocations (user_hash)
select distinct id_hash from deleted_users d
where not exists (select from user_records u where short_hash(u.id) = d.id_hash);
