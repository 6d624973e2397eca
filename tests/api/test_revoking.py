"""`revoke_tokens`, and `delete_user`, which does the same."""

import time

import pytest

from actors.api.routes.operations import Caller
from tests.api.test_access import routes_of
from tests.operator.test_doctor import doctor
from tests.support.api import Client, as_user, assert_problem, write_inbox
from tests.support.batches import HTTP


async def test_only_tokens_from_that_second_on_are_accepted(api, app):
    async def inbox(user="ana", **claims):
        return await api.get("/v1/me/inbox", headers=as_user(user, **claims))

    before = int(time.time())
    assert (await inbox()).status_code == 200
    assert (await api.delete("/v1/users/ana/tokens")).status_code == 204

    old = as_user("ana", iat=before - 1)
    for method, path in routes_of(Caller.USER):
        assert_problem(await api.request(method, path, headers=old), 401, "revoked")
    assert_problem(await inbox(), 401, 'add the claim "iat"')
    assert_problem(await inbox(iat="now"), 401, 'add the claim "iat"')
    assert_problem(await inbox(iat=before * 1000), 401, "in seconds")
    assert_problem(await inbox(iat=float("nan")), 401, "revoked")
    assert (await inbox("bo")).status_code == 200
    assert (await api.get("/v1/users/ana/inbox")).status_code == 200
    assert_problem(await api.delete("/v1/users/ana/tokens?workspace=acme"), 422, "no workspace")

    await app.execute(
        "update tocsin.token_revocations set revoked_at = to_timestamp($1)", before + 0.9
    )
    assert (await inbox(iat=before)).status_code == 200
    assert (await inbox(iat=before - 0.1)).status_code == 401


async def test_what_is_rolled_back_revokes_nothing(api, app):
    await app.execute("begin; select tocsin.revoke_tokens('ana'); rollback")
    assert (await api.get("/v1/me/inbox", headers=as_user("ana"))).status_code == 200


@pytest.mark.parametrize("function", ["revoke_tokens", "delete_user"])
async def test_streams_end_on_every_daemon_before_they_show_more(app, daemons, function):
    one, other = [await daemons.start(HTTP) for _ in range(2)]
    old = {"iat": int(time.time()) - 5}
    async with (
        Client(one.url) as here,
        Client(other.url) as there,
        here.follow("ana", claims=old) as first,
        there.follow("ana") as second,
        there.follow("bo") as bystander,
    ):
        async with app.transaction() as application:
            await application.call(function, "ana")
            await application.call("set_user", "ana", {"name": "Another Ana"})
        await app.send("notify", {"user": "ana", "title": "For the new owner"})
        assert (await first.next(), await second.next()) == (None, None)
        assert (await here.get("/v1/me/inbox", headers=as_user("ana", **old))).status_code == 401

        async with here.follow("ana", claims={"iat": int(time.time())}) as fresh:
            await app.call("revoke_tokens", "somebody else")
            await write_inbox(app, ["ana", "bo"])
            await fresh.expect("notification")
            await bystander.expect("notification")


async def test_news_that_commits_with_the_revocation_is_not_shown(api, app):
    async with api.follow("ana") as stream:
        async with app.transaction() as application:
            await application.call("revoke_tokens", "ana")
            await write_inbox(application, "ana")
        assert await stream.next() is None


async def test_two_revocations_do_not_wait_for_each_other_or_pile_up(app):
    await app.call("revoke_tokens", "ana")
    async with app.transaction() as one, app.transaction() as other:
        await other.execute("set lock_timeout = 100")
        await one.call("revoke_tokens", "ana")
        await other.call("revoke_tokens", "ana")
    await app.call("revoke_tokens", "ana")
    assert await app.value("select count(*) from tocsin.token_revocations") == 1


async def test_doctor_counts_what_deletions_and_unsubscribes_affect(app, daemons):
    await app.call("delete_user", "ana")
    await write_inbox(app, "bo", workspace="acme")
    await app.execute("insert into tocsin.unsubscribes values (gen_random_uuid(), 'news')")
    said = (await doctor(daemons))[2]
    assert 'needs the claim "iat" (1 so far)' in said
    assert "cover every workspace: 1" in said
