"""The tables whose rows go by their age alone."""

import pytest

from storage.erasure import sweeps

HOUR, DAY = 3600, 86_400
RETENTION = 90 * DAY
# How long each table's rows stay, and a row that dates from `at`.
ROWS = {
    "presence": (0, "select 'ana', null, at"),
    "invitations": (0, "select id, 1, 0, at, at"),
    "hourly_sends": (HOUR, "select id, 1, 1, at"),
    "contact_links": (HOUR, "select id, 'telegram', null, id, at"),
    "webhook_nonces": (DAY, "select uuid_send(id), '', at"),
    "heard_replies": (RETENTION, "select id, null, at"),
    "feedback_records": (
        RETENTION,
        "(at, type, address_hash, data) select at, 'replied', id, '{}'",
    ),
}


@pytest.mark.parametrize("table", sweeps.LIFETIMES)
async def test_a_row_goes_only_once_its_time_is_up(database, table):
    lifetime, row = ROWS[table]
    ages = [lifetime + 600, lifetime + 300, lifetime + 60, lifetime - 600]
    await database.fetch(
        f"""insert into {table} {row} from (
            select gen_random_uuid() as id, now() - make_interval(secs => unnest($1::int[])) as at
        ) aged""",
        ages,
    )
    has_more = [await sweeps.prune(database, table, RETENTION, 2) for _ in range(2)]
    assert has_more == [True, False]
    assert await database.fetch_value(f"select count(*) from {table}") == 1
