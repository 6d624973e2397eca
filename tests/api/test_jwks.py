"""Tokens of an identity provider, whose keys are at `http.jwks_url`."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
import pytest
import trio
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from actors.api import jwks
from tests.operator.test_doctor import doctor
from tests.support.api import Client, as_user, assert_problem, serving, write_inbox

ISSUER = "https://id.example.org/"
KEYS = {
    "rsa": ("RS256", rsa.generate_private_key(65537, 2048)),
    "ec": ("ES256", ec.generate_private_key(ec.SECP256R1())),
    "next": ("ES256", ec.generate_private_key(ec.SECP256R1())),
}


def public(name):
    algorithm, key = KEYS[name]
    return jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), True) | {"kid": name}


def signed(name, kid=None, **claims):
    algorithm, key = KEYS[name]
    usual = {"sub": "auth0|ana", "iss": ISSUER, "aud": ["app", "other"], "iat": int(time.time())}
    given = usual | {"exp": time.time() + 600} | claims
    kept = {claim: value for claim, value in given.items() if value is not None}
    return {"Authorization": f"Bearer {jwt.encode(kept, key, algorithm, {'kid': kid or name})}"}


class Provider(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.fetches += 1
        body = json.dumps({"keys": self.server.keys}).encode()
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.fetches, server.status = 0, 200
        unusable = [7, {"kty": "RSA"}, {"kty": "oct", "k": "AAAA"}, public("next") | {"use": "enc"}]
        server.keys = [*unusable, public("rsa"), public("ec")]
        url = f"http://127.0.0.1:{server.server_port}/jwks.json"
        server.settings = {"jwks_url": url, "issuer": ISSUER, "audience": "app"}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


async def inbox(api, headers):
    return await api.get("/v1/me/inbox", headers=headers)


async def test_a_daemon_with_no_secret_takes_the_providers_tokens(app, daemons, provider):
    await write_inbox(app, "auth0|ana")
    settings = {"http": {"listen": "127.0.0.1:0"} | provider.settings}
    daemon = await daemons.start(settings)
    async with Client(daemon.url) as api:
        for name in "rsa", "ec":
            assert (await inbox(api, signed(name))).json()["unread"] == 1
        assert provider.fetches == 1
        for headers, cause in [
            (signed("rsa", iss="https://other.example.org/"), "issuer"),
            (signed("rsa", iss=None), '"iss"'),
            (signed("rsa", aud="other"), "http.audience"),
            (signed("rsa", aud=None), '"aud"'),
            (signed("rsa", exp=time.time() - 1), "expired"),
            (signed("next", kid="ec"), "Signature"),
            (signed("ec", kid="rsa"), "alg"),
            (signed("next"), '"kid"'),
            (as_user("auth0|ana"), "RS256 or ES256"),
        ]:
            assert_problem(await inbox(api, headers), 401, cause)
        await app.call("revoke_tokens", "auth0|ana")
        assert_problem(await inbox(api, signed("ec", iat=time.time() - 5)), 401, "revoked")

    assert "http.jwks_url has 2 keys" in (await doctor(daemons, settings))[2]
    provider.status = 404
    [failure] = (await doctor(daemons, settings))[1]
    assert "HTTP 404" in failure


async def test_without_an_audience_a_token_must_have_none(database_url, provider):
    async with serving(database_url, settings=provider.settings | {"audience": None}) as api:
        assert_problem(await inbox(api, signed("rsa")), 401, "http.audience")
        assert (await inbox(api, signed("rsa", aud=None))).status_code == 200
        assert (await inbox(api, as_user("ana"))).status_code == 200


async def test_a_new_key_is_fetched_but_unknown_ones_cause_few_fetches(database_url, provider):
    async with serving(database_url, settings=provider.settings) as api:
        async with trio.open_nursery() as nursery:
            for _ in range(5):
                nursery.start_soon(inbox, api, signed("rsa"))
        assert provider.fetches == 1
        provider.keys = [public("next")]
        assert (await inbox(api, signed("next"))).status_code == 200
        for _ in range(10):
            assert (await inbox(api, signed("rsa"))).status_code == 401
        assert provider.fetches == jwks.MOST_FETCHES


async def test_keys_outlast_an_outage_but_not_their_withdrawal(database_url, provider, monkeypatch):
    monkeypatch.setattr(jwks, "FRESH_FOR", 0)
    monkeypatch.setattr(jwks, "IN_SECONDS", 0)
    async with serving(database_url, settings=provider.settings) as api:
        for provider.status, expected in (500, 503), (200, 200), (500, 200):
            assert (await inbox(api, signed("rsa"))).status_code == expected
        provider.status, provider.keys = 200, [public("ec")]
        assert (await inbox(api, signed("rsa"))).status_code == 401


@pytest.mark.parametrize("document", [b"<html>", b"[]", b'{"keys": 1}', b"[" * 100_000, b"\xff"])
def test_what_is_no_key_set_has_no_keys(document):
    assert jwks.read_keys(document) == {}
