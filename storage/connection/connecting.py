"""Opens one connection as its URL asks, and tells a mistake in the URL from an outage."""

import os
import re
import ssl
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlencode

import asyncpg
import certifi

from storage.connection.failures import DatabaseRefused, DatabaseUnavailable

if TYPE_CHECKING:
    Connection = asyncpg.Connection[asyncpg.Record]
else:
    Connection = asyncpg.Connection

CONNECT_TIMEOUT = 10.0
# By this a migration sees that a daemon of any release is connected.
APPLICATION_NAME = "tocsin"

# An option of our own, so that whoever is given the URL knows what stands behind it.
_POOLER_OPTION = "tocsin_pooler"
_FILE_OPTIONS = ("sslrootcert", "sslcert", "sslkey", "sslcrl")

_AROUND_HOSTS = re.compile(r"(.*?://(?:[^@/]*@)?)([^/]*)(.*)")

# All that the driver raises. Around a statement that cannot be wrong, each means an outage.
DRIVER_ERRORS = (
    OSError,
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
)
_REFUSALS = (
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.InvalidCatalogNameError,
    asyncpg.InsufficientPrivilegeError,
    asyncpg.ClientConfigurationError,
)
_BAD_SETTINGS = (
    asyncpg.UndefinedObjectError,
    asyncpg.CantChangeRuntimeParamError,
    asyncpg.InvalidParameterValueError,
    asyncpg.InvalidNameError,
    asyncpg.PostgresSyntaxError,
)


class Pooler(StrEnum):
    """What shares the server's sessions out. A session-mode pooler does not, so it is `NONE`."""

    AUTO = "auto"
    NONE = "none"
    TRANSACTION = "transaction"


def with_pooler(url: str, pooler: Pooler) -> str:
    return url if pooler is Pooler.AUTO else _with(url, _options(url) | {_POOLER_OPTION: pooler})


def pooler_of(url: str) -> Pooler:
    return Pooler(_options(url).get(_POOLER_OPTION, Pooler.AUTO))


class Hosts:
    """The servers that a URL names. The driver would spend all its time on one that is silent."""

    def __init__(self, url: str, application_name: str = APPLICATION_NAME) -> None:
        self._urls = for_each_host(url)
        self._application_name = application_name

    async def connect(self, *, statement_cache_size: int) -> Connection:
        """An asyncio coroutine. Raises `DatabaseRefused` when waiting would not help."""
        *others, last = self._urls
        for url in others:
            try:
                return await self._try(url, statement_cache_size)
            except DatabaseRefused:
                raise
            except DatabaseUnavailable:
                continue
        return await self._try(last, statement_cache_size)

    async def _try(self, url: str, statement_cache_size: int) -> Connection:
        try:
            return await _connect(url, self._application_name, statement_cache_size)
        except BaseException:  # Also when the caller tires of waiting.
            self._urls.remove(url)
            self._urls.append(url)
            raise


def for_each_host(url: str) -> list[str]:
    """Where there are several, each takes only a primary, unless the URL asks otherwise."""
    options, place = _options(url), url.partition("?")[0]
    before, hosts, after = parts.groups() if (parts := _AROUND_HOSTS.match(place)) else ("",) * 3
    if "," not in (hosts or options.get("host", "")):
        return [url]
    if not _in_effect(options, "target_session_attrs"):
        options["target_session_attrs"] = "read-write"
    if hosts:
        return [_with(before + host + after, options) for host in hosts.split(",")]
    each = [options | {"host": host} for host in options["host"].split(",")]
    if len(ports := options.get("port", "").split(",")) == len(each):
        each = [own | {"port": port} for own, port in zip(each, ports, strict=True)]
    return [_with(place, own) for own in each]


async def _connect(url: str, application_name: str, statement_cache_size: int) -> Connection:
    options = _options(url)
    options.pop(_POOLER_OPTION, None)
    if _wants_system_roots(options):
        # Anyone can get a certificate from those roots, so only its name proves anything.
        options |= {"sslmode": "verify-full", "sslrootcert": _system_roots()}
    try:
        return await asyncpg.connect(
            _with(url, options),
            timeout=CONNECT_TIMEOUT,
            statement_cache_size=statement_cache_size,
            server_settings={"application_name": application_name},
        )
    except KeyError:  # The driver asked the system for our name, and a container's user has none.
        raise DatabaseRefused("cannot connect to PostgreSQL: give database_url a user") from None
    except DRIVER_ERRORS as error:
        mistake = _mistake(error, options)
        failure = DatabaseRefused if mistake else DatabaseUnavailable
        cause = mistake or str(error) or type(error).__name__
        raise failure(f"cannot connect to PostgreSQL: {cause}") from error


async def has_own_session(connection: Connection, pooler: Pooler) -> bool:
    """Whether settings, prepared statements and LISTEN last. An asyncio coroutine."""
    if pooler is not Pooler.AUTO:
        return pooler is Pooler.NONE
    # A pooler makes up the process id that it gives its clients. So do some harmless proxies, but
    # no test from here tells them apart, and taking one for a pooler costs only speed.
    pid = connection.get_server_pid()
    return await connection.execute(f"select where pg_backend_pid() = {pid}") == "SELECT 1"


def is_lost(connection: Connection, error: BaseException) -> bool:
    """Between the server's last words and its closing, the driver calls the connection open.

    It then refuses each statement with an error of the class that also stands for its own bugs.
    """
    is_stuck = isinstance(error, asyncpg.InternalClientError) and "cannot switch to" in str(error)
    return is_stuck or connection.is_closed()


def _options(url: str) -> dict[str, str]:
    return dict(parse_qsl(url.partition("?")[2]))


def _with(url: str, options: dict[str, str]) -> str:
    return f"{url.partition('?')[0]}?{urlencode(options)}"


def _in_effect(options: dict[str, str], name: str) -> str | None:
    return options.get(name) or os.environ.get(f"PG{name.upper()}")


def _wants_system_roots(options: dict[str, str]) -> bool:
    if roots := _in_effect(options, "sslrootcert"):
        return roots == "system"
    if "service" in options or os.path.exists(os.path.expanduser("~/.postgresql/root.crt")):  # noqa: PTH110, PTH111
        return False  # The driver finds roots there. Path would raise for a user with no home.
    return (_in_effect(options, "sslmode") or "").startswith("verify")


def _system_roots() -> str:
    """One file, as the driver wants. A system that has none gets Mozilla's roots."""
    paths = ssl.get_default_verify_paths()
    debians = Path(paths.capath or paths.openssl_capath, "ca-certificates.crt")
    return paths.cafile or (str(debians) if debians.exists() else certifi.where())


def _mistake(error: Exception, options: dict[str, str]) -> str | None:
    if isinstance(error, _REFUSALS):
        return str(error)
    if isinstance(error, _BAD_SETTINGS) or "unsupported startup parameter" in str(error):
        return f"{error.args[0]}; correct or remove that option of database_url"
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate was refused ({error.verify_message}); check the host in "
            "database_url, or give the authority's certificate as sslrootcert=FILE"
        )
    if "rejected SSL upgrade" in str(error):
        return "database_url asks for TLS, which the server does not offer"
    files = {name: path for name in _FILE_OPTIONS if (path := _in_effect(options, name))}
    if isinstance(error, (FileNotFoundError, PermissionError, IsADirectoryError)):
        for name, path in files.items():
            if not (os.access(path, os.R_OK) and Path(path).is_file()):
                return f"the {name} file {path} cannot be read"
    if isinstance(error, ssl.SSLError) and (error.library == "X509" or "PEM" in str(error)):
        return f"a certificate or key is not usable PEM ({error}): see {', '.join(files.values())}"
    return None
