"""A listening connection that dies without a sound."""

from tests.support.proxy import open_proxy


async def test_a_silent_listener_is_replaced_and_catches_up(app, daemons):
    await app.call("set_user", "ana", {})
    async with open_proxy(app.url) as proxy:
        # With no polling, only a wake-up can start any work.
        await daemons.start({"database_url": proxy.url, "poll_interval": 3600})
        await app.send("notify", {"user": "ana", "title": "Before"})

        await proxy.silence_listeners()
        await app.send("notify", {"user": "ana", "title": "Meanwhile"})
        await proxy.wait_for_listener()
        await app.send("notify", {"user": "ana", "title": "After"})

    titles = await app.column("select title from tocsin.inbox order by id")
    assert titles == ["Before", "Meanwhile", "After"]
