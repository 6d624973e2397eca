-- `schema/tables/11_compression.sql` says why. Values that are stored already stay as they are.

-- step: compress_events
do $$
begin
    alter table events alter payload set compression lz4;
exception when feature_not_supported then
    null;
end $$;

-- step: compress_contents
do $$
begin
    alter table contents alter body set compression lz4;
exception when feature_not_supported then
    null;
end $$;

-- step: compress_email_batches
do $$
begin
    alter table email_batches alter body set compression lz4;
exception when feature_not_supported then
    null;
end $$;
