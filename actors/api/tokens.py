"""Users' tokens: signed by the application with a shared secret, or by an identity provider."""

import math
import time
from typing import Any

import jwt
from attrs import frozen
from jwt.types import Options

from actors.api import jwks
from actors.api.auth import unauthorized
from actors.api.problems import RETRY_SOON, Problem
from actors.api.settings import HttpSettings
from actors.rules.caching import MEGABYTE, cached
from actors.rules.errors import PlanError
from actors.rules.parsing.ids import as_id
from actors.transport.settings import OutboundSettings

# As seconds this is the year 5138; as milliseconds, 1973.
LATEST_EXPIRY = 10**11
# Forgiven in "nbf" and "iat", which are often the present. An expiry is exact.
CLOCK_SKEW = 60
WORKSPACE_CLAIM = "tocsin_workspace"

_OPTIONS: Options = {
    "require": ["exp", "sub"],
    "verify_sub": False,  # It may be an integer.
    "verify_iat": False,  # It counts only after a revocation.
}


@frozen
class Token:
    user: str
    issued_at: float | None
    expires_at: float
    workspace: str | None  # The only one that it may touch.

    def check(self, revoked_at: float | None) -> None:
        """Raises a 401 unless it was issued since then. "iat" is usually in whole seconds."""
        if revoked_at is None:
            return
        if self.issued_at is None:
            raise _refused('this user\'s earlier tokens were revoked, so add the claim "iat" to it')
        if self.issued_at > time.time() + CLOCK_SKEW:  # It would outlive every revocation.
            raise _refused('"iat" must be the present time, in seconds')
        if not self.issued_at >= math.floor(revoked_at):
            raise _refused("it has been revoked")


class TokenReader:
    def __init__(self, settings: HttpSettings, outbound: OutboundSettings) -> None:
        self._settings = settings
        self._keys = jwks.KeySet(settings.jwks_url, outbound) if settings.jwks_url else None

    async def read(self, text: str) -> Token:
        """Raises a 401, or a 503 while the provider's keys cannot be had."""
        try:
            claims = await self._claims(text)
            user, workspace = as_id(claims["sub"], '"sub"'), None
            # A null is refused too: it is more likely a slip than a wish to grant every workspace.
            if WORKSPACE_CLAIM in claims:
                workspace = as_id(claims[WORKSPACE_CLAIM], f'"{WORKSPACE_CLAIM}"')
        except jwt.InvalidAudienceError:
            raise _refused('http.audience must be set to its "aud"') from None
        except (jwt.PyJWTError, PlanError) as error:
            raise _refused(str(error)) from None
        except (OverflowError, RecursionError, TypeError, ValueError):
            raise _refused("it is malformed") from None
        except jwks.KeysUnavailable:
            detail = "http.jwks_url gave no keys; the daemon's log has the cause"
            raise Problem(503, detail, RETRY_SOON) from None
        expiry, issued_at = claims["exp"], claims.get("iat")
        if not isinstance(expiry, int | float) or expiry > LATEST_EXPIRY:
            raise _refused('"exp" must be a number of seconds')
        if expiry <= time.time():
            raise _refused("it has expired")
        return Token(
            user, issued_at if isinstance(issued_at, int | float) else None, expiry, workspace
        )

    async def _claims(self, text: str) -> dict[str, Any]:
        settings = self._settings
        if self._keys and (header := jwt.get_unverified_header(text)).get("alg") in jwks.ALGORITHMS:
            if (key := await self._keys.find(header.get("kid"))) is None:
                raise _refused('its "kid" names none of the keys at http.jwks_url')
            # With no `audience`, a token that has one is refused: it may be for another service.
            return jwt.decode(
                text,
                key,
                algorithms=jwks.ALGORITHMS,
                options=_OPTIONS,
                issuer=settings.issuer,
                audience=settings.audience,
                leeway=CLOCK_SKEW,
            )
        if settings.user_token_secret:
            return _signed_claims(text, settings.user_token_secret)
        if self._keys:
            raise _refused(f"it must be signed with {' or '.join(jwks.ALGORITHMS)}")
        raise unauthorized(
            "this route is closed, since neither http.user_token_secret nor http.jwks_url is set"
        )


@cached(2 * MEGABYTE)
def _signed_claims(text: str, secret: str) -> dict[str, Any]:
    """A page uses its token many times. It stays good until it expires, which `read` checks."""
    # The secret is for Tocsin alone, so any audience will do.
    options: Options = {**_OPTIONS, "verify_aud": False}
    return jwt.decode(text, secret, ["HS256"], options, leeway=CLOCK_SKEW)


def _refused(cause: str) -> Problem:
    return unauthorized(f"the user token was refused: {cause}")
