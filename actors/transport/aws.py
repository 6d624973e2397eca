"""Finds credentials for AWS and signs requests with them, both by botocore."""

from collections.abc import Mapping
from typing import Any

import trio

from actors.transport.replies import excerpt

BODY_HASH = "X-Amz-Content-SHA256"


class NoCredentials(Exception):
    pass


def endpoint(service: str, region: str) -> str:
    return f"https://{service}.{region}.amazonaws.com{'.cn' if region.startswith('cn-') else ''}"


class Signer:
    """Without `keys`, it uses what botocore finds: the environment's, a profile's or a role's.

    botocore is an optional extra and slow to import, so it is imported when first needed.
    """

    def __init__(self, keys: tuple[str, str] | None) -> None:
        self._keys = keys
        self._credentials: Any = None
        self._finding = trio.Lock()

    def forget(self) -> None:
        """A role's credentials can be revoked before they expire, so they are then found anew."""
        self._credentials = None

    async def sign(
        self, method: str, url: str, headers: Mapping[str, str], service: str, region: str
    ) -> dict[str, str]:
        """The headers to send. If there is a body, `headers` must have its `BODY_HASH`."""
        credentials = await self._current()
        from botocore.auth import S3SigV4Auth, SigV4Auth
        from botocore.awsrequest import AWSRequest

        request = AWSRequest(method, url, dict(headers))
        (S3SigV4Auth if service == "s3" else SigV4Auth)(credentials, service, region).add_auth(
            request
        )
        return dict(request.headers)

    async def _current(self) -> Any:
        if self._keys and self._credentials:
            return self._credentials
        async with self._finding:
            # On a thread, since botocore blocks while it asks for a role's or renews them.
            return await trio.to_thread.run_sync(self._find, abandon_on_cancel=True)

    def _find(self) -> Any:
        try:
            import botocore.auth
            import botocore.credentials
            import botocore.session
        except ImportError:
            raise NoCredentials("botocore is not installed") from None
        try:
            if (found := self._credentials) is None and self._keys:
                found = botocore.credentials.Credentials(*self._keys)
            self._credentials = found = found or botocore.session.Session().get_credentials()
            frozen = found and found.get_frozen_credentials()
        except Exception as error:  # Each source of credentials fails in ways of its own.
            raise NoCredentials(excerpt(f"{type(error).__name__}: {error}")) from None
        if not frozen:
            raise NoCredentials("no credentials for AWS were found")
        return frozen
