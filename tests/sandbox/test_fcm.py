import time

import jwt
import pytest


async def exchange(client, fcm, *, age=0, lifetime=3600, **claims):
    account, start = fcm.service_account, int(time.time()) - age
    standard = {
        "iss": account["client_email"],
        "aud": "https://oauth2.googleapis.com/token",
        "scope": "https://www.googleapis.com/auth/firebase.messaging",
        "iat": start,
        "exp": start + lifetime,
    }
    assertion = jwt.encode(
        standard | claims, fcm.oauth.key, "RS256", {"kid": account["private_key_id"]}
    )
    form = {"grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer", "assertion": assertion}
    return (await client.post(account["token_uri"], data=form)).json()


async def send(client, fcm, message, *, bearer=None, **beside):
    bearer = bearer or (await exchange(client, fcm))["access_token"]
    return await client.post(
        f"{fcm.url}/v1/projects/{fcm.project_id}/messages:send",
        json={"message": message, **beside},
        headers={"authorization": f"Bearer {bearer}"},
    )


def error_code(response):
    details = response.json()["error"].get("details", [])
    return next((item["errorCode"] for item in details if "FcmError" in item["@type"]), None)


async def test_accepts_a_full_size_message_and_delivers_no_dry_run(sandbox, client):
    fcm = sandbox.fcm
    message = {"token": fcm.register(), "data": {"ab": "é" * 2047}, "android": {"ttl": "60s"}}
    await send(client, fcm, message, validateOnly=True)
    response = await send(client, fcm, message)
    assert [(got.id, got.message) for got in fcm.accepted] == [(response.json()["name"], message)]
    assert (fcm.exchanges, fcm.validated) == (2, 1)


@pytest.mark.parametrize(
    ("claims", "error"),
    [
        ({"aud": "https://127.0.0.1/token"}, "invalid_grant"),
        ({"iss": "other@example.org"}, "invalid_grant"),
        ({"lifetime": 3601}, "invalid_grant"),
        ({"age": 7200}, "invalid_grant"),
        ({"age": -7200}, "invalid_grant"),
        ({"scope": "email"}, "invalid_scope"),
    ],
)
async def test_refuses_an_assertion(sandbox, client, claims, error):
    assert (await exchange(client, sandbox.fcm, **claims))["error"] == error
    assert sandbox.fcm.exchanges == 0


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"colour": "red"}, None),
        ({"android": {"notification": {"channel": "chat"}}}, None),
        ({"data": {"n": 1}}, None),
        ({"android": {"ttl": "60"}}, None),
        ({"android": {"priority": "urgent"}}, None),
        ({"android": {"ttl": "2419201s"}}, "INVALID_ARGUMENT"),
        ({"data": {"from": "x"}}, "INVALID_ARGUMENT"),
        ({"data": {"google.x": "x"}}, "INVALID_ARGUMENT"),
        ({"data": {"abc": "é" * 2047}}, "INVALID_ARGUMENT"),
        ({"topic": "news"}, "INVALID_ARGUMENT"),
        ({"token": "nonsense"}, "INVALID_ARGUMENT"),
    ],
)
async def test_refuses_a_message(sandbox, client, fields, code):
    response = await send(client, sandbox.fcm, {"token": sandbox.fcm.register(), **fields})
    assert (response.status_code, error_code(response)) == (400, code)
    assert sandbox.fcm.accepted == []


async def test_refuses_dead_and_foreign_tokens(sandbox, client):
    fcm = sandbox.fcm
    fcm.unregister(dead := fcm.register("short"))
    tokens = dead, fcm.register(project_id="other")
    responses = [await send(client, fcm, {"token": token}) for token in tokens]
    assert [(each.status_code, error_code(each)) for each in responses] == [
        (404, "UNREGISTERED"),
        (403, "SENDER_ID_MISMATCH"),
    ]


async def test_revoking_the_key_ends_its_tokens_and_exchanges(sandbox, client):
    fcm = sandbox.fcm
    bearer = (await exchange(client, fcm))["access_token"]
    fcm.revoke_key()
    response = await send(client, fcm, {"token": fcm.register()}, bearer=bearer)
    assert (response.status_code, error_code(response)) == (401, None)
    assert (await exchange(client, fcm))["error"] == "invalid_grant"
    fcm.restore_key()
    assert (await send(client, fcm, {"token": fcm.register()})).status_code == 200
