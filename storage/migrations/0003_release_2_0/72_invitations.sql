-- Invitations' sequence numbers.

-- step: add_invitations
create table invitations (
    uid_hash uuid,
    event_id bigint,
    sequence integer,
    revised_at timestamptz not null,
    expires_at timestamptz not null,
    primary key (uid_hash, event_id)
);
create index invitations_expiring on invitations (expires_at);
