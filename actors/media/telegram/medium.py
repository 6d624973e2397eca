"""Telegram: each inbox row goes to the chat that its user has connected to the bot."""

from typing import ClassVar

import structlog
from attrs import frozen

from actors.delivery.account import Account
from actors.delivery.findings import Finding
from actors.delivery.hooks import HookCall
from actors.delivery.tracking import TrackingEvent
from actors.media.contacts import ContactForm
from actors.media.medium import Shared
from actors.media.messengers.dispatcher import MessengerDispatcher
from actors.media.messengers.medium import Messenger, MessengerSettings
from actors.media.messengers.provider import DirectMessage
from actors.media.telegram.provider import NO_CHAT, BotApi, TelegramAccount
from actors.media.telegram.text import fitted
from actors.media.telegram.updates import BLOCKED, LinkOpened
from actors.media.webhooks.posts.text import Post
from storage.directory import contacts

log = structlog.get_logger()


@frozen(kw_only=True, slots=False)
class TelegramSettings(MessengerSettings, TelegramAccount):
    pass


class TelegramDispatcher(MessengerDispatcher):
    async def track(
        self, account: Account[DirectMessage], event: TrackingEvent, call: HookCall
    ) -> None:
        if not isinstance(event, LinkOpened):
            await super().track(account, event, call)
        elif await contacts.use_link(call.database, event.token, Telegram.name, event.chat_id):
            log.info("a user connected Telegram")
        else:
            log.info("a Telegram link was opened that has been used, has expired or is unknown")


class Telegram(Messenger):
    name = section = "telegram"
    settings_type = TelegramSettings
    platforms: ClassVar = {"telegram": "Telegram"}
    providers = (BotApi,)
    dispatcher_type = TelegramDispatcher
    contact = ContactForm(
        label="Telegram", pattern="-?[1-9][0-9]{0,17}", in_words="a chat id, which is a number"
    )
    revivable = tuple(reason for reason in NO_CHAT.values() if reason != BLOCKED)
    final_suppressions = (BLOCKED,)

    def __init__(self, settings: TelegramSettings, shared: Shared) -> None:
        super().__init__(settings, shared)
        if self.receivers:  # A link is of no use unless we hear that it was opened.
            bot = self._dispatcher.accounts.operators[BotApi.name].provider
            assert isinstance(bot, BotApi)
            self.linker = bot.link

    @classmethod
    def as_shown(cls, post: Post) -> Post:
        return fitted(post)

    async def check(self) -> list[Finding]:
        findings = await super().check()
        if self.configured and not self.receivers:
            message = "nobody can connect Telegram, and its word of a block goes unheard"
            fix = "set telegram.webhook_secret and [http]; see docs/messengers.md"
            findings.append(Finding(self.name, True, message, fix))
        return findings
