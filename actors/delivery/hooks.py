"""How a provider calls back. A provider describes its hook, and the API serves it."""

from collections.abc import Awaitable, Callable, Mapping

from attrs import frozen

from storage.connection.database import Database
from storage.records import Json


@frozen(kw_only=True)
class Hook:
    """`POST /v1/hooks/<name>`. It is closed until the settings that it `needs` are there."""

    name: str
    summary: str
    needs: str
    signature_headers: tuple[str, ...] = ()
    media_type: str = "application/json"
    body_schema: Json
    largest_body: int | None = None  # In bytes, if not the API's usual limit.
    # The operator's own server calls it, at `/v1/<name>`, and the API checks the key.
    takes_api_key: bool = False
    parameters: tuple[str, ...] = ()  # Of its query, by their names in the API's document.
    # What a call that was taken is answered with.
    reply_type: str = "application/json"
    reply: str = '{"status":"ok"}'
    reply_schema: str = "Ok"

    @property
    def path(self) -> str:
        return f"/v1/{self.name}" if self.takes_api_key else f"/v1/hooks/{self.name}"


@frozen(kw_only=True)
class HookCall:
    """Nobody has checked who made it. `query` is as it was sent."""

    headers: Mapping[str, str]
    query: str
    body: bytes
    database: Database


class HookRefused(Exception):
    """With the status 503, the provider is asked to call again."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


# Verifies a call and acts on it. Providers repeat and reorder their calls.
# What it returns is the answer, in place of the hook's `reply`.
Receiver = Callable[[HookCall], Awaitable[Json | None]]
