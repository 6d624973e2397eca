-- The default compression takes longer than all the rest of storing a large payload or request.
do $$
begin
    alter table events alter payload set compression lz4;
    alter table contents alter body set compression lz4;
    alter table email_batches alter body set compression lz4;
exception when feature_not_supported then
    null; -- This PostgreSQL was built without it.
end $$;
