"""What `doctor` asks of the identity provider."""

from actors.api import jwks
from actors.delivery.findings import Finding
from actors.rules.text.phrasing import counted
from commands.config.settings import Config


async def check_key_set(config: Config) -> list[Finding]:
    if not (config.http and config.http.jwks_url):
        return []
    try:
        keys = await jwks.fetch_keys(config.http.jwks_url, config.outbound)
    except jwks.KeysUnavailable as error:
        fix = "use the jwks_uri in your provider's /.well-known/openid-configuration"
        return [Finding("http", False, f"http.jwks_url gave no keys: {error}", fix)]
    message = f"http.jwks_url has {counted(len(keys), 'key')}"
    if config.http.issuer is None:
        return [Finding("http", True, f"{message}, and any issuer is accepted", "set http.issuer")]
    return [Finding("http", True, message)]
