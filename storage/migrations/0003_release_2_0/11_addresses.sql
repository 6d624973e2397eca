-- SQL now reads an address or a number just as the daemon does. No stored hash changes.

-- step: hash_deleted_addresses, after the schema
-- Release 1.1 left these for the daemon to hash.
update tombstones set subject = 'address:', address_hash = address_hash(substr(subject, 9))
where starts_with(subject, 'address:') and address_hash is null;

-- step: start_rekeying_phones, after the schema
create table rekeyed_users as select ''::text collate "C" as id;

-- step: rekey_phones, until no rows, after the schema
-- Only in these countries is more than a zero taken out.
with next as (
    select id from user_records where id > (table rekeyed_users) order by id limit 2000
), rekeyed as (
    update user_records set phone_key = phone_key(phone)
    where id = any (array(table next))
      and phone_key ~ '^\+(11|78|366|3708|3758|52[14]|54[0-9]{12}|6921|9938)'
      and phone_key <> phone_key(phone)
)
update rekeyed_users set id = (select max(id) from next) where exists (table next);

-- step: finish_rekeying_phones, after the schema
drop table rekeyed_users;
