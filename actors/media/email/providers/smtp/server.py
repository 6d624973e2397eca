"""The SMTP server that `email.smtp.url` names, and how it is trusted."""

import ssl
from base64 import b64encode
from functools import cache
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

from aiosmtplib import SMTP
from attrs import field, frozen

from actors.transport.roots import roots_file
from supervision.settings import SettingError

DEFAULT_PORTS = {"smtp": 587, "smtps": 465, "smtp+plain": 25}


@frozen(kw_only=True)
class Server:
    scheme: str
    host: str
    port: int
    username: bytes | None = field(repr=False)
    password: bytes | None = field(repr=False)

    @classmethod
    def parse(cls, url: str, *, oauth: bool = False) -> "Server":
        """No message repeats any of `url`: where it is malformed, any part may be the password."""
        scheme = url.strip().partition("://")[0].lower()
        if scheme not in DEFAULT_PORTS:
            raise SettingError("url", "must start with smtp://, smtps:// or smtp+plain://")
        malformed = SettingError(
            "url",
            f"must look like {scheme}://user:password@host:{DEFAULT_PORTS[scheme]}, with nothing "
            "after the port; in a password, write / ? # [ ] % as %2F %3F %23 %5B %5D %25",
        )
        try:
            parts = urlsplit(url.strip())
            host, port = (parts.hostname or "").encode("idna").decode(), parts.port
        except ValueError:
            raise malformed from None
        if not host or not host.isprintable() or " " in host or port == 0:
            raise malformed
        if parts.path.strip("/") or parts.query or parts.fragment:
            raise malformed
        if oauth and (parts.password or not parts.username):
            raise SettingError(
                "url", "must have a user and no password, since [email.smtp.oauth] is set"
            )
        if not oauth and bool(parts.username) != bool(parts.password):
            raise SettingError("url", "must have both a user and a password, or neither")
        return cls(
            scheme=scheme,
            host=host,
            port=port or DEFAULT_PORTS[scheme],
            username=unquote_to_bytes(parts.username) if parts.username else None,
            password=unquote_to_bytes(parts.password) if parts.password else None,
        )

    @property
    def secrets(self) -> list[str]:
        """The password, as it is and as each way of logging in sends it."""
        if not self.password:
            return []
        sent = self.password, b"\0%b\0%b" % (self.username or b"", self.password)
        return [self.password.decode(errors="replace"), *(b64encode(x).decode() for x in sent)]

    def client(self, tls: ssl.SSLContext, greet_as: str, timeout: float) -> SMTP:
        """It logs in as it connects, if there is a password."""
        return SMTP(
            hostname=self.host,
            port=self.port,
            username=self.username if self.password else None,
            password=self.password,
            use_tls=self.scheme == "smtps",
            start_tls=self.scheme == "smtp",  # Required, so that it cannot be stripped en route.
            tls_context=tls,
            local_hostname=greet_as,
            timeout=timeout,
        )


@cache
def tls_context(ca_file: Path | None) -> ssl.SSLContext:
    """Trusts the same roots as the HTTP transport."""
    return ssl.create_default_context(cafile=roots_file(ca_file))
