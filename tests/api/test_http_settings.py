import pytest

from actors.api.settings import HttpSettings
from actors.media.email.providers.resend import ResendSettings
from supervision.settings import SettingError
from tests.support.api import API_KEY
from tests.support.media import make_email


@pytest.mark.parametrize(
    ("given", "key", "problem"),
    [
        ({"api_key": None}, "api_key", "openssl rand"),
        ({"api_key": "changeme"}, "api_key", "too weak"),
        ({"user_token_secret": "x" * 64}, "user_token_secret", "too weak"),
        ({"operator_key": API_KEY}, "operator_key", "must differ from api_key"),
        ({"api_key": API_KEY + "é"}, "api_key", "ASCII"),
        ({"jwks_url": "id.example.org/jwks"}, "jwks_url", "https://"),
        ({"issuer": "https://id.example.org/"}, "jwks_url", "is missing"),
        ({"listen": "8730"}, "listen", "a host and a port"),
        ({"listen": "127.0.0.1:65536"}, "listen", "a host and a port"),
        ({"public_url": "notify.example.org"}, "public_url", "whole URL"),
        ({"allowed_origins": ["*"]}, "allowed_origins", "no wildcard"),
        ({"allowed_origins": ["https://example.org/app"]}, "allowed_origins", "no path"),
    ],
)
def test_a_bad_setting_is_named(given, key, problem):
    with pytest.raises(SettingError, match=problem) as caught:
        HttpSettings(**{"api_key": API_KEY} | given)
    assert caught.value.key == key
    assert API_KEY not in str(caught.value)


def test_addresses_are_normalised():
    settings = HttpSettings(
        operator_key=API_KEY,
        listen="[::1]:0",
        public_url="https://example.org/notify/",
        allowed_origins=["HTTPS://App.Example.org:443/", "http://localhost:3000"],
    )
    assert settings.address == ("::1", 0)
    assert settings.public_url == "https://example.org/notify"
    assert settings.allowed_origins == ("https://app.example.org", "http://localhost:3000")
    assert API_KEY not in repr(settings)


def test_an_unusable_resend_secret_stops_start_up():
    with pytest.raises(SettingError, match="webhook_secret"):
        make_email(resend=ResendSettings(webhook_secret="whsec_not base64!"))
