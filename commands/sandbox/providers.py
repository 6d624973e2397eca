"""Starts all the stand-ins together, and says how to point a daemon at them."""

import contextlib
import json
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import trio

from commands.sandbox.email.mailgun import MailgunService
from commands.sandbox.email.postmark import PostmarkService
from commands.sandbox.email.resend import ResendService
from commands.sandbox.email.sendgrid import SendGridService
from commands.sandbox.email.ses import SesService
from commands.sandbox.email.smtp import SmtpServer
from commands.sandbox.messaging.discord import DiscordService
from commands.sandbox.messaging.slack import SlackService
from commands.sandbox.messaging.slack_api import SlackApiService
from commands.sandbox.messaging.teams import TeamsService
from commands.sandbox.messaging.telegram import TelegramService
from commands.sandbox.messaging.twilio import TwilioService
from commands.sandbox.messaging.webhooks import WebhookReceiver
from commands.sandbox.push.apns import ApnsService
from commands.sandbox.push.expo import ExpoService
from commands.sandbox.push.fcm import FcmService
from commands.sandbox.push.web_push import WebPushService
from commands.sandbox.serving.https import HttpsStandIn
from commands.sandbox.serving.network import Authority


class Sandbox:
    def __init__(self, directory: Path) -> None:
        self.authority = Authority(directory)
        self.ca_file = self.authority.ca_file
        self.web_push = WebPushService()
        self.fcm = FcmService()
        self.apns = ApnsService()
        self.expo = ExpoService()
        self.webhooks = WebhookReceiver()
        self.slack = SlackService()
        self.discord = DiscordService()
        self.teams = TeamsService()
        self.resend = ResendService()
        self.ses = SesService()
        self.postmark = PostmarkService()
        self.sendgrid = SendGridService()
        self.mailgun = MailgunService()
        self.smtp = SmtpServer()
        self.mail_services = (self.resend, self.ses, self.postmark, self.sendgrid, self.mailgun)
        self.twilio = TwilioService()
        self.slack_api = SlackApiService()
        self.telegram = TelegramService()
        self.stand_ins = [
            each for each in vars(self).values() if isinstance(each, HttpsStandIn | SmtpServer)
        ]

    def configuration(self, *, email: str | None = None) -> dict[str, Any]:
        """Settings nested as in tocsin.toml. Mail goes by `email`, or else by Resend and SMTP."""
        mailers = {each.name: each.settings for each in self.mail_services}
        mailers["smtp"] = {"url": self.smtp.url}
        return {
            "outbound": {"ca_file": str(self.ca_file), "allow_networks": ["127.0.0.0/8"]},
            "push": {
                "web": {"subject": self.web_push.subject, "private_key": self.web_push.private_key},
                "fcm": {
                    "service_account": json.dumps(self.fcm.service_account),
                    "base_url": self.fcm.url,
                },
                "apns": {
                    "auth_key": self.apns.auth_key,
                    "key_id": self.apns.key_id,
                    "team_id": self.apns.team_id,
                    "topic": self.apns.topic,
                    "base_url": self.apns.url,
                    "sandbox_base_url": self.apns.sandbox_url,
                },
                "expo": {"access_token": self.expo.access_token, "base_url": self.expo.url},
            },
            "email": {
                "from": "Tocsin <notifications@example.org>",
                **{name: mailers[name] for name in ([email] if email else ["resend", "smtp"])},
            },
            "slack": self.slack_api.settings(),
            "telegram": self.telegram.settings,
            "sms": {
                "twilio": {
                    "account_sid": self.twilio.account_sid,
                    "auth_token": self.twilio.auth_token,
                    "from": self.twilio.number,
                    "rate": self.twilio.rate,
                    "whatsapp_from": self.twilio.whatsapp_number,
                    "base_url": self.twilio.url,
                },
            },
        }

    def clear_faults(self) -> None:
        for stand_in in (*self.stand_ins, self.fcm.oauth, self.smtp.oauth):
            stand_in.clear_faults()


@contextlib.asynccontextmanager
async def open_sandbox(directory: Path, *, keep: int | None = None) -> AsyncIterator[Sandbox]:
    """Runs the stand-ins, each retaining its last `keep` records. The CA goes in `directory`."""
    sandbox = Sandbox(directory)
    async with trio.open_nursery() as nursery:
        for stand_in in sandbox.stand_ins:
            stand_in.keep = keep
            await stand_in.start(nursery, sandbox.authority)
        yield sandbox
        nursery.cancel_scope.cancel()
