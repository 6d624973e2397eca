-- One row: the JSON Schema of each kind's payload, as `tocsin migrate` or a daemon last stored it.
-- Only the strict `enqueue` reads it.
create table stored_catalog (
    kinds jsonb
);
insert into stored_catalog default values;
