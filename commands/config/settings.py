"""The whole configuration: the top-level keys, and a section for each actor and medium."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import Factory, asdict, evolve, field, frozen, make_class

from actors.api.settings import HttpSettings
from actors.fanout.settings import FanoutSettings
from actors.media import MEDIA, envelope_forms, grid_columns
from actors.rules.errors import CatalogError
from actors.rules.policy.fence import PRODUCTION, Fence
from actors.sweeper.settings import SweeperSettings
from actors.transport.settings import OutboundSettings
from commands.config import loader
from commands.config.catalog_files import read_sources
from commands.config.database_url import EMBEDDED, driver_url
from commands.config.file import (
    CONTROL_SOCKET_NAME,
    ConfigError,
    default_state_dir,
    read_config_file,
)
from storage import spellings
from storage.connection.connecting import Pooler, with_pooler
from storage.records import Brand
from supervision.settings import ENVIRONMENT_VARIABLE, SECRET, SettingError, positive

if TYPE_CHECKING:
    from actors.rules.catalog.parser import Catalog

__all__ = ["EMBEDDED", "Config", "ConfigError", "in_section", "load_catalog", "load_config"]

FEWEST_CONNECTIONS = 6

_WEB_URL = re.compile(r"https?://[^\s/?#@]+(/\S*)?", re.IGNORECASE)


def _is_one_line(text: str, longest: int) -> bool:
    return 0 < len(text) <= longest and not re.search(spellings.CONTROL_CHARACTER, text)


def _name(text: str | None) -> str | None:
    longest = spellings.LONGEST_BRAND_NAME
    if text is not None and not _is_one_line(text, longest):
        raise SettingError("name", f"must be one line of at most {longest} characters")
    return text


def _logo_url(text: str | None) -> str | None:
    if text is not None and not (
        _is_one_line(text, spellings.LONGEST_LINK) and re.fullmatch(spellings.LINK, text, re.I)
    ):
        raise SettingError("logo_url", 'must be a whole URL, such as "https://example.org/a.png"')
    return text


def _color(text: str | None) -> str | None:
    if text is None:
        return None
    if not re.fullmatch(spellings.COLOR, text.lower()):
        raise SettingError("color", 'must be a colour in hex, such as "#2560e0"')
    return spellings.rewritten(text.lower(), spellings.COLOR_REWRITES)


@frozen(kw_only=True)
class BrandSettings:
    name: str | None = field(default=None, converter=_name)
    logo_url: str | None = field(default=None, converter=_logo_url)
    color: str | None = field(default=None, converter=_color)


def _check_app_url(_config: object, _field: object, url: str | None) -> None:
    if url is not None and not _WEB_URL.fullmatch(url):
        raise SettingError("app_url", 'must be a whole URL, such as "https://app.example.org"')


def _check_environment(_config: object, _field: object, name: str) -> None:
    if not re.fullmatch(r"[\w.-]{1,40}", name):
        raise SettingError("environment", 'must be one word, such as "production" or "staging"')


def _check_connections(_config: object, _field: object, count: int) -> None:
    if count < FEWEST_CONNECTIONS:
        problem = f"must be at least {FEWEST_CONNECTIONS}, not {count}"
        raise SettingError("database_connections", problem)


def _as_name(text: str) -> str:
    return text.strip().lower()


if TYPE_CHECKING:
    _MediaSections = object
else:
    _MediaSections = make_class(
        "_MediaSections",
        {m.section: field(factory=m.settings_class(), type=m.settings_class()) for m in MEDIA},
        frozen=True,
        kw_only=True,
    )


@frozen(kw_only=True)
class Config(_MediaSections):
    database_url: str = field(
        converter=driver_url,
        repr=False,
        metadata={SECRET: True, ENVIRONMENT_VARIABLE: "DATABASE_URL"},
    )
    database_pooler: Pooler = Pooler.AUTO
    database_connections: int = field(default=20, validator=_check_connections)
    state_dir: Path
    control_socket: Path = Factory(lambda self: self.state_dir / CONTROL_SOCKET_NAME, True)
    environment: str = field(default=PRODUCTION, converter=_as_name, validator=_check_environment)
    app_url: str | None = field(default=None, validator=_check_app_url)
    catalog: Path | None = None
    default_locale: str = "en"
    poll_interval: float = positive(1, at_most=3_600)

    brand: BrandSettings = Factory(BrandSettings)
    fanout: FanoutSettings = Factory(FanoutSettings)
    sweeper: SweeperSettings = Factory(SweeperSettings)
    outbound: OutboundSettings = Factory(OutboundSettings)
    http: HttpSettings | None = None

    def __attrs_post_init__(self) -> None:
        try:
            _ = self.fence
        except ValueError as error:
            raise SettingError("outbound.only", str(error)) from None

    @property
    def fence(self) -> Fence:
        return Fence.of(self.environment, self.outbound.only)

    @property
    def embedded(self) -> bool:
        return self.database_url == EMBEDDED

    @property
    def default_brand(self) -> Brand:
        return Brand(**asdict(self.brand), app_url=self.app_url)

    @property
    def connection_url(self) -> str:
        """What `open_database` takes, unless the database is the private one."""
        return with_pooler(self.database_url, self.database_pooler)


def load_config(path: Path | None, environ: Mapping[str, str]) -> Config:
    """Loads `path`, else $TOCSIN_CONFIG, else ./tocsin.toml, else the environment alone."""
    file = read_config_file(path, environ)
    # A file that forgot its database must not start a private one that no application writes to.
    return loader.load(
        Config,
        file,
        environ,
        database_url="" if file.path else EMBEDDED,
        state_dir=default_state_dir(environ),
    )


@contextlib.contextmanager
def in_section(name: str) -> Iterator[None]:
    """Reports a SettingError from the block, such as an unreadable key, under its full name."""
    try:
        yield
    except SettingError as error:
        raise ConfigError(f"{name}.{error.key}: {error.problem}") from None


def load_catalog(config: Config) -> "Catalog":
    """The configured catalog; with none, one that has only the built-in kinds."""
    from actors.rules.catalog.parser import parse_catalog  # Jinja is slow to import.

    sources = read_sources(config.catalog)
    try:
        catalog = parse_catalog(sources, config.default_locale, envelope_forms(), grid_columns())
    except CatalogError as error:
        raise ConfigError(f"{config.catalog}: {error}" if config.catalog else str(error)) from None
    return evolve(catalog, brand=config.default_brand)
