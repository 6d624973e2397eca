-- Finished work in the columns that every release has: `history.rows` events, each with its text, an inbox row
-- and a delivery. One inbox has a twentieth of them.
insert into tocsin.events (
    kind, payload, weight, needs_label, lane, status, attempts, pages, inserted, workspace,
    dedup_key, key_hash, created_at, due_at, finished_at
)
select 'notify', '{}', 1, false, 'direct', 'done', 1, 1, 1, 'workspace-' || n % 7,
    'past:' || n, md5('past:' || n)::uuid, at, at, at
from generate_series(1, current_setting('history.rows')::integer) n,
    lateral (select now() - interval '30 days' + n * interval '1 ms') past (at);

insert into tocsin.contents (event_id, variant, type, category, title, body)
select id, 1, 'notify', 'general', 'Past event ' || id, 'It happened a month ago.'
from tocsin.events;

insert into tocsin.notifications (event_id, variant, created_at, read_at, key_hash, user_id)
select id, 1, created_at, case when id % 3 > 0 then created_at end, key_hash,
    case when id % 20 = 0 then 'hoarder' else 'past-' || id % 10000 end
from tocsin.events;

insert into tocsin.deliveries (
    event_id, variant, medium, lane, priority, user_id, notification_id, status, attempts,
    created_at, finished_at
)
select event_id, 1, 'web', 'push.example.org', 1, user_id, id, 'sent', 1, created_at, created_at
from tocsin.notifications;

insert into tocsin.attempts (delivery_id, outcome, error)
select id, 'retry', 'HTTP 503' from tocsin.deliveries where id % 10 = 0;

insert into tocsin.skipped (event_id, user_id, medium, reason)
select id, 'past-' || (id + 1) % 10000, 'in_app', 'muted' from tocsin.events where id % 10 = 0;

insert into tocsin.users (id) select distinct user_id from tocsin.notifications;

do $$
begin
    update tocsin.notifications n
    set workspace = e.workspace, category_facet = tocsin.facet('general'),
        channel_facet = tocsin.facet(null)
    from tocsin.events e where e.id = n.event_id;
exception when undefined_column or undefined_function then -- Release 1.0 has none of these.
end $$;

analyze;
