"""Makes an envelope's `url` into a link that works outside the application."""

import httpx

from actors.rules.text.links import joined


def web_link(url: str, app_url: str | None = None) -> str | None:
    """An absolute http(s) URL in plain ASCII, or None for anything else."""
    try:
        parsed = httpx.URL(joined(app_url, url))
        usable = parsed.scheme in ("http", "https") and parsed.host
    except (ValueError, httpx.InvalidURL):
        return None
    return str(parsed) if usable else None
