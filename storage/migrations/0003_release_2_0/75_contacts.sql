-- step: add_media
-- The media that a person can turn off. `register_media` adds the rest from the program's list.
create table media (
    name text collate "C" primary key,
    -- For one whose addresses are given with `set_contact`: what makes a typed address into the
    -- stored one, what that must match, and the same in words.
    address_rewrites text[] not null default '{}',
    address_pattern text,
    address_in_words text,
    revises_messages boolean not null default false -- It changes and deletes what it has sent.
);
insert into media (name) values ('push'), ('email'), ('sms');

-- Single-use links by which a user makes a chat their contact. Only the daemon writes these.
create table contact_links (
    user_id text collate "C",
    medium text collate "C",
    workspace text collate "C",
    token_hash uuid not null unique,
    created_at timestamptz not null default clock_timestamp(),
    primary key (user_id, medium)
);

-- step: add_users_contacts
alter table user_records add column contacts jsonb;

-- step: index_users_by_contact, outside a transaction
create index concurrently if not exists users_by_contact
on tocsin.user_records using gin (contacts) where contacts is not null;

-- step: add_profiles_contacts
alter table profiles add column contacts jsonb;

-- step: index_profiles_by_contact, outside a transaction
create index concurrently if not exists profiles_by_contact
on tocsin.profiles using gin (contacts) where contacts is not null;
