"""The public keys of an identity provider, from `http.jwks_url`."""

import io
import json
import math
from collections import deque
from contextlib import suppress

import httpx
import structlog
import trio
from jwt import PyJWK, PyJWTError

from actors.transport.files import TooLarge, downloads
from actors.transport.replies import excerpt
from actors.transport.settings import OutboundSettings

log = structlog.get_logger()

ALGORITHMS = ("RS256", "ES256")
LARGEST_KEY_SET = 1024 * 1024
# Seconds until the keys are fetched again, which is how long a withdrawn one goes on working.
FRESH_FOR = 300
# Anyone can send a token that names an unknown key, so the fetches that follow need a limit.
MOST_FETCHES, IN_SECONDS = 3, 15


class KeysUnavailable(Exception):
    pass


class KeySet:
    def __init__(self, url: str, outbound: OutboundSettings) -> None:
        self._url = url
        self._outbound = outbound
        self._keys: dict[str | None, PyJWK] = {}
        self._fresh_until = -math.inf
        self._failure: str | None = None
        self._fetches = deque([-math.inf], maxlen=MOST_FETCHES)
        self._finished = 0
        self._lock = trio.Lock()

    async def find(self, key_id: str | None) -> PyJWK | None:
        """Known keys stay in use while the provider is away. Raises `KeysUnavailable`."""
        if self._known(key_id) is None or (self._is_stale and not self._lock.locked()):
            await self._refresh()
        if (key := self._known(key_id)) is None and self._failure:
            raise KeysUnavailable(self._failure)
        return key

    @property
    def _is_stale(self) -> bool:
        return trio.current_time() > self._fresh_until

    def _known(self, key_id: str | None) -> PyJWK | None:
        if key_id is None and len(self._keys) == 1:
            return next(iter(self._keys.values()))
        return self._keys.get(key_id)

    async def _refresh(self) -> None:
        """Those who ask during a fetch share it."""
        finished = self._finished
        async with self._lock:
            now = trio.current_time()
            if self._finished > finished or now < self._fetches[0] + IN_SECONDS:
                return
            self._fetches.append(now)
            try:
                self._keys, self._failure = await fetch_keys(self._url, self._outbound), None
                self._fresh_until = trio.current_time() + FRESH_FOR
            except KeysUnavailable as error:
                log.warning("http.jwks_url gave no keys", error=str(error))
                self._failure, self._fresh_until = str(error), trio.current_time() + IN_SECONDS
            self._finished += 1


async def fetch_keys(url: str, outbound: OutboundSettings) -> dict[str | None, PyJWK]:
    """The keys that can verify a token, by their ids. Raises `KeysUnavailable`."""
    body = io.BytesIO()
    request = httpx.Request("GET", url, extensions={"file": body, "most_bytes": LARGEST_KEY_SET})
    try:
        async with downloads(outbound, guarded=False).connect() as transport:
            response = await transport.handle_async_request(request)
    except TooLarge:
        raise KeysUnavailable("its answer is larger than 1 MB") from None
    except httpx.TransportError as error:
        raise KeysUnavailable(excerpt(str(error))) from None
    if response.status_code != 200:
        raise KeysUnavailable(f"it answered with HTTP {response.status_code}")
    if not (keys := read_keys(body.getvalue())):
        raise KeysUnavailable(f"its answer is no key set with a key for {' or '.join(ALGORITHMS)}")
    return keys


def read_keys(document: bytes) -> dict[str | None, PyJWK]:
    """Providers list keys for encryption and for other algorithms too, which are passed over."""
    keys = {}
    with suppress(ValueError, RecursionError, TypeError, KeyError):
        for entry in json.loads(document)["keys"]:
            with suppress(PyJWTError, ValueError, TypeError, KeyError, AttributeError):
                key = PyJWK(entry)
                is_for_signatures = key.public_key_use in (None, "sig") and "d" not in entry
                if is_for_signatures and key.algorithm_name in ALGORITHMS:
                    keys[key.key_id] = key
    return keys
