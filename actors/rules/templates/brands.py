"""What templates see of the brand."""

from actors.rules.templates.dialect import for_templates
from storage.records import Brand, Json

# Where relative links start, even if the payload has a `brand`. No template can spell it.
APP_URL = "app url"


def with_brand(variables: Json, brand: Brand) -> Json:
    """A payload's own `brand` stays. A path can follow `app_url`, which has no final slash."""
    shown = brand._replace(app_url=brand.app_url and brand.app_url.rstrip("/"))
    return {"brand": for_templates(shown._asdict()), **variables, APP_URL: brand.app_url}
