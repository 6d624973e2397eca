"""The services that send email. A new one is a module, and a line here."""

from actors.media.email.providers.base import EmailProvider
from actors.media.email.providers.mailgun import Mailgun
from actors.media.email.providers.postmark import Postmark
from actors.media.email.providers.resend import Resend
from actors.media.email.providers.sendgrid import SendGrid
from actors.media.email.providers.ses import Ses
from actors.media.email.providers.smtp import Smtp

__all__ = ["PROVIDERS", "EmailProvider", "Smtp"]

# In the usual order of preference.
PROVIDERS: list[type[EmailProvider]] = [
    Resend,
    Ses,
    Postmark,
    SendGrid,
    Mailgun,
    Smtp,
]
