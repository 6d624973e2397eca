-- Users' attributes, and the address of each skipped recipient who is no user.

-- step: add_attributes
alter table user_records add column attributes jsonb;

-- step: add_skipped_addresses
alter table skipped add column address text, add column address_hash uuid;

-- step: index_skipped_addresses, outside a transaction
create index concurrently if not exists skipped_by_address on tocsin.skipped (address_hash)
where address_hash is not null;
