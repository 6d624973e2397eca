"""Requests to Expo's push service."""

from collections.abc import Callable

import httpx

from actors.media.push.expo.replies import refusal_of
from actors.media.push.settings import ExpoSettings
from actors.transport.client import Transport
from actors.transport.replies import unanswered
from actors.transport.requests import configured_url, parse_url, post
from actors.transport.settings import OutboundSettings
from storage.records import Outcome
from supervision.settings import SettingError


class ExpoApi:
    """One pool of connections to Expo, usable inside `async with api.transport.connect()`."""

    def __init__(self, settings: ExpoSettings, outbound: OutboundSettings) -> None:
        self.transport = Transport(outbound, guarded=False)
        self.base_url = configured_url("expo.base_url", settings.base_url)
        self._headers = httpx.Headers({"content-type": "application/json"})
        if token := settings.access_token:
            if not all("!" <= character <= "~" for character in token):
                raise SettingError("expo.access_token", "must be the token alone, with no space")
            self._headers["authorization"] = f"Bearer {token}"

    async def call(
        self, method: str, body: bytes, on_start: Callable[[], None] = lambda: None
    ) -> tuple[httpx.Response | None, Outcome | None]:
        """The response if there was one, and how the request failed if it did."""
        request = post(parse_url(f"{self.base_url}/--/api/v2/push/{method}"), self._headers, body)
        try:
            response = await self.transport.handle_async_request(request, on_start)
        except httpx.TransportError as error:
            return None, unanswered(error)
        return response, refusal_of(response)
