"""Makes a push's URLs absolute, since a device has no page to resolve them from."""

from contextlib import suppress

import httpx

from actors.media.links import web_link
from actors.rules.caching import MEGABYTE, cached
from actors.rules.text.links import joined
from actors.transport.requests import configured_url
from supervision.settings import SettingError


@cached(MEGABYTE)
def home_of(app_url: str | None) -> str | None:
    """None for a workspace's URL whose host turns out to be unusable: the push must still go."""
    with suppress(SettingError):
        return app_url and configured_url("app_url", app_url) + "/"
    return None


@cached(MEGABYTE)
def navigate(app_url: str, url: str | None) -> str:
    """Where a tap leads: `url` made absolute, or the application itself if that would leave it."""
    home = httpx.URL(app_url)
    try:
        page = httpx.URL(joined(app_url, url or ""))
    except (httpx.InvalidURL, ValueError):
        return app_url
    is_ours = (page.scheme, page.netloc, page.userinfo) == (home.scheme, home.netloc, b"")
    return str(page) if is_ours else app_url


@cached(MEGABYTE)
def whole_url(app_url: str | None, url: str | None) -> str | None:
    """None unless it comes out as a web address, since a provider may refuse the push for less."""
    return web_link(url, home_of(app_url)) if url else None
