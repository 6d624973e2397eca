"""A token endpoint for the client credentials grant (RFC 6749, section 4.4)."""

import secrets
import time
from collections.abc import Mapping
from typing import ClassVar
from urllib.parse import parse_qsl

import attrs

from commands.sandbox.faults import Answer
from commands.sandbox.records import Arrival, Request
from commands.sandbox.serving.https import HttpsStandIn


@attrs.frozen(kw_only=True)
class Grant(Arrival):
    access_token: str = attrs.field(repr=False)


class ClientCredentials(HttpsStandIn[Grant]):
    name = "smtp oauth"
    errors: ClassVar[Mapping[str, Answer]] = {
        name: Answer(status, {"error": name})
        for name, status in [
            ("invalid_request", 400),
            ("unsupported_grant_type", 400),
            ("invalid_scope", 400),
            ("unauthorized_client", 400),
            ("invalid_client", 401),
            ("temporarily_unavailable", 503),
        ]
    }

    def __init__(self) -> None:
        super().__init__()
        self.client_id = secrets.token_hex(8)
        self.client_secret = f"{secrets.token_urlsafe(12)}+&="  # Wrong unless it is form-encoded.
        self.scope = "https://mail.example.org/.default"
        self.expires_in = 3599
        self._expiries: dict[str, float] = {}

    @property
    def settings(self) -> dict[str, str]:
        """The keys of `[email.smtp.oauth]`."""
        return {
            "token_url": f"{self.url}/token",
            "client_id": self.client_id,
            "client_secret": self.client_secret,
            "scope": self.scope,
        }

    def is_valid(self, token: str) -> bool:
        return self._expiries.get(token, 0) > time.time()

    def expire_tokens(self) -> None:
        self._expiries.clear()

    def addresses(self, request: Request) -> tuple[str, ...]:
        return (self.client_id,)

    def handle(self, request: Request) -> Answer:
        shape = request.method, request.target, request.media_type
        if shape != ("POST", "/token", "application/x-www-form-urlencoded"):
            raise self.error("invalid_request", "not a form posted to /token")
        fields = parse_qsl(request.body.decode(errors="replace"), keep_blank_values=True)
        form = dict(fields)
        if len(form) < len(fields) or "authorization" in request.headers:
            raise self.error("invalid_request", "something is given twice")
        if form.get("grant_type") != "client_credentials":
            raise self.error("unsupported_grant_type")
        if [form.get("client_id"), form.get("client_secret")] != [
            self.client_id,
            self.client_secret,
        ]:
            raise self.error("invalid_client")
        if form.get("scope") != self.scope:
            raise self.error("invalid_scope")
        token = secrets.token_urlsafe(1500)  # Microsoft's are about this long.
        self._expiries = {old: until for old, until in self._expiries.items() if self.is_valid(old)}
        self._expiries[token] = time.time() + self.expires_in
        self.accept(Grant(address=self.client_id, request=request, access_token=token))
        return Answer(
            200, {"access_token": token, "expires_in": self.expires_in, "token_type": "Bearer"}
        )
