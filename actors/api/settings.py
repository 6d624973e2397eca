"""The `[http]` section."""

import re
from collections.abc import Iterable

from attrs import field, frozen

from actors.transport.requests import configured_url
from supervision.settings import SettingError, positive, secret

# As many bytes as HS256's hash, which is the least that RFC 7518 allows its key.
SHORTEST_SECRET = 32
# Far below what 32 random hex digits have, and above a placeholder such as "xxxx…".
FEWEST_DISTINCT_CHARACTERS = 5
MAKE_ONE = "make one with: openssl rand -hex 32"

_LISTEN = re.compile(
    r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<host>[^\s:/\[\]]+)):(?P<port>[0-9]{1,5})", re.I
)
_ORIGIN = re.compile(r"([a-z][a-z0-9+.-]*)://([a-z0-9._-]+|\[[0-9a-f:.]+\])(?::([0-9]{1,5}))?")
_WEB_URL = re.compile(r"https?://[^\s/?#@]+(/[^\s?#]*)?", re.IGNORECASE)
_DEFAULT_PORTS = {"http": "80", "https": "443"}


def _origin(text: str) -> str:
    """As a browser writes it in the Origin header."""
    if not (match := _ORIGIN.fullmatch(text.strip().rstrip("/").lower())):
        raise SettingError(
            "allowed_origins",
            f'{text!r} is not an origin such as "https://app.example.org" '
            "(in ASCII, with no path and no wildcard)",
        )
    scheme, host, port = match.groups()
    is_default = port in (None, _DEFAULT_PORTS.get(scheme))
    return f"{scheme}://{host}" if is_default else f"{scheme}://{host}:{port}"


def _origins(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(_origin, texts))


def _without_final_slash(url: str | None) -> str | None:
    return url.rstrip("/") if url else None


def _host_and_port(listen: str) -> tuple[str, int]:
    if not (match := _LISTEN.fullmatch(listen)) or int(match["port"]) > 65535:
        raise SettingError("listen", 'must be a host and a port, such as "127.0.0.1:8730"')
    return match["v6"] or match["host"], int(match["port"])


@frozen(kw_only=True)
class HttpSettings:
    """One secret, or `jwks_url`, is enough to serve. An absent one's routes refuse everybody."""

    listen: str = "127.0.0.1:8730"
    public_url: str | None = field(default=None, converter=_without_final_slash)
    api_key: str | None = secret()
    operator_key: str | None = secret()
    user_token_secret: str | None = secret()
    jwks_url: str | None = None
    issuer: str | None = None
    audience: str | None = None
    allowed_origins: tuple[str, ...] = field(default=(), converter=_origins)
    user_rate: float = positive(50)

    def __attrs_post_init__(self) -> None:
        _host_and_port(self.listen)
        if self.public_url is not None and not _WEB_URL.fullmatch(self.public_url):
            raise SettingError(
                "public_url", 'must be a whole URL, such as "https://notify.example.org"'
            )
        if self.jwks_url is not None:
            configured_url("jwks_url", self.jwks_url)
        elif self.issuer or self.audience:
            raise SettingError("jwks_url", "is missing: issuer and audience apply to its tokens")
        self._check_secrets()

    @property
    def address(self) -> tuple[str, int]:
        return _host_and_port(self.listen)

    def _check_secrets(self) -> None:
        names: dict[str, str] = {}
        for name in ("api_key", "user_token_secret", "operator_key"):
            if (value := getattr(self, name)) is None:
                continue
            if len(value) < SHORTEST_SECRET or len(set(value)) < FEWEST_DISTINCT_CHARACTERS:
                raise SettingError(
                    name, f"is too weak: it needs {SHORTEST_SECRET} random characters; {MAKE_ONE}"
                )
            if name != "user_token_secret" and not (value.isascii() and value.isprintable()):
                raise SettingError(name, f"must be printable ASCII to fit in a header; {MAKE_ONE}")
            if names.setdefault(value, name) != name:
                raise SettingError(name, f"must differ from {names[value]}; {MAKE_ONE}")
        if not names and not self.jwks_url:
            raise SettingError(
                "api_key",
                "is missing: HTTP needs api_key, user_token_secret, jwks_url or operator_key; "
                + MAKE_ONE,
            )
