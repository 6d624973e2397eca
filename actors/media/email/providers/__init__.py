"""The services that send email. A new one is a module, and a line here."""

from actors.media.email.providers.base import EmailProvider
from actors.media.email.providers.resend import Resend
from actors.media.email.providers.smtp import Smtp

__all__ = ["PROVIDERS", "EmailProvider", "Smtp"]

# In the usual order of preference.
PROVIDERS: list[type[EmailProvider]] = [
    Resend,
    Smtp,
]
