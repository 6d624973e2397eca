"""The OAuth client whose tokens log in to an SMTP server, by XOAUTH2."""

from attrs import field, frozen

from actors.transport.requests import configured_url
from supervision.settings import SettingError, optional, secret


@frozen(kw_only=True)
class OAuthSettings:
    token_url: str | None = optional()
    client_id: str | None = optional()
    client_secret: str | None = secret()
    scope: str | None = optional()


@frozen
class OAuthClient:
    token_uri: str
    _form: dict[str, str] = field(repr=False)

    @classmethod
    def parse(cls, settings: OAuthSettings) -> "OAuthClient":
        token_uri = (settings.token_url or "").strip()
        configured_url("oauth.token_url", token_uri)  # A final slash may matter, so it stays.
        form = {"grant_type": "client_credentials"}
        required = {"client_id": settings.client_id, "client_secret": settings.client_secret}
        for key, value in required.items():
            if not value:
                raise SettingError(f"oauth.{key}", "is needed to ask for access tokens")
            form[key] = value
        if settings.scope:
            form["scope"] = settings.scope
        return cls(token_uri, form)

    def grant(self, now: int) -> dict[str, str]:
        return self._form

    def refusal(self, error: str) -> str:
        return f"the token endpoint refused our client ({error}); check [email.smtp.oauth]"
