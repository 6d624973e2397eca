"""A new medium is one package and one line: everything else is built from the list of media."""

import json

import asyncpg
import httpx
import pytest

from tests.support.api import API_KEY, TOKEN_SECRET, as_user
from tests.support.daemon import tocsin

WITH_PIGEON = ("-m", "tests.media.pigeon")
CATALOG = """
[kinds.harvest]
category = "farm"
dedup_key = "harvest:{{ year }}"
sample = { year = 1848, farmers = ["ana"], market = "guildhall" }

[[kinds.harvest.pigeon]]
users = "farmers"
note = { en = "The {{ year }} harvest is in", fr = "La récolte {{ year }} est rentrée" }

[[kinds.harvest.pigeon]]
perch = "market"
note = "Grain for sale"
"""
HARVEST = {"year": 1848, "farmers": ["ana", "ben", "cy"], "market": "guildhall"}


@pytest.fixture
def loft(tmp_path):
    (tmp_path / "loft").touch()
    return tmp_path / "loft"


def notes(loft):
    return sorted(json.loads(line) for line in loft.read_text().splitlines())


async def start(app, daemons, loft):
    http = {"listen": "127.0.0.1:0", "api_key": API_KEY, "user_token_secret": TOKEN_SECRET}
    settings = {"pigeon": {"loft": loft}, "http": http}
    daemon = await daemons.start(settings, catalog=CATALOG, program=WITH_PIGEON)
    await app.call("set_contact", "ana", "pigeon", " north barn")
    await app.call("set_contact", "ben", "pigeon", "south-barn")
    await app.call("set_user", "ben", {"locale": "fr"})
    await app.call("set_user", "cy", {})
    return daemon


async def command(daemon, name, *args):
    return (await tocsin(name, "--config", daemon.config, *args, program=WITH_PIGEON)).stdout


async def test_it_is_configured_gated_sent_once_and_reported(app, daemons, loft):
    daemon = await start(app, daemons, loft)

    rehearsed = await command(daemon, "send", "harvest", json.dumps(HARVEST), "--dry-run")
    first = await app.send("harvest", HARVEST)
    again = await app.send("harvest", HARVEST)
    await app.send("notify", {"user": "ana", "title": "Rain", "pigeon": True})
    await app.delivered()

    assert notes(loft) == [
        ["guildhall", "Grain for sale"],
        ["north-barn", "Rain"],
        ["north-barn", "The 1848 harvest is in"],
        ["south-barn", "La récolte 1848 est rentrée"],
    ]
    assert "3 pigeon, 1 skipped" in rehearsed
    assert await app.tuples("select distinct medium, status from tocsin.delivery_status") == [
        ("pigeon", "sent")
    ]
    assert ("ben", "duplicate") in await app.tuples(
        "select user_id, reason from tocsin.skips where event_id = $1", again["id"]
    )
    assert first["email"] == {"requested": 0, "queued": 0, "failed": 0}

    report = json.loads(await command(daemon, "explain", first["id"], "--json"))
    assert {each["user_id"]: each["reason"] for each in report["recipients"]} == {
        None: None,
        "ana": None,
        "ben": None,
        "cy": "invalid_address",
    }
    assert "carrier pigeon to north-barn: sent" in await command(daemon, "explain", first["id"])
    assert "the birds are fed" in await command(daemon, "doctor")
    status = await daemon.status()
    assert {"pigeon.claimer", "pigeon.sender", "pigeon.recorder"} < {
        actor["name"] for actor in status["actors"]
    }
    assert status["backlog"]["pigeon"]["due"] == 0
    assert status["providers"]["loft"]["state"] == "ok"


async def test_its_failures_are_retried_by_name_and_checked_again(app, daemons, loft):
    daemon = await start(app, daemons, loft)
    loft.unlink()
    await app.send("harvest", HARVEST)
    await app.delivered()

    loft.touch()
    await app.call("set_contact", "ana", "pigeon", "new-barn")
    await app.call("set_preferences", "ben", {"pigeon": False})
    assert "Queued 3 deliveries" in await command(daemon, "retry", "--medium", "pigeon")
    await app.delivered()

    assert [address for address, _ in notes(loft)] == ["guildhall", "new-barn"]


async def test_its_switch_is_in_the_grid_in_explain_and_in_the_preview(app, daemons, loft):
    daemon = await start(app, daemons, loft)
    async with httpx.AsyncClient(base_url=f"{daemon.url}/v1/me", trust_env=False) as http:
        off = {"media": {"farm": {"pigeon": False}}}
        ana = (await http.patch("/preferences", json=off, headers=as_user("ana"))).json()
        cy = (await http.get("/preferences", headers=as_user("cy"))).json()
    event = await app.send("harvest", HARVEST)
    await app.delivered()

    assert (ana["pigeon"], ana["media"]["farm"]["pigeon"]) == (True, False)
    assert ana["contacts"]["pigeon"]["label"] == "Pigeon"
    assert "pigeon" in ana["labels"]["farm"]["media"]
    assert "pigeon" not in ana["labels"]["mentions"]["media"]  # It has no envelope there.
    assert "pigeon" not in json.dumps(cy)
    assert [address for address, _ in notes(loft)] == ["guildhall", "south-barn"]
    assert await app.column("select reason from tocsin.skips where user_id = 'ana'") == [
        "pigeon_off"
    ]
    explained = await command(daemon, "explain", event["id"], "--user", "north-barn")
    assert "they have turned pigeon off" in explained
    assert "pigeon goes to north-barn" in await command(daemon, "explain", "--user", "ana")
    assert "The 1848 harvest is in" in await command(daemon, "preview", "harvest")


async def test_migrating_is_enough_to_know_its_name_from_a_typo(app, daemons):
    with pytest.raises(asyncpg.InvalidParameterValueError, match='unknown key "pigeon"'):
        await app.call("set_preferences", "ana", {"pigeon": False})

    await tocsin("migrate", "--config", daemons.configure(), program=WITH_PIGEON)
    await app.call("set_preferences", "ana", {"pigeon": False})
    await app.call("set_workspace", "farm", {"defaults": {"media": {"farm": {"pigeon": False}}}})
    await app.call("set_contact", "ana", "pigeon", "barn")
    await app.call("set_contact", "ana", "pigeon", "silo", "farm")

    assert await app.value("select switches from tocsin.preferences") == {"pigeon": False}
    for message, *call in [
        ("the keys are .*pigeon", "set_preferences", "ana", {"pigoen": False}),
        ("the keys are .*pigeon", "set_preferences", "ana", {"media": {"a": {"pigoen": True}}}),
        ('"pigoen" is not a medium .* those are pigeon, ', "set_contact", "ana", "pigoen", "barn"),
        ('"email" is not a medium that takes contacts', "set_contact", "ana", "email", "a@b.org"),
        ("must be a loft's name", "set_contact", "ana", "pigeon", "42"),
        ("must be a loft's name", "set_contact", "ana", "pigeon", " "),
    ]:
        with pytest.raises(asyncpg.InvalidParameterValueError, match=message):
            await app.call(*call)
    contacts = "select address, workspace, active from tocsin.contacts order by 1"
    assert await app.tuples(contacts) == [("barn", None, True), ("silo", "farm", True)]
    await app.call("delete_workspace", "farm")
    assert await app.tuples(contacts) == [("barn", None, True)]
    await app.call("delete_user", "ana")
    assert "barn" not in await app.dump()


async def test_it_is_fenced_outside_production_since_it_names_no_destination(app, daemons, loft):
    daemons.settings |= {"environment": "staging", "outbound": {"only": ["*"]}}
    await start(app, daemons, loft)
    await app.send("harvest", HARVEST)
    await app.delivered()

    assert notes(loft) == []
    assert await app.column("select error from tocsin.delivery_status") == ["not_allowed_here"] * 3
