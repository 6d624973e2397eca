-- step: add_identity
alter table installation add column environment text, add column app_url text;
