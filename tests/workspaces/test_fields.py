"""What `set_workspace` and `[brand]` take, and what they refuse."""

import asyncpg
import pytest

from actors.rules.parsing.named_addresses import NamedAddress
from commands.config.settings import BrandSettings
from supervision.settings import SettingError

ACME = {
    "name": "Acme",
    "logo_url": "https://acme.example.org/logo.png",
    "color": "#ff6600",
    "app_url": "https://acme.example.org/app",
    "email_from": "Acme <hello@acme.example.org>",
    "reply_to": "help@acme.example.org",
}
TIDIED = [
    ("name", " Acme <b> & Söhne\r\n", "Acme <b> & Söhne"),
    ("color", "#F60", "#ff6600"),
    ("color", "FF6600\n", "#ff6600"),
    ("logo_url", "HTTP://[::1]:8000/a.png?v=(2)", "HTTP://[::1]:8000/a.png?v=(2)"),
    ("logo_url", " https://büro.example/é.png\n", "https://büro.example/é.png"),
    ("app_url", "http://localhost:3000", "http://localhost:3000"),
    ("email_from", " a.b+c@mail.acme.example\n", "a.b+c@mail.acme.example"),
    ("email_from", "Acme, Inc. <a@acme.example>", "Acme, Inc. <a@acme.example>"),
    ("email_from", '"Zoë @ Acme" <a@acme.example>', '"Zoë @ Acme" <a@acme.example>'),
    *((key, " ", None) for key in ACME),
]
REFUSED = [
    ("name", "Acme\r\nBcc: x@example.org"),
    ("name", "A\u2028B"),
    ("name", "x" * 201),
    ("color", "red"),
    ("color", "#ff660"),
    ("color", "#fff;background:url(x)"),
    ("logo_url", "javascript:alert(1)"),
    ("logo_url", "/logo.png"),
    ("logo_url", 'https://a.example/"onerror="x'),
    ("logo_url", "https://a.example/a b.png"),
    ("logo_url", "https://a.example/" + "x" * 2001),
    ("app_url", "acme.example.org"),
    ("app_url", "https://acme.example.org@other.example"),
    ("app_url", "https://acme.example.org:port"),
    ("email_from", "Acme"),
    ("email_from", "a@acme"),
    ("email_from", "a@acme.example, b@acme.example"),
    ("email_from", "Acme <a@acme.example>\nBcc: x@example.org"),
    ("reply_to", "a..b@acme.example"),
    ("reply_to", "a@acme.example <b@acme.example>"),
]


async def stored(app, key):
    return await app.value(f"select {key} from tocsin.workspaces where id = 'acme'")


async def test_a_key_is_set_reset_or_left_alone(app, api):
    defaults = {"categories": {"likes": False}}
    await app.call("set_workspace", "acme", ACME | {"defaults": defaults})
    patched = await api.put("/v1/workspaces/acme", json={"name": "Acme Ltd", "color": None})

    assert patched.status_code == 204
    assert await app.rows("select * from tocsin.workspaces") == [
        ACME
        | {"id": "acme", "defaults": defaults, "name": "Acme Ltd", "color": None}
        | {"locale": None, "timezone": None}
    ]


async def test_values_are_tidied_or_refused_by_name(app):
    for key, given, expected in TIDIED:
        await app.call("set_workspace", "acme", {key: given})
        assert await stored(app, key) == expected
        if key == "email_from" and expected:
            assert NamedAddress.rendered(expected).domain.endswith("acme.example")
    await app.call("set_workspace", "acme", ACME)
    for key, given in REFUSED:
        with pytest.raises(asyncpg.InvalidParameterValueError, match=f'"{key}"'):
            await app.call("set_workspace", "acme", {key: given})
        assert await stored(app, key) == ACME[key]


def test_the_configured_brand_has_the_same_rules():
    keys = ("name", "logo_url", "color")
    for key, given, expected in TIDIED:
        if key in keys and expected:
            assert getattr(BrandSettings(**{key: given.strip()}), key) == expected
    for key, given in REFUSED:
        if key in keys:
            with pytest.raises(SettingError, match=key):
                BrandSettings(**{key: given})
