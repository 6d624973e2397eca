import pytest
import trio
from standardwebhooks.webhooks import Webhook

from commands.sandbox import Hang

EMAIL = {"from": "Ada <ada@example.org>", "to": ["bo@example.net"], "subject": "Hi", "text": "Hi"}


async def post(client, resend, body=EMAIL, headers=()):
    path = "/emails/batch" if isinstance(body, list) else "/emails"
    headers = {"authorization": f"Bearer {resend.api_key}"} | dict(headers)
    return await client.post(resend.url + path, json=body, headers=headers)


@pytest.mark.parametrize(
    ("body", "status", "name"),
    [
        (EMAIL | {"subject": ""}, 422, "missing_required_field"),
        (EMAIL | {"text": None}, 422, "missing_required_field"),
        (EMAIL | {"from": "ada@elsewhere.org"}, 403, "validation_error"),
        (EMAIL | {"to": "Doe, Bo <bo@example.net>"}, 422, "validation_error"),
        (EMAIL | {"to": ["bo@example.net"] * 51}, 422, "validation_error"),
        (EMAIL | {"subject": "a\nBcc: b"}, 422, "validation_error"),
        (EMAIL | {"headers": {"X-Count": 1}}, 422, "validation_error"),
        (EMAIL | {"tags": [{"name": "kind", "value": "a.b"}]}, 422, "validation_error"),
        ([], 422, "validation_error"),
        ([EMAIL] * 101, 422, "validation_error"),
        ([EMAIL, EMAIL | {"to": "nobody"}], 422, "validation_error"),
    ],
)
async def test_refuses(sandbox, client, body, status, name):
    response = await post(client, sandbox.resend, body)
    assert (response.status_code, response.json()["name"]) == (status, name)
    assert sandbox.resend.accepted == []


async def test_needs_a_key_and_a_user_agent(sandbox, client):
    resend = sandbox.resend
    assert (await post(client, resend, headers={"authorization": "Bearer re_x"})).status_code == 401
    assert (await post(client, resend, headers={"user-agent": ""})).status_code == 403
    assert (await client.get(f"{resend.url}/domains")).json()["name"] == "missing_api_key"
    client.headers["authorization"] = f"Bearer {resend.api_key}"
    assert (await client.get(f"{resend.url}/domains")).json()["data"][0]["name"] == "example.org"


async def test_a_permissive_batch_sends_the_rest(sandbox, client):
    batch = [EMAIL, EMAIL | {"to": "nobody"}, EMAIL]
    reply = (await post(client, sandbox.resend, batch, {"x-batch-validation": "permissive"})).json()
    assert [error["index"] for error in reply["errors"]] == [1]
    assert reply["data"] == [{"id": email.id} for email in await sandbox.resend.wait_for(2)]


async def test_an_idempotency_key_sends_once(sandbox, client):
    resend, key = sandbox.resend, {"idempotency-key": "k"}
    resend.inject(hang := Hang(), times=1)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(post, client, resend, EMAIL, key)
        await hang.wait_for(1)
        during = await post(client, resend, EMAIL, key)
        hang.release()
    again = await post(client, resend, EMAIL, key)
    other = await post(client, resend, EMAIL | {"text": "Bye"}, key)
    assert during.json()["name"] == "concurrent_idempotent_requests"
    assert other.json()["name"] == "invalid_idempotent_request"
    assert [again.json()] == [{"id": email.id} for email in resend.accepted]


async def test_the_rate_limit(sandbox, client):
    sandbox.resend.rate = 1
    with trio.fail_after(30):  # Any two requests may fall either side of a window's end.
        while (response := await post(client, sandbox.resend)).status_code == 200:
            assert response.headers["ratelimit-remaining"] == "0"
    assert response.json()["name"] == "rate_limit_exceeded"
    assert response.headers["retry-after"] == "1"


async def test_the_quota(sandbox, client):
    sandbox.resend.quota = 2
    assert (await post(client, sandbox.resend, [EMAIL, EMAIL])).status_code == 200
    assert (await post(client, sandbox.resend)).json()["name"] == "daily_quota_exceeded"


async def test_a_bounce_hook_is_signed(sandbox, client):
    sent = (await post(client, sandbox.resend)).json()
    hook = sandbox.resend.hook("email.bounced", sandbox.resend.accepted[0])
    headers = {name.replace("svix", "webhook"): value for name, value in hook.headers.items()}
    data = Webhook(sandbox.resend.webhook_secret).verify(hook.body, headers)["data"]
    assert (data["email_id"], data["to"]) == (sent["id"], EMAIL["to"])
    assert data["bounce"]["type"] == "Permanent"
