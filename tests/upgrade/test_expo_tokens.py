from storage.connection.migrate import migrate
from tests.upgrade.release import from_release

DEVICES = "select user_id, platform, active from tocsin.device_status order by id"


@from_release("1.0")
async def test_expo_tokens_that_were_taken_for_native_ones_work(app, sandbox, daemons, release):
    for user, platform, token in [
        ("ana", "android", sandbox.expo.register()),
        ("bo", "ios", sandbox.expo.register()),
        ("cy", "android", sandbox.fcm.register()),
    ]:
        await app.call("register_device", user, {"platform": platform, "token": token})
    old = await release.start(daemons, {})
    await app.send("notify", {"users": ["ana", "bo"], "title": "Before"})
    await app.delivered()
    await old.stop()
    assert ("bo", "ios", False) in await app.tuples(DEVICES)

    await migrate(app.url)
    # As if they had been waiting for a retry. Apple would call the token dead once more.
    await app.execute("update tocsin.deliveries set status = 'pending', finished_at = null")
    await daemons.start()
    await app.delivered()
    await app.send("notify", {"users": ["ana", "bo", "cy"], "title": "After"})
    await app.delivered()

    assert await app.tuples(DEVICES) == [
        ("ana", "expo", True),
        ("bo", "expo", True),
        ("cy", "android", True),
    ]
    assert [each.json["title"] for each in sandbox.expo.accepted] == ["After"] * 2
