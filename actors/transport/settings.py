"""The `[outbound]` section."""

import ssl
from ipaddress import IPv4Network, IPv6Network
from pathlib import Path
from urllib.parse import urlsplit

from attrs import frozen

from supervision.settings import SettingError, positive, secret


@frozen(kw_only=True)
class OutboundSettings:
    timeout: float = positive(15, at_most=600)
    ca_file: Path | None = None
    allow_networks: tuple[IPv4Network | IPv6Network, ...] = ()
    proxy: str | None = secret()
    only: tuple[str, ...] = ()

    def check_proxy(self) -> None:
        if self.proxy is not None and not _is_proxy_url(self.proxy):
            raise SettingError(  # None of it is repeated, since any part may be the password.
                "proxy",
                "must look like http://host:3128 or https://user:password@host:3129, with a port "
                "and nothing after it; in a password, write @ / ? # % as %40 %2F %3F %23 %25",
            )

    def check_ca_file(self) -> None:
        """Or every send would spend its attempts finding out."""
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(self.ca_file)
        except OSError as error:
            cause = "has no certificate" if isinstance(error, ssl.SSLError) else error.strerror
            raise SettingError("ca_file", f"{self.ca_file}: {cause}") from None


def _is_proxy_url(text: str) -> bool:
    """The port is required: without one, libcurl would pick 1080."""
    if not all("!" <= character <= "~" for character in text):
        return False
    try:
        url = urlsplit(text)
        has_origin = url.scheme in ("http", "https") and url.hostname and url.port
    except ValueError:
        return False
    return bool(has_origin) and not (
        url.path.strip("/") or url.query or url.fragment or url.netloc.count("@") > 1
    )
