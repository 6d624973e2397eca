"""`tocsin doctor`, against real databases and the stand-in providers."""

import re
import time
from types import SimpleNamespace

import pytest

from commands.doctor import database_checks
from storage.reports import diagnostics
from tests.support.catalog import parse_catalog
from tests.support.daemon import tocsin
from tests.support.database import administer, connect

GROUPS = """
[groups]
good = "select user_id from roles where club::text = $1;"
typo = "select user_id from rolls"
numeric = "select user_id from roles where club = $1"
"""
BRACES = """
[groups]
team = "select 'a' where 'b' = '{{ team }}'"
grid = "select unnest('{{a,b},{c,d}}'::text[])"
[kinds.built]
category = "project:{{ p }}"
[[kinds.built.in_app]]
user = "user_id"
title = "Built"
"""


async def doctor(daemons, settings=None, catalog=None):
    config = daemons.configure(settings, catalog=catalog)
    done = await tocsin("doctor", "--config", config, check=False)
    assert "Traceback" not in done.stderr, done.stderr
    lines = done.stdout.splitlines()
    for number, line in enumerate(lines):
        assert not line.startswith(("warn", "FAIL")) or "fix: " in lines[number + 1]
    failures = [" ".join(line.split()[1:]) for line in lines if line.startswith("FAIL")]
    return done.returncode, failures, done.stdout + done.stderr


async def test_it_passes_with_warnings_and_neither_migrates_nor_sends(
    sandbox, daemons, empty_database_url
):
    settings = {"database_url": empty_database_url, "email": {"smtp": {"url": sandbox.smtp.url}}}
    code, _, said = await doctor(daemons, settings | {"push": {"apns": None}})

    assert code == 0
    for words in "it is not installed", "Google issued an access token", "accepts mail from":
        assert words in said
    assert {len(each.accepted) for each in sandbox.stand_ins} == {0}
    async with connect(empty_database_url) as app:
        assert await app.value("select to_regnamespace('tocsin')") is None


async def test_it_names_each_bad_group_and_credential_and_a_newer_schema(app, sandbox, daemons):
    await app.execute("create table roles (user_id integer, club integer)")
    await app.execute("insert into tocsin.migrations values (999)")
    sandbox.fcm.revoke_key()
    settings = {"email": {"resend": {"api_key": "re_wrong_secret"}}}

    code, failures, said = await doctor(daemons, settings, GROUPS)

    assert code == 1
    schema, typo, numeric, fcm, resend = failures
    assert "version 999" in schema
    assert '"rolls" does not exist' in typo
    assert "write $1::text::int4" in numeric
    assert (fcm.split()[0], resend.split()[0]) == ("fcm", "resend")
    assert "re_wrong_secret" not in said


async def test_it_finds_a_role_without_rights(app, daemons, database_url):
    await app.execute("create role onlooker login; create table roles (user_id text, club text)")
    await app.execute("grant execute on function tocsin.retract to public")
    url = f"{database_url}&options=-crole%3Donlooker"

    code, (privileges, group, *_), said = await doctor(daemons, {"database_url": url}, GROUPS)

    assert code == 1
    assert "onlooker may not use the schema" in privileges
    assert "permission denied" in group
    assert "PUBLIC has rights on retract" in said


async def test_it_finds_a_database_that_is_missing_or_not_utf8(cluster, daemons):
    settings = {"database_url": cluster.url_for("latin")}
    code, [failure], _ = await doctor(daemons, settings)
    assert (code, "does not exist" in failure) == (1, True)

    await administer(cluster, "create database latin template template0 encoding latin1 locale 'C'")
    code, [failure], _ = await doctor(daemons, settings)
    assert (code, "LATIN1" in failure) == (1, True)


async def test_a_bad_catalog_or_key_is_a_configuration_error(daemons):
    assert (await doctor(daemons, catalog="[kindz]"))[0] == 2
    code, _, said = await doctor(daemons, {"push": {"web": {"private_key": "nonsense"}}})
    assert (code, "push.web.private_key" in said) == (2, True)


async def test_it_warns_of_clock_skew_and_old_transactions(app, database, monkeypatch):
    async def warnings():
        findings = await database_checks.check_database(database, parse_catalog("", "en"), 20)
        return [each.message for each in findings if each.fix]

    assert await warnings() == []
    monkeypatch.setattr(diagnostics, "time", SimpleNamespace(time=lambda: time.time() - 600))
    monkeypatch.setattr(database_checks, "OLD_TRANSACTION", 0)
    async with app.transaction() as other:
        await other.call("set_user", "bo", {})
        clock, transaction = await warnings()
    assert "10 min ahead" in clock
    assert "transaction open" in transaction


@pytest.mark.parametrize(
    ("catalog", "words"), [("# Nothing yet.", ["declares nothing"]), (BRACES, ["project:", "team"])]
)
async def test_a_doubtful_catalog_is_warned_of_here_and_at_start(daemons, catalog, words):
    code, _, said = await doctor(daemons, catalog=catalog)
    warned = [line for line in said.splitlines() if line.split()[:2] == ["warn", "catalog"]]
    daemon = await daemons.start(catalog=catalog)
    logged = [each["problem"] for each in daemon.logged("doubtful catalog")]

    assert code == 0
    for lines in warned, logged:
        assert all(word in line for word, line in zip(words, lines, strict=True))


async def test_the_output_of_keys_serves_as_the_key_file(daemons, tmp_path):
    printed = (await tocsin("keys")).stdout
    (tmp_path / "vapid").write_text(printed)
    web = {"private_key": None, "private_key_file": tmp_path / "vapid"}
    web["public_key"] = printed.split("VAPID_PUBLIC_KEY=")[1].strip()
    assert (await doctor(daemons, {"push": {"web": web}}))[0] == 0


async def test_it_warns_if_the_database_allows_fewer_connections_than_a_daemon_opens(app, database):
    async def fixes(connections):
        catalog = parse_catalog("", "en")
        findings = await database_checks.check_database(database, catalog, connections)
        return [each.fix for each in findings if "connections" in each.message]

    name = await app.value("select current_database()")
    await app.execute(f"alter database {name} connection limit 8")
    assert await fixes(8) == []
    assert "lower database_connections" in (await fixes(9))[0]


async def test_it_renders_each_sample_in_every_locale_and_as_a_batch(daemons):
    kind = """
    [kinds.NAME]
    sample = { user = "ana", at = 2030-01-31T08:00:00Z }
    [[kinds.NAME.in_app]]
    user = "user"
    batch = { window = 60 }
    title = { en = "{{ at | date }}", fr = "FRENCH" }
    """
    french = {"good": "-", "typo": "{{ att }}", "many": "{{ others if batch.count > 1 else '' }}"}
    catalog = "".join(
        kind.replace("NAME", name).replace("FRENCH", text) for name, text in french.items()
    )
    catalog += """
    [kinds.astray]
    sample = { user = "ana" }
    [[kinds.astray.email]]
    user = "user"
    reply_to = "{{ recipient.name }}"
    subject = "Only an email's own medium can tell that this fails"
    text = "-"
    """
    code, [*failures, astray], said = await doctor(daemons, catalog=catalog)

    assert (code, "reply_to does not give an address" in astray) == (1, True)
    assert [re.findall(r"sample of (\w+) .* needs '(\w+)'", each) for each in failures] == [
        [("typo", "att")],
        [("many", "others")],
    ]
    assert "1 sample rendered" in said
