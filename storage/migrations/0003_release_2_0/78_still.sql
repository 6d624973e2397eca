-- step: keep_payloads_for_still
alter table batch_payloads add column is_for_still boolean not null default false;
