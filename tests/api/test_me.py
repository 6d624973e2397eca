from tests.support.api import as_user, assert_problem, write_inbox

ANA = as_user("ana", lifetime=86_400)


async def test_the_inbox_is_paged_newest_first(api, app):
    for title in "abcde":
        await write_inbox(app, ["ana", "bob"], title, workspace="acme" if title in "ad" else None)
    await app.call("retract", "c")

    async def listed(**params):
        page = (await api.get("/v1/me/inbox", params=params, headers=ANA)).json()
        return "".join(item["title"] for item in page["items"]), page["unread"], page["items"]

    *first, items = await listed(limit=3)
    assert first == ["edb", 4]
    assert (await listed(limit=3, before=items[-1]["id"]))[:2] == ("a", 4)
    assert (await listed(workspace="acme"))[:2] == ("da", 2)
    assert (await listed(limit="", before="", workspace=""))[:2] == ("edba", 4)
    columns = list((await app.rows("select * from tocsin.inbox"))[0])
    with_text = columns.index("data") + 1
    later = [name for name in columns[with_text:] if name not in ("image", "actions")]
    assert list(items[0]) == [*columns[:with_text], "image", "actions", *later]
    for query in "limit=201", "limit=0", "limit=x", f"before={2**63}", "workspace=%00":
        assert_problem(await api.get(f"/v1/me/inbox?{query}", headers=ANA), 422, query[:5])


async def test_marking_read_by_id_channel_workspace_or_all(api, app):
    [first] = await write_inbox(app, "ana")
    await write_inbox(app, "ana", channel="7")
    await write_inbox(app, "ana", workspace="acme")
    await write_inbox(app, "ana")

    async def read(body, query=""):
        return await api.post(f"/v1/me/inbox/read{query}", json=body, headers=ANA)

    for mistake in {"id": first}, {"ids": None}, {"channel": None}, {"ids": [True]}, {"ids": 1}:
        assert_problem(await read(mistake), 422)
    assert (await read({"ids": []})).json() == {"unread": 4}
    assert (await read({"ids": [str(first)]})).json() == {"unread": 3}
    assert (await read({"channel": 7, "ids": None})).json() == {"unread": 2}
    assert (await read({}, "?workspace=acme")).json() == {"unread": 0}
    assert (await read({"ids": [first]})).json() == {"unread": 1}
    assert (await read({})).json() == {"unread": 0}


async def test_preferences_say_when_the_zone_cannot_be_used(api):
    for zone, is_usable in ("Mars/Olympus", False), ("W. Europe Standard Time", True):
        response = await api.patch("/v1/me/preferences", json={"timezone": zone}, headers=ANA)
        assert response.json().get("timezone_usable", True) is is_usable


async def test_preferences_say_when_quiet_hours_have_no_zone(api):
    for patch, is_flagged in [
        ({"quiet_hours": {"start": "22:00", "end": "07:00"}}, True),
        ({"quiet_hours": {"start": "00:00", "end": "00:00"}}, False),
        ({"quiet_hours": {"days": ["sunday"]}}, True),
        ({"timezone": "Asia/Tokyo"}, False),
    ]:
        response = await api.patch("/v1/me/preferences", json=patch, headers=ANA)
        assert response.json().get("timezone_usable") is (False if is_flagged else None)
        assert response.json()["quiet_hours"]["mode"] == "hold"


def switches(response):
    """All but the grid and its schedule, which have tests of their own."""
    grid = ("media", "labels", "digest", "paused_until", "sms", "contacts")
    return {key: value for key, value in response.json().items() if key not in grid}


async def test_preferences_are_the_values_in_effect(api):
    categories = dict.fromkeys(["messages", "mentions", "reactions", "general", "billing"], True)
    defaults = {"push": True, "email": True, "highlight_words": [], "quiet_hours": None}
    response = await api.get("/v1/me/preferences", headers=ANA)
    assert switches(response) == defaults | {"categories": categories, "timezone": None}

    patch = {
        "push": False,
        "categories": {"billing": False, "reactions": False},
        "quiet_hours": {"start": "22:00", "end": "07:00", "mode": "hold"},
        "timezone": "Europe/Paris",
    }
    general = switches(await api.patch("/v1/me/preferences", json=patch, headers=ANA))
    assert general == defaults | patch | {"categories": categories | patch["categories"]}

    override = {"push": True, "categories": {"reactions": True}}
    response = await api.patch("/v1/users/ana/preferences?workspace=acme", json=override)
    in_acme = general | override | {"categories": categories | {"billing": False}}
    assert switches(response) == in_acme
    assert switches(await api.get("/v1/me/preferences", headers=ANA)) == general


async def test_a_refused_patch_changes_nothing(api):
    before = (await api.get("/v1/me/preferences", headers=ANA)).json()
    for patch, cause in [
        ({"push": False, "timezone": 2}, '"timezone"'),
        ({"timezone": "UTC", "puhs": False}, '"puhs"'),
        ({"highlight_words": ["word"] * 201}, "more than 200"),
    ]:
        assert_problem(await api.patch("/v1/me/preferences", json=patch, headers=ANA), 422, cause)
    assert (await api.get("/v1/me/preferences", headers=ANA)).json() == before


async def test_a_user_can_mute_a_channel_but_not_join_one(api, app):
    await app.channel("mine", ["ana"])
    await app.channel("private", ["bob"])
    patch = {"is_muted": True}
    assert (await api.patch("/v1/me/channels/mine", json=patch, headers=ANA)).status_code == 204
    assert_problem(await api.patch("/v1/me/channels/private", json=patch, headers=ANA), 404)
    members = await app.tuples("select channel, user_id, is_muted from tocsin.members order by 1")
    assert members == [("mine", "ana", True), ("private", "bob", False)]


async def test_devices_are_registered_up_to_a_limit_and_removed(api, app):
    async def register(number):
        device = {"platform": "android", "token": f"t{number}", "installation_id": number}
        return await api.put("/v1/me/devices", json=device, headers=ANA)

    ids = [(await register(number)).json()["id"] for number in range(100)]
    assert_problem(await register(100), 422, "at most 100")
    await api.request("DELETE", "/v1/me/devices", json={"address": 0}, headers=ANA)
    await api.delete("/v1/me/devices?address=t1", headers=ANA)
    await api.request("DELETE", "/v1/me/devices", json={"token": "t2"}, headers=ANA)
    assert await app.column("select id from tocsin.device_status order by id") == ids[3:]
    assert_problem(await api.delete("/v1/me/devices", headers=ANA), 422, "address")


async def test_a_change_to_a_list_amends_what_is_in_effect(api):
    async def patched(workspace=None, **patch):
        query = {"workspace": workspace} if workspace else {}
        reply = await api.patch("/v1/me/preferences", params=query, json=patch, headers=ANA)
        return reply.json()[next(iter(patch))]

    hours = {"start": "22:00", "end": "07:00", "mode": "suppress"}
    await patched(quiet_hours=hours | {"days": ["sunday"]}, highlight_words=["Deploy", "outage"])

    change = {"days": {"add": ["Monday"], "remove": ["friday"]}}
    assert await patched("acme", quiet_hours=change) == hours | {"days": ["sunday", "monday"]}
    change = {"add": [" deploy "], "remove": ["OUTAGE"]}
    assert await patched("acme", highlight_words=change) == ["deploy"]
    assert await patched(highlight_words={}) == ["Deploy", "outage"]
    never = {"start": "00:00", "end": "00:00", "days": {"remove": ["sunday"]}}
    assert await patched(quiet_hours=never) is None
    for change, cause in [({"ad": []}, '"ad"'), ({"add": ["word"] * 200}, "more than 200")]:
        reply = await api.patch("/v1/me/preferences", json={"highlight_words": change}, headers=ANA)
        assert_problem(reply, 422, cause)
