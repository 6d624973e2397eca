-- A workspace's locale, zone and wording.

-- step: add_workspace_locale
alter table workspace_settings add column locale text, add column timezone text;

-- step: add_wordings
create table wording_records (
    workspace text collate "C",
    kind text collate "C",
    wording jsonb,
    primary key (workspace, kind)
);

-- step: add_wording_error
alter table events add column wording_error text;
