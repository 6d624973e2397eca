-- Tells the upgrade which of release 1.0's views are public.

-- step: add_public_views
create function public_views() returns text[]
language sql immutable
return array[
    'inbox', 'event_status', 'delivery_status', 'delivery_attempts', 'device_status',
    'webhook_status', 'skips', 'preferences', 'members'
];
revoke all on function public_views from public;
