-- step: add_webhook_nonces
create table webhook_nonces (
    signature bytea primary key,
    digest bytea not null,
    at timestamptz not null default now()
);
create index webhook_nonces_by_age on webhook_nonces (at);
