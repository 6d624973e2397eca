-- name: of_user
select medium, address, workspace, active, deactivated_reason from contacts
where user_id = $1 and ($2::text is null or workspace = $2)
order by medium, workspace nulls first;

-- name: add_link
-- A user has one link for each medium, so a new one ends the last.
insert into contact_links (user_id, medium, workspace, token_hash) values ($1, $2, $3, $4)
on conflict (user_id, medium) do update
set workspace = excluded.workspace, token_hash = excluded.token_hash,
    created_at = excluded.created_at;

-- name: use_link
-- A link is as good as the token that asked for it, so revoking that, or deleting the user, ends it.
with used as (
    delete from contact_links where token_hash = $1 and medium = $2 returning *
), valid as (
    select * from used
    where created_at > now() - $4::interval and not exists (
        select from token_revocations r
        where r.user_hash = short_hash(used.user_id) and r.revoked_at >= used.created_at
    )
), restored as (
    delete from suppressions where address_hash = contact_hash($2, $3) and exists (table valid)
)
select act_as_user(user_id), set_contact(user_id, medium, $3, workspace) from valid;

-- name: move
select set_contact(user_id, $1, $3, workspace) from owners_of_contact($1, $2);
