"""Computed groups that read a table of several tenants."""

from tests.operator.test_doctor import doctor

CATALOG = """
[groups]
staff = "select name from public.people where tenant = $2"
role = "select name from public.people where role = $1 and tenant = $2"
viewed = "select name from public.all_people where tenant = $2"
"""
TABLES = """
create table people (name text, tenant text, role text);
insert into people values ('ana', 'acme', 'admin'), ('bo', 'acme', 'clerk'), ('cy', '7', 'admin');
create view all_people as table people;
select tocsin.set_user(name, '{}', tenant) from people;
"""


async def notify(app, group, workspace):
    summary = await app.send("notify", {"group": group, "title": "Hi", "workspace": workspace})
    reached = "select user_id from tocsin.inbox where event_id = $1 order by 1"
    return summary["error"] or await app.column(reached, summary["id"])


async def test_the_second_parameter_is_the_events_workspace(app, daemons):
    await app.execute(TABLES)
    await daemons.start(catalog=CATALOG)

    assert await notify(app, "staff", "acme") == ["ana", "bo"]
    assert await notify(app, "staff", 7) == ["cy"]
    assert await notify(app, "staff", None) == []
    assert await notify(app, "role:admin", "acme") == ["ana"]
    assert "takes no argument" in await notify(app, "staff:acme", "acme")
    assert (await doctor(daemons, catalog=CATALOG))[1] == []


async def test_row_level_security_fails_the_event_and_doctor_finds_it(app, daemons, database_url):
    await app.execute(TABLES)
    await app.execute(
        """alter table people enable row level security;
        create policy own on people using (tenant = current_setting('app.tenant', true));
        create role under_policies in role pg_read_all_data, pg_write_all_data;
        grant all on all routines in schema tocsin to under_policies"""
    )
    settings = {"database_url": f"{database_url}&options=-crole%3Dunder_policies"}
    await daemons.start(settings, catalog=CATALOG)

    assert 'row-level security policy for table "people"' in await notify(app, "staff", "acme")
    assert await notify(app, "viewed", "acme") == ["ana", "bo"]
    _, failures, said = await doctor(daemons, settings, CATALOG)
    assert [each.split()[3] for each in failures if "row-level" in each] == ["staff", "role"]
    assert "BYPASSRLS" in said
