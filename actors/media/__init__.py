"""The media, which carry a notification beyond the inbox. A new one is a package, and a line here.

The configuration, the catalog's keys, the tree, the filters and the reports are all built from
this list. Every command imports it, so a medium imports its dispatcher only when it makes one.
"""

from typing import Any

from actors.delivery.hooks import Hook
from actors.delivery.provider import Provider
from actors.media.contacts import ContactForm
from actors.media.email.medium import Email
from actors.media.medium import Medium, ProviderHints
from actors.media.push.medium import Push
from actors.media.slack.medium import Slack
from actors.media.sms.medium import Sms
from actors.media.telegram.medium import Telegram
from actors.media.webhooks.medium import Webhooks
from actors.media.whatsapp.medium import WhatsApp
from actors.rules.catalog.forms import EnvelopeForm
from actors.rules.policy.preferences import Cell

MEDIA: list[type[Medium]] = [
    Push,
    Email,
    Sms,
    Webhooks,
    Slack,
    Telegram,
    WhatsApp,
]


def all_platforms() -> dict[str, type[Medium]]:
    return {platform: medium for medium in MEDIA for platform in medium.platforms}


def all_providers() -> dict[str, ProviderHints]:
    return {name: hints for medium in MEDIA for name, hints in medium.provider_hints().items()}


def envelope_forms() -> list[EnvelopeForm]:
    return [medium.envelope for medium in MEDIA if medium.envelope]


def account_providers() -> list[type[Provider[Any]]]:
    """Those with which a workspace may have its own account."""
    return [each for medium in MEDIA for each in medium.providers if each.account_name]


def all_hooks() -> list[Hook]:
    hooks = [each.hook for medium in MEDIA for each in medium.providers if each.hook]
    return hooks + [hook for medium in MEDIA for hook in medium.hooks]


def switches() -> list[str]:
    """The media that a person can turn off."""
    return [medium.name for medium in MEDIA if medium.has_switch]


def contact_forms() -> dict[str, ContactForm]:
    return {medium.name: medium.contact for medium in MEDIA if medium.contact}


def grid_columns() -> dict[str, tuple[Cell, ...]]:
    """The media of the preference grid, with the values that each one's cells may have."""
    return {medium.name: medium.cells for medium in MEDIA if medium.has_switch}
