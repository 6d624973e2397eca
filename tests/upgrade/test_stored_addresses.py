"""What an earlier release knew of addresses, numbers and deleted users still holds."""

from actors.rules.parsing.addresses import hash_if_usable
from storage.connection.migrate import migrate
from tests.support.api import as_user, serving
from tests.upgrade.release import from_release

IDN = "bo@bücher.example.org"


async def test_suppressions_and_unsubscribes_stay_until_they_are_restored(app, daemons):
    await app.call("set_user", "bo", {"email": IDN})
    await app.call("set_user", "cy", {"email": "Cy@Example.org"})
    await app.execute("insert into tocsin.suppressions values ($1, 'bounce')", hash_if_usable(IDN))
    await app.execute(
        "insert into tocsin.unsubscribes values (tocsin.address_hash('cy@example.org'), 'general')"
    )
    await daemons.start()

    async def skipped():
        mail = {"users": ["bo", "cy"], "title": "Hi", "email": True, "workspace": "acme"}
        event = await app.send("notify", mail)
        query = (
            "select user_id, reason from tocsin.skips where event_id = $1 and reason <> 'no_device'"
        )
        return dict(await app.tuples(query, event["id"]))

    assert await skipped() == {"bo": "suppressed", "cy": "unsubscribed"}
    await app.call("restore_address", IDN)
    await app.call("set_user", "cy", {"email": "cy@example.net"})
    assert await skipped() == {"cy": "unsubscribed"}


@from_release("1.1")
async def test_numbers_are_read_again_and_deletions_are_completed(app):
    await app.call("set_user", "ana", {"phone": "+52 1 55 1234 5678"})
    await app.call("set_user", "bo", {"email": IDN})
    for user in "bo", "returned":
        await app.call("delete_user", user)
    await app.call("set_user", "returned", {})
    await migrate(app.url)

    keys = "select phone_key from tocsin.user_records where id = 'ana'"
    assert await app.value(keys) == "+525512345678"
    assert hash_if_usable(IDN) in await app.column("select address_hash from tocsin.tombstones")
    async with serving(app.url) as api:
        for user, status in ("bo", 401), ("returned", 200):
            assert (await api.get("/v1/me/inbox", headers=as_user(user))).status_code == status
