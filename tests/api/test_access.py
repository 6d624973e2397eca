import re
import time
from types import SimpleNamespace

import jwt
import pytest

from actors.api import tokens
from actors.api.routes.operations import OPERATIONS, Caller
from tests.support.api import (
    API_KEY,
    AS_SERVER,
    ORIGIN,
    TOKEN_SECRET,
    as_user,
    assert_problem,
    serving,
    token,
    write_inbox,
)


def routes_of(caller):
    found = [(o.method, re.sub("{.*?}", "1", o.path)) for o in OPERATIONS if o.caller is caller]
    assert found
    return found


def signed(claims, key=TOKEN_SECRET, algorithm="HS256"):
    return {"Authorization": f"Bearer {jwt.encode(claims, key, algorithm)}"}


async def test_each_guarded_route_takes_only_its_own_credential(api):
    del api.headers["Authorization"]
    wrong = [{}, {"Authorization": f"Bearer {API_KEY}x"}, {"Authorization": b"Bearer \xff"}]
    for caller, other in (Caller.SERVER, as_user("1")), (Caller.USER, AS_SERVER):
        for method, path in routes_of(caller):
            for headers in *wrong, other:
                response = await api.request(method, path, headers=headers)
                assert_problem(response, 401)
                assert response.headers["www-authenticate"] == "Bearer"


def test_only_the_listed_routes_are_open_to_anyone():
    assert {o.path for o in OPERATIONS if o.caller is Caller.ANYONE} == {
        "/healthz",
        "/readyz",
        "/v1/vapid-key",
        "/client/{file}",
        "/v1/receipts/{receipt}",
        "/unsubscribe/{token}",
        *(f"/v1/hooks/{name}" for name in ("resend", "ses", "postmark", "sendgrid", "mailgun")),
        *(f"/v1/hooks/{name}" for name in ("twilio", "whatsapp", "telegram")),
        *(
            f"/v1/hooks/{name}/{{workspace_id}}"
            for name in ("resend", "ses", "postmark", "sendgrid", "mailgun", "twilio", "whatsapp")
        ),
    }


async def test_routes_whose_secret_is_absent_refuse_everyone(database_url):
    settings = {"api_key": None, "user_token_secret": None, "operator_key": API_KEY}
    async with serving(database_url, settings=settings, receivers={}) as api:
        assert_problem(await api.get("/v1/users/ana/inbox"), 401, "http.api_key")
        response = await api.get("/v1/me/inbox", headers=as_user("ana"))
        assert_problem(response, 401, "http.user_token_secret")
        assert_problem(await api.post("/v1/hooks/resend"), 401, "webhook_secret")


@pytest.mark.filterwarnings("ignore::jwt.warnings.InsecureKeyLengthWarning")
async def test_bad_tokens_are_refused_with_the_cause(api):
    soon = time.time() + 600
    for headers, cause in [
        (signed({"sub": "ana"}), '"exp"'),
        (signed({"exp": soon}), '"sub"'),
        (signed({"sub": "ana", "exp": 1}), "expired"),
        (signed({"sub": "ana", "exp": time.time() - 1}), "expired"),
        (signed({"sub": "ana", "exp": soon * 1000}), "seconds"),
        (signed({"sub": "ana", "exp": str(int(soon))}), "seconds"),
        (signed({"sub": "ana", "exp": float("inf")}), "refused"),
        (signed({"sub": "ana", "exp": []}), "refused"),
        *((signed({"sub": sub, "exp": soon}), '"sub"') for sub in ("", True, ["a"], "a\0")),
        (signed({"sub": "ana", "exp": soon}, API_KEY), "Signature"),
        (signed({"sub": "ana", "exp": soon}, algorithm="HS512"), "alg"),
        (signed({"sub": "ana", "exp": soon}, None, "none"), "alg"),
    ]:
        assert_problem(await api.get("/v1/me/inbox", headers=headers), 401, cause)


async def test_tokens_as_libraries_make_them_are_accepted(api, app):
    await write_inbox(app, "42")
    now = int(time.time())
    for headers in [
        signed({"sub": 42, "exp": now + 600, "iat": now + 5, "aud": "tocsin"}),
        signed({"sub": 42, "exp": now + 600, "nbf": now + 30}),
        {"Authorization": f"bearer  {token('42')}"},
    ]:
        assert (await api.get("/v1/me/inbox", headers=headers)).json()["unread"] == 1


async def test_a_token_reaches_only_its_own_user(api, app):
    ids = await write_inbox(app, "bob")
    await app.call("register_device", "bob", {"platform": "android", "token": "bobs"})
    ana = as_user("ana")
    assert (await api.get("/v1/me/inbox?user=bob", headers=ana)).json()["items"] == []
    assert (await api.post("/v1/me/inbox/read", json={"ids": ids}, headers=ana)).is_success
    assert (await api.delete("/v1/me/devices?address=bobs", headers=ana)).is_success
    assert (await api.get("/v1/users/bob/inbox")).json()["unread"] == 1
    assert await app.column("select user_id from tocsin.device_status") == ["bob"]


async def test_cors_is_only_for_allowed_origins(api):
    asks = {
        "Access-Control-Request-Method": "PATCH",
        "Access-Control-Request-Headers": "authorization, content-type, last-event-id",
    }
    for origin, allowed in (ORIGIN, ORIGIN), (ORIGIN + ".evil.example", None), ("null", None):
        for response in [
            await api.options("/v1/me/preferences", headers={"Origin": origin} | asks),
            await api.get("/v1/me/inbox", headers={"Origin": origin}),  # A 401.
            await api.get("/client/tocsin.js", headers={"Origin": origin}),
        ]:
            assert response.headers.get("access-control-allow-origin") == allowed
            assert "Origin" in response.headers["vary"]


async def test_a_token_that_has_been_used_still_expires(api, monkeypatch):
    headers = as_user("ana", lifetime=600)
    assert (await api.get("/v1/me/inbox", headers=headers)).status_code == 200
    monkeypatch.setattr(tokens, "time", SimpleNamespace(time=lambda: time.time() + 601))
    assert_problem(await api.get("/v1/me/inbox", headers=headers), 401, "expired")
