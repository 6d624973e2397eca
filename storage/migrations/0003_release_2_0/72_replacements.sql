-- step: add_fingerprints
alter table events add column fingerprint bytea;

-- step: create_replacements
create table replacements (
    event_id bigint primary key,
    key_hash uuid not null,
    workspace text collate "C" not null, -- '' for none.
    fingerprint bytea not null,
    is_carried_out boolean not null default false -- The purger has cancelled what was waiting.
);
create index replacements_by_key on replacements (key_hash, workspace, event_id);
create index replacements_to_carry_out on replacements (event_id) where not is_carried_out;
