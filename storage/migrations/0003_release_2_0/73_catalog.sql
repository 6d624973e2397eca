-- step: stored_catalog
create table stored_catalog (
    kinds jsonb
);
insert into stored_catalog default values;
