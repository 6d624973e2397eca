"""A summary that release 1.0 sent is still explained under each event that it stood for."""

from storage.connection.migrate import migrate
from tests.support.traffic import quiet_now, subscribe
from tests.upgrade.release import from_release


@from_release("1.0")
async def test_a_sent_summary_keeps_its_events(app, sandbox, daemons, release):
    await app.call("set_user", "ana", {"timezone": "UTC"})
    await app.call("set_preferences", "ana", quiet_now("hold"))
    await subscribe(app, sandbox, "ana")
    old = await release.start(daemons, {})
    events = [await app.send("notify", {"user": "ana", "title": title}) for title in "AB"]
    await app.call("set_preferences", "ana", {"quiet_hours": None})
    await app.until("select count(*) from tocsin.delivery_status where status = 'sent'", equals=1)
    await old.stop()

    await migrate(app.url)

    daemon = await daemons.start()
    for event in events:
        said = await daemon.command("explain", event["id"])
        assert "of 2 items" in said.stdout
