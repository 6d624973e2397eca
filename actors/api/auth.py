"""The credential that a request bears, and whether it is one of the configured keys."""

import hashlib
import hmac

from starlette.requests import Request

from actors.api.problems import Problem


def unauthorized(detail: str) -> Problem:
    return Problem(401, detail, {"WWW-Authenticate": "Bearer"})


def is_key(given: str, key: str) -> bool:
    """Compares hashes, so that the time taken does not even tell the key's length."""
    return hmac.compare_digest(
        hashlib.sha256(given.encode()).digest(), hashlib.sha256(key.encode()).digest()
    )


def require_key(request: Request, key: str | None, name: str) -> None:
    """Raises a 401 unless the request bears `key`, which is the setting `http.<name>`."""
    if key is None:
        raise unauthorized(f"this route is closed, since http.{name} is not configured")
    if not is_key(bearer(request), key):
        raise unauthorized(f"that is not the {name}")


def bearer(request: Request) -> str:
    scheme, _, credential = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not credential.strip():
        raise unauthorized('send the header "Authorization: Bearer …"')
    return credential.strip()
