-- A call that began before the schema changed may still need the private functions of its release.
-- So these go last: building an index concurrently, above, has waited for every such call to end.

-- step: drop_old_functions, after the schema
drop function if exists rename_in_use, addresses_of(record), may_be_in, workspace_of, chat_line,
    mailbox_hashes;
