"""A push's image, actions and options on each platform, and what gives way when they are long."""

import json

import pytest
from attrs import evolve

from actors.rules.displays import Action, Display
from actors.rules.text.parts import URL
from storage.records import Brand, Verdict
from tests.support.dispatchers import (
    push_dispatcher,
    send_all,
    to_android,
    to_browser,
    to_expo,
    to_ios,
)

APP = "https://app.example.org"
RICH = Display(
    image="/parcels/7.png",
    actions=(Action("Track", "/track/7"), Action("Call", "tel:+15550100")),
    apns_category="PARCEL",
    apns_sound="chime.caf",
    apns_thread_id="order-7",
    apns_interruption_level="time-sensitive",
    android_channel_id="orders",
    android_sound="chime",
)
ACTIONS = [{"label": "Track", "url": "/track/7"}, {"label": "Call", "url": "tel:+15550100"}]


def with_extras(push, display):
    return evolve(push, content=evolve(push.content, extras=display.as_json()))


async def shown(sandbox, display, *, app_url=APP, fcm=None, **changes):
    """What a browser, an Android phone and an iPhone get."""
    changes |= {"brand": Brand(app_url=app_url), "notification_id": 41}
    pushes = [
        to_browser(sandbox.web_push.subscribe(), **changes),
        to_android(sandbox.fcm.register(), **changes),
        to_ios(sandbox.apns.register(), **changes),
    ]
    async with (dispatcher := push_dispatcher(sandbox, app_url=app_url, fcm=fcm or {})).connect():
        outcomes = await send_all(dispatcher, [with_extras(push, display) for push in pushes])
    assert [each.verdict for each in outcomes] == [Verdict.SENT] * 3, outcomes
    web = sandbox.web_push.accepted[-1]
    assert len(web.plaintext) <= 2600
    return web.json, sandbox.fcm.accepted[-1].message, sandbox.apns.accepted[-1].json


async def test_each_platform_gets_what_it_can_show(sandbox):
    web, android, ios = await shown(sandbox, RICH, badge=3, data={"actions": "mine", "n": 1})
    image = f"{APP}/parcels/7.png"

    assert (web["app_badge"], web["notification"]["image"]) == (3, image)
    assert web["notification"]["actions"] == [
        {"action": "0", "title": "Track", "navigate": f"{APP}/track/7"},
        {"action": "1", "title": "Call", "navigate": f"{APP}/"},
    ]
    options = {"tag": "tocsin-41", "channel_id": "orders", "sound": "chime", "image": image}
    assert android["android"]["notification"] == options
    assert (json.loads(android["data"]["actions"]), android["data"]["n"]) == (ACTIONS, "1")
    assert (ios["image"], ios["actions"], ios["n"]) == (image, ACTIONS, 1)
    assert ios["aps"] == {
        "alert": {"title": "Ada", "body": "Lunch?"},
        "sound": "chime.caf",
        "badge": 3,
        "category": "PARCEL",
        "thread-id": "order-7",
        "interruption-level": "time-sensitive",
        "mutable-content": 1,
    }


async def test_a_plain_push_leaves_those_names_to_the_producers_data(sandbox):
    data = {"image": "mine", "actions": "mine", "title": "mine"}
    web, android, ios = await shown(sandbox, Display(), data=data)
    assert web["notification"].keys() == {"title", "body", "tag", "data", "navigate"}
    assert ios["aps"].keys() == {"alert", "sound"}
    for given in web["notification"]["data"], android["data"], ios:
        assert data.items() <= given.items()


async def test_without_an_app_url_only_a_browser_can_use_an_images_path(sandbox):
    web, android, ios = await shown(sandbox, RICH, app_url=None)
    assert web["notification"]["image"] == "/parcels/7.png"
    assert web["notification"]["actions"][0]["navigate"] == "/track/7"
    assert "image" not in android["android"]["notification"]
    assert not {"image", "mutable-content"} & {*ios, *ios["aps"]}


async def test_data_only_leaves_the_showing_to_the_app(sandbox):
    changes = {"fcm": {"data_only": True}, "data": {"title": "mine"}, "badge": 0}
    _, android, _ = await shown(sandbox, RICH, body='"語' * 2000, **changes)
    assert "notification" not in {*android, *android["android"]}
    data = android["data"]
    assert (data["title"], data["body"][:2], data["body"][-1]) == ("Ada", '"語', "…")
    assert (data["tag"], data["channel_id"], data["badge"]) == ("tocsin-41", "orders", "0")
    assert (data["image"], json.loads(data["actions"])) == (f"{APP}/parcels/7.png", ACTIONS)


async def test_expo_gets_them_under_its_own_names(sandbox):
    push = to_expo(sandbox.expo.register(), body="語" * 4096, brand=Brand(app_url=APP), badge=3)
    async with (dispatcher := push_dispatcher(sandbox)).connect():
        await send_all(dispatcher, [with_extras(push, RICH)])
    [sent] = sandbox.expo.accepted
    expected = {
        "richContent": {"image": f"{APP}/parcels/7.png"},
        "mutableContent": True,
        "categoryId": "PARCEL",
        "sound": "chime.caf",
        "interruptionLevel": "time-sensitive",
        "channelId": "orders",
        "badge": 3,
    }
    assert {key: sent.json[key] for key in expected} == expected
    assert sent.json["data"]["actions"] == ACTIONS


async def test_a_critical_alert_has_a_critical_sound(sandbox):
    *_, ios = await shown(sandbox, Display(apns_interruption_level="critical"))
    assert ios["aps"]["sound"] == {"critical": 1, "name": "default", "volume": 1}


LONG = "/" + "x" * (URL.limit - 1)


@pytest.mark.parametrize(
    ("changes", "kept"),
    [
        ({}, {"image", "actions"}),
        ({"image": LONG}, {"actions"}),
        ({"actions": (Action("Track", LONG),)}, {"image"}),
        ({"image": LONG, "actions": (Action("語" * 2000, "/"),)}, set()),
    ],
)
async def test_long_text_is_cut_and_a_url_that_cannot_fit_is_left_out(sandbox, changes, kept):
    web, android, ios = await shown(sandbox, evolve(RICH, **changes), body="語" * 4096)
    on_android = android["android"]["notification"] | android["data"]
    for given in web["notification"], on_android, ios:
        assert given.keys() & {"image", "actions"} == kept
    assert (on_android["channel_id"], ios["aps"]["category"]) == ("orders", "PARCEL")
    assert len(ios["aps"]["alert"]["body"]) > 100
