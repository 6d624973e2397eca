"""Push: each inbox row goes to its user's devices, at once or after a wait."""

import json
from collections.abc import Iterator, Sequence
from typing import ClassVar

from attrs import evolve

from actors.delivery.attempts import Checked
from actors.delivery.findings import Finding
from actors.media.following import InboxFollower, followed_rows
from actors.media.medium import ProviderHints, Shared, WouldGet
from actors.media.previews import Scene, Shown
from actors.media.push.settings import PushSettings
from actors.rules.displays import OPTIONS, Display
from actors.rules.policy.fence import Fence
from actors.rules.policy.gate import Gate, Reason
from actors.rules.policy.summaries import Message
from actors.rules.text.phrasing import in_a_row, moment
from actors.rules.tokens.read_tokens import sign_read_token
from storage.api import inbox
from storage.connection import installation
from storage.fanout.pages import Page
from storage.records import (
    NO_WORKSPACE,
    Brand,
    Content,
    Delivery,
    Device,
    Json,
    Recipient,
    Workspace,
)

UNCONFIGURED_FIX = "set that, if you have such devices; docs/configuration.md lists the keys"

HINTS = {
    "web": ProviderHints("web", {"subject": "push.web.subject", "": "push.web.private_key"}),
    "fcm": ProviderHints("android", {"": "push.fcm.service_account"}),
    "apns": ProviderHints(
        "ios", {"topic": "push.apns.topic", "": "push.apns.auth_key, key_id and team_id"}
    ),
    "expo": ProviderHints("expo", {"": "push.expo.access_token"}),
}


class Push(InboxFollower):
    name = section = "push"
    settings_type = PushSettings
    platforms: ClassVar = {
        "web": "web push",
        "android": "Android push",
        "ios": "iOS push",
        "expo": "Expo push",
    }
    destination = Device

    def __init__(self, settings: PushSettings, shared: Shared) -> None:
        from actors.media.push.dispatcher import PushDispatcher  # Only a daemon needs it.
        from actors.media.push.expo.receipts import ExpoReceipts

        super().__init__(settings, shared)
        dispatcher = PushDispatcher(settings, shared.outbound, shared.app_url)
        self.dispatcher = self._dispatcher = dispatcher
        self.limits = settings.limits
        self.health = dispatcher.health
        self.active_delay = settings.active_delay or 0
        self._sends_badge = settings.badge
        self._signing_key: bytes | None = None
        self.configured = dispatcher.platforms
        self.vapid_public_key = dispatcher.vapid_public_key
        if dispatcher.expo:
            receipts = ExpoReceipts(
                settings, shared.outbound, shared.database, dispatcher.expo.health
            )
            self.jobs = [(receipts.job, receipts.interval)]

    def unreachable(
        self, who: Recipient, address: str | None = None, workspace: Workspace = NO_WORKSPACE
    ) -> str | None:
        if not who.platforms:
            return Reason.NO_DEVICE
        return Reason.PROVIDER_UNCONFIGURED if self.configured.isdisjoint(who.platforms) else None

    def send_now(self, page: Page, who: Recipient, content: Content, gate: Gate) -> None:
        page.to_devices.append(who.id)
        page.devices_stale_at = page.devices_stale_at or self.limits.stale_at(gate.at)

    def partly_unreachable(self, who: Recipient) -> str | None:
        return None if self.configured.issuperset(who.platforms) else Reason.PROVIDER_UNCONFIGURED

    def is_allowed(self, fence: Fence, user_id: str | None, address: str | None) -> bool:
        return fence.allows_user(user_id)

    def foresee(self, page: Page, brand: Brand) -> Iterator[WouldGet]:
        contents, pushed = page.contents, set(page.to_devices)
        waiting = {
            user_id
            for arrival, users in page.arrivals.items()
            if arrival.key.medium == self.name
            for user_id in users
        }
        for user_id, variant, reason in page.rows:
            if user_id in pushed:
                yield WouldGet(user_id, self.name, contents[variant])
            elif user_id not in waiting:
                yield WouldGet(user_id, self.name, reason=reason)

    def with_row(self, delivery: Delivery[Device], message: Message) -> Delivery[Device]:
        item, text = message.shown[-1]
        delivery = evolve(delivery, content=text.content, data=json.loads(text.data or "null"))
        if text.counted_in is None:
            return delivery
        # Each push for a counted row replaces the last on the device, though the row's id changes.
        return evolve(delivery, notification_id=item.notification_id, tag=f"b{text.counted_in}")

    async def recheck(self, batch: Sequence[Delivery[Device]]) -> list[Checked]:
        """Adds what is not stored: a browser's read receipt, and the unread count of the moment."""
        database = self.shared.database
        key = self._signing_key = self._signing_key or await installation.signing_key(database)
        devices = [each.target.id for each in batch]
        badges = await inbox.badges(database, devices) if self._sends_badge else {}
        for each in batch:
            each.badge = badges.get(each.target.id)
            each.read_token = sign_read_token(key, each.id) if each.platform == "web" else None
        return await super().recheck(batch)

    @classmethod
    def provider_hints(cls) -> dict[str, ProviderHints]:
        return HINTS

    async def check(self) -> list[Finding]:
        return await self._dispatcher.check_credentials() + [
            Finding(each.name, True, f"no push goes out: {each.reason}", UNCONFIGURED_FIX)
            for each in self.health
            if each.state == "unconfigured"
        ]

    async def compose_sample(self) -> str | None:
        platforms = await self._dispatcher.compose_samples(self.shared.catalog.brand)
        return f"a push for {in_a_row(platforms)}" if platforms else None

    @classmethod
    def preview(cls, settings: PushSettings, scene: Scene) -> Iterator[Shown]:
        for row in followed_rows(scene):
            body = row.content.body[: cls.longest_body]
            display = Display.of(row.content)
            options = {
                f"{table}.{key}": value
                for table, keys in OPTIONS.items()
                for key in keys
                if (value := getattr(display, f"{table}_{key}"))
            }
            yield evolve(row.shown, medium=cls.name, look="banner", body=body, details=options)

    @classmethod
    def notes(cls, user: Json) -> Iterator[tuple[bool, str]]:
        if not user["devices"]:
            yield True, "no device is registered, so they get no push"
        for device in user["devices"]:
            name = f"device {device['id']} ({device['platform']})"
            if device["active"]:
                yield False, f"{name} is active"
            else:
                since, why = moment(device["deactivated_at"]), device["deactivated_reason"]
                yield True, f"{name} has been inactive since {since}: {why}"
