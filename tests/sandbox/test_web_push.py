import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st
from pywebpush import WebPusher

from commands.sandbox.push import aes128gcm
from commands.sandbox.push.web_push import WebPushService
from commands.sandbox.serving.encoding import from_base64url

# RFC 8291, section 5.
KEY = ec.derive_private_key(
    int.from_bytes(from_base64url("q1dXpw3UpT5VOmu_cf_v6ih07Aems3njxI-JWgLcM94")), ec.SECP256R1()
)
AUTH = from_base64url("BTBZMqHH6r4Tts7J_aSIgg")
BODY = from_base64url(
    "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLocInmYWAmS"
    "6TlzAC8wEqKK6PBru3jl7A_yl95bQpu6cVPTpK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNWQexSgSxsj_Qu"
    "lcy4a-fN"
)


def encrypt(subscription, plaintext=b'{"n": 1}'):
    return WebPusher(subscription.to_json()).encode(plaintext)["body"]


async def push(client, service, to, *, body=None, claims=(), headers=(), signer=None):
    standard = {"aud": service.url, "exp": int(time.time()) + 3600, "sub": service.subject}
    token = jwt.encode(standard | dict(claims), (signer or service).vapid, "ES256")
    headers = {
        "authorization": f"vapid t={token}, k={service.public_key}",
        "content-encoding": "aes128gcm",
        "ttl": "60",
    } | dict(headers)
    headers = {name: value for name, value in headers.items() if value is not None}
    return await client.post(to.endpoint, content=body or encrypt(to), headers=headers)


def test_decrypts_the_rfc_example():
    assert aes128gcm.decrypt(BODY, KEY, AUTH) == b"When I grow up, I want to be a watermelon"


@given(st.integers(0, len(BODY) - 1))
def test_a_body_cut_short_does_not_decrypt(length):
    with pytest.raises(ValueError, match="the body"):
        aes128gcm.decrypt(BODY[:length], KEY, AUTH)


async def test_records_a_push_decrypted(sandbox, client):
    to = sandbox.web_push.subscribe(query="token=a%2bb%2f")
    response = await push(client, sandbox.web_push, to, headers={"topic": "ab", "urgency": "high"})
    [got] = await sandbox.web_push.wait_for(1)
    assert response.status_code == 201
    assert (got.address, got.json) == (to.endpoint, {"n": 1})
    assert (got.ttl, got.topic, got.urgency) == (60, "ab", "high")


@pytest.mark.parametrize(
    ("change", "status", "reason"),
    [
        ({"headers": {"authorization": None}}, 401, "BadAuthorizationHeader"),
        ({"headers": {"authorization": "vapid t=a.b.c, k=AAAA"}}, 403, "BadVapidPublicKey"),
        ({"signer": WebPushService()}, 403, "BadJwtToken"),
        ({"claims": {"aud": "https://127.0.0.1"}}, 403, "BadJwtToken"),
        ({"claims": {"exp": 1}}, 403, "BadJwtToken"),
        ({"claims": {"exp": int(time.time()) + 30 * 3600}}, 403, "BadJwtToken"),
        ({"claims": {"exp": str(int(time.time()) + 3600)}}, 403, "BadJwtToken"),
        ({"claims": {"sub": "mailto:a@localhost"}}, 403, "BadJwtToken"),
        ({"claims": {"sub": "mailto: a@example.org"}}, 403, "BadJwtToken"),
        ({"claims": {"sub": "https://box.local"}}, 403, "BadJwtToken"),
        ({"claims": {"sub": "a@example.org"}}, 403, "BadJwtToken"),
        ({"headers": {"ttl": None}}, 400, "BadTtl"),
        ({"headers": {"ttl": "60.0"}}, 400, "BadTtl"),
        ({"headers": {"urgency": "low, high"}}, 400, "BadUrgency"),
        ({"headers": {"topic": "a" * 34}}, 400, "BadWebPushTopic"),
        ({"headers": {"topic": "a" * 13}}, 400, "BadWebPushTopic"),
        ({"headers": {"topic": "a:b"}}, 400, "BadWebPushTopic"),
        ({"headers": {"content-encoding": "aesgcm"}}, 400, "BadWebPushRequest"),
        ({"headers": {"crypto-key": "dh=abc"}}, 400, "BadWebPushRequest"),
        ({"body": BODY}, 400, "BadWebPushRequest"),
    ],
)
async def test_refuses(sandbox, client, change, status, reason):
    response = await push(client, sandbox.web_push, sandbox.web_push.subscribe(), **change)
    assert (response.status_code, response.json()["reason"]) == (status, reason)
    assert sandbox.web_push.refused[0].reason.startswith(reason)
    assert sandbox.web_push.accepted == []


@pytest.mark.parametrize(("size", "status"), [(3993, 201), (3994, 413)])
async def test_the_largest_plaintext(sandbox, client, size, status):
    to = sandbox.web_push.subscribe()
    response = await push(client, sandbox.web_push, to, body=encrypt(to, b"x" * size))
    assert response.status_code == status


async def test_refuses_dead_subscriptions_and_those_of_another_key(sandbox, client):
    service = sandbox.web_push
    unknown, gone = service.subscribe(), service.subscribe()
    foreign = service.subscribe(WebPushService().public_key)
    unknown.endpoint += "x"
    service.unsubscribe(gone)
    statuses = [(await push(client, service, to)).status_code for to in (unknown, gone, foreign)]
    assert statuses == [404, 410, 403]


async def test_hands_over_the_encrypted_body_when_a_browser_holds_the_key(sandbox, client):
    handed = []
    sandbox.web_push.on_arrival = handed.append
    await push(client, sandbox.web_push, sandbox.web_push.subscribe(decrypt=False), body=BODY)
    assert [(got.body, got.plaintext) for got in handed] == [(BODY, None)]
