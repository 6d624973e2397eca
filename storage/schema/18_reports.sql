-- Private functions behind `status`, `explain` and the console.

-- Whether an unfinished delivery has met a failure, even one that cost it no attempt.
create or replace function is_retry(reason wait_reason) returns boolean
language sql immutable
return reason >= 'retry' is true;

-- An event's own time, by which it is judged however late it runs.
create or replace function starts_at(created_at timestamptz, run_at timestamptz) returns timestamptz
language sql immutable
return greatest(created_at, run_at);

-- When an event happened, for a report: when it was enqueued, or when its time came.
create or replace function event_time(created_at timestamptz, run_at timestamptz)
returns timestamptz
language sql stable
return case when run_at between created_at and now() then run_at else created_at end;
