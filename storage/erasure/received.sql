-- Deletes what deleted users received.

-- name: erase_received
-- Deletes up to $2 rows of each kind that deleted users received, and returns the texts that those
-- used. Rows of an event that is still paging wait, hidden, since a page may be using their text.
-- Mail to a user's address as an `address` target goes out first if it was due, and keeps a row
-- without the address.
with stone as (
    select case when starts_with(t.subject, 'user:') then substr(t.subject, 6) end as user_id,
        t.address_hash, t.created_at,
        -- A user who has been made again keeps what came afterwards.
        (select t.before_event from user_records u where u.id = substr(t.subject, 6)) as kept_from
    from tombstones t where t.id = any ($1::bigint[])
), inbox_rows as (
    delete from notifications
    where ctid = any (array(
        select n.ctid from stone cross join lateral (
            select ctid from notifications n
            where n.user_id = stone.user_id and (n.event_id < stone.kept_from) is not false
              and not exists (select from unfinished_event(n.event_id) offset 0)
            limit $2 for update skip locked
        ) n limit $2
    ))
    returning event_id, variant
), skip_rows as (
    delete from skipped
    where ctid = any (array(
        select s.ctid from stone cross join lateral (
            select ctid from skipped s
            where s.user_id = stone.user_id and (s.event_id < stone.kept_from) is not false
              and not exists (select from unfinished_event(s.event_id) offset 0)
            limit $2
        ) s limit $2
    ))
    returning event_id
), skipped_addresses as (
    update skipped set address = null, address_hash = null
    where ctid = any (array(
        select s.ctid from stone cross join lateral (
            select ctid from skipped s
            where s.address_hash = stone.address_hash
              and not exists (select from unfinished_event(s.event_id) offset 0)
            limit $2
        ) s limit $2
    ))
    returning event_id
), delivery_rows as (
    delete from deliveries
    where id = any (array(
        select d.id from stone cross join lateral (
            select id from deliveries d
            where d.user_id = stone.user_id and (d.event_id < stone.kept_from) is not false
              and not exists (select from unfinished_event(d.event_id) offset 0)
            limit $2
        ) d limit $2
    ))
    returning id, event_id, variant, address_hash
), member_rows as (
    delete from batch_members
    where ctid = any (array(
        select m.ctid from stone
        cross join lateral (
            select id, is_user, ready_at, due_at from batches_of b
            where b.recipient = any (array[stone.user_id, stone.address_hash::text]) offset 0
        ) b
        cross join lateral (
            select ctid from batch_members m
            where m.batch_id = b.id and (m.event_id < stone.kept_from) is not false
              and not exists (select from unfinished_event(m.event_id) offset 0)
              and (
                  b.is_user
                  or b.ready_at > stone.created_at and exists (
                      select from events e
                      where e.id = m.event_id and e.created_at <= stone.created_at offset 0
                  )
                  or b.due_at is null and not exists (
                      select from deliveries d where d.batch_id = b.id and d.finished_at is null
                      offset 0
                  )
              )
            limit $2
        ) m
        limit $2
    ))
    returning event_id, variant
), former_rows as (
    delete from former_recipients
    where ctid = any (array(
        select f.ctid from stone cross join lateral (
            select ctid from former_recipients f
            where f.recipient = any (array[stone.user_id, stone.address_hash::text])
              and (f.event_id < stone.kept_from) is not false
              and not exists (select from unfinished_event(f.event_id) offset 0)
            limit $2
        ) f limit $2
    ))
    returning event_id, variant
), leftovers as (
    insert into batch_leftovers (event_id) select distinct event_id from member_rows
), past_addresses as (
    -- A user's own row may not list every address that they have been mailed at.
    insert into tombstones (subject, address_hash)
    select distinct 'address:', address_hash from delivery_rows where address_hash is not null
), addressed as (
    update deliveries d
    set address = null, address_hash = null, variant = null, error = null
    from (
        select d.* from stone cross join lateral (
            select id, variant from deliveries d
            where d.address_hash = stone.address_hash and d.user_id is null
              and d.finished_at is not null
              and not exists (select from unfinished_event(d.event_id) offset 0)
            limit $2
        ) d limit $2
    ) mail
    where d.id = mail.id
    returning d.id, d.event_id, mail.variant
), attempt_rows as (
    delete from attempts where delivery_id = any (array(select id from delivery_rows))
), replies as (
    update attempts set error = null where delivery_id = any (array(select id from addressed))
)
select event_id, variant from inbox_rows
union select event_id, null from skip_rows
union select event_id, null from skipped_addresses
union select event_id, variant from delivery_rows
union select event_id, variant from member_rows
union select event_id, variant from former_rows
union select event_id, variant from addressed;

-- name: erase_orphans
-- Follows `erase_received`. Text goes if nobody else has it. An event that reached no other user
-- loses its key and payload. Unless it went to another address, whose mail may yet be retried, it
-- is then erased like a sensitive one, once its calls have ended.
with texts as (
    delete from contents c
    using unnest($1::bigint[], $2::bigint[]) as used (event_id, variant)
    where c.event_id = used.event_id and c.variant = used.variant
      and not exists (select from rows_with_text(c.event_id, c.variant) offset 0)
      and not exists (
          select from deliveries d
          where d.event_id + 0 = c.event_id and d.variant + 0 = c.variant and d.device_id is null
          offset 0
      )
      and not exists (select from members_with_text(c.event_id, c.variant) offset 0)
), bodies as (
    delete from contents c
    where c.event_id = any ($1) and c.variant in (0, 2)
      and not exists (
          select from deliveries d
          where d.event_id + 0 = c.event_id and d.variant + 0 = c.variant and d.device_id is null
            and d.status not in ('sent', 'cancelled')
          offset 0
      )
)
update events e
set holds_secret = e.status = 'done' and (e.holds_secret or not exists (
        select from deliveries d where d.event_id = e.id and d.address_hash is not null offset 0
    )),
    payload = '{}',
    dedup_key = case when e.message_id is not null then e.dedup_key end
where e.id = any ($1) and e.status in ('done', 'cancelled')
  and not exists (select from notifications n where n.event_id = e.id offset 0)
  and not exists (select from batch_members m where m.event_id = e.id offset 0)
  and not exists (
      select from deliveries d where d.event_id = e.id and d.user_id is not null offset 0
  );
