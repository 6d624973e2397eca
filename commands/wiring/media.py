"""Makes the media from the configuration, which checks every key that they use."""

from actors.delivery import account_fields
from actors.fanout.policy import Policy
from actors.media import MEDIA, account_providers, all_platforms
from actors.media.configured import Media
from actors.media.medium import Shared
from actors.rules.catalog.current import CurrentCatalog
from actors.runtime.peers import Peers
from commands.config.settings import Config, in_section
from storage.connection.database import Database
from storage.directory import accounts
from storage.directory.contacts import ListedMedium, registration


def make_media(
    config: Config, catalog: CurrentCatalog, database: Database, peers: Peers | None = None
) -> Media:
    """Contacts nobody. Raises `ConfigError`."""
    with in_section("outbound"):
        config.outbound.check_proxy()
        if config.outbound.ca_file:
            config.outbound.check_ca_file()
    shared = Shared(
        database=database,
        outbound=config.outbound,
        app_url=config.app_url,
        public_url=config.http.public_url if config.http else None,
        fence=config.fence,
        serves_http=config.http is not None,
        peers=peers or Peers(database, catalog),
    )
    media = []
    for medium in MEDIA:
        with in_section(medium.section):
            media.append(medium(getattr(config, medium.section), shared))
    return Media(media)


def media_call() -> str:
    """The SQL calls that store the media and providers, which other functions check against."""
    listed = []
    for medium in (each for each in MEDIA if each.has_switch):
        row = ListedMedium(medium.name, revises_messages=medium.revises_messages)
        if form := medium.contact:
            row = row._replace(
                address_rewrites=form.rewrites,
                address_pattern=form.pattern,
                address_in_words=form.in_words,
            )
        listed.append(row)
    providers = [each for each in account_providers() if each.name == each.account_name]
    of_providers = accounts.registration(map(account_fields.listed, providers))
    return f"{registration(all_platforms(), listed)}, {of_providers}"


async def register_media(database: Database) -> None:
    await database.retrying(database.fetch, f"select {media_call()}")


def fanout_policy(config: Config, catalog: CurrentCatalog, media: Media) -> Policy:
    return Policy(
        settings=config.fanout,
        current_catalog=catalog,
        media=media,
        max_attempts=config.sweeper.max_attempts,
    )
