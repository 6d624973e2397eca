"""A provider's account with its stand-in, used directly, with no daemon and no database."""

from contextlib import asynccontextmanager

from actors.delivery.hooks import HookCall, HookRefused
from actors.delivery.provider import Context
from actors.media.email.content.letters import Letter
from actors.media.email.providers import PROVIDERS
from actors.rules.parsing.named_addresses import NamedAddress
from actors.transport.network import Network
from actors.transport.settings import OutboundSettings

LETTER = Letter(
    sender=NamedAddress("Acme", "news@example.org"),
    to="ada@example.net",
    message_id="<1@example.org>",
    subject="News",
    text="Some news.",
    html="<p>Some news.</p>",
    headers={},
    reference=f"1-{'0' * 32}",
)


@asynccontextmanager
async def account(sandbox, name, *, workspace=None, **changes):
    [kind] = [each for each in PROVIDERS if each.name == name]
    network = Network(OutboundSettings(ca_file=sandbox.ca_file), guarded=False)
    settings = kind.Settings(**getattr(sandbox, name).settings | changes)
    async with network.connect():
        yield kind(settings, Context(network=network, database=None, workspace=workspace))


async def send(provider, letter=LETTER):
    async with provider.prepare(letter) as prepared:
        return await provider.send(prepared, lambda: None)


async def read(provider, hook):
    """The events of a call, or the status with which it is refused."""
    call = HookCall(headers=hook.headers, query="", body=hook.body, database=None)
    try:
        return list(await provider.read_webhook(call))
    except HookRefused as refusal:
        return refusal.status
