"""A step that goes through a table in batches must not read all of it for each batch."""

from storage.connection.migrate import migrate
from storage.connection.versions import Manner
from tests.upgrade.release import from_release, with_steps_before

LARGEST_BATCH = 2000
NOTE_PLAN = """do $do$
declare
    plan jsonb;
begin
    execute $step$ explain (format json) {script} $step$ into plan;
    insert into public.plans values ('{name}', plan);
end $do$"""
ESTIMATES = """select step, max(estimate::numeric) from public.plans, jsonb_path_query(
    plan, 'strict $.** ? (@."Node Type" == "CTE Scan")."Plan Rows"'
) estimate group by step"""


@from_release("1.1")
async def test_the_planner_knows_that_each_batch_is_small(app):
    """If it expects millions of rows, it joins them to a scan of the whole table."""
    await app.execute("create table public.plans (step text, plan jsonb)")

    def note_plan(step):
        if step.manner is Manner.UNTIL_NO_ROWS:
            return NOTE_PLAN.format(name=step.name, script=step.script)
        return None

    await migrate(app.url, with_steps_before(note_plan))

    estimates = dict(await app.tuples(ESTIMATES))
    assert "place_events" in estimates
    assert {step: rows for step, rows in estimates.items() if rows > LARGEST_BATCH} == {}
