"""A medium as a daemon would make it, for tests that drive it by hand."""

from actors.media.email.medium import Email
from actors.media.medium import Shared
from actors.rules.policy.fence import Fence
from actors.runtime.peers import Peers
from actors.transport.settings import OutboundSettings
from tests.support.catalog import NO_CATALOG


def make_email(
    database=None, *, outbound=None, public_url=None, fence=None, catalog=NO_CATALOG, **settings
):
    shared = Shared(
        database=database,
        outbound=outbound or OutboundSettings(),
        app_url="https://app.example.org",
        public_url=public_url,
        fence=fence or Fence(),
        serves_http=True,
        peers=Peers(database, catalog),
    )
    return Email(Email.settings_class()(**settings), shared)
