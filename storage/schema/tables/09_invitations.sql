-- The SEQUENCE that each event gave its invitation. A calendar ignores an update whose number is
-- too low, and one may come long after the events before it were pruned, so these rows last longer.
create table invitations (
    uid_hash uuid, -- Of the workspace and the uid.
    event_id bigint,
    sequence integer, -- Null until it, or a later one, is about to be sent.
    revised_at timestamptz not null,
    expires_at timestamptz not null,
    primary key (uid_hash, event_id)
);
create index invitations_expiring on invitations (expires_at);
