"""A token endpoint for the client credentials grant (RFC 6749, section 4.4)."""

import secrets
from collections.abc import Mapping
from typing import ClassVar

from commands.sandbox.faults import Answer
from commands.sandbox.records import Request
from commands.sandbox.serving.tokens import TokenEndpoint


class ClientCredentials(TokenEndpoint):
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

    @property
    def settings(self) -> dict[str, str]:
        """The keys of `[email.smtp.oauth]`."""
        return {
            "token_url": f"{self.url}/token",
            "client_id": self.client_id,
            "client_secret": self.client_secret,
            "scope": self.scope,
        }

    def addresses(self, request: Request) -> tuple[str, ...]:
        return (self.client_id,)

    def handle(self, request: Request) -> Answer:
        form = self.form(request)
        if form.get("grant_type") != "client_credentials":
            raise self.error("unsupported_grant_type")
        login = form.get("client_id"), form.get("client_secret")
        if login != (self.client_id, self.client_secret):
            raise self.error("invalid_client")
        if form.get("scope") != self.scope:
            raise self.error("invalid_scope")
        return self.issue(request, secrets.token_urlsafe(1500))  # Microsoft's are about this long.
