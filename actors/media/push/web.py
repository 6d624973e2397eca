"""Web Push: RFC 8030 requests with RFC 8291 bodies, to whichever service a browser names."""

import time
from functools import lru_cache, partial
from importlib import import_module

import httpx
import trio
from attrs import evolve

from actors.delivery.breaker import FIRST_PROBE_AFTER, MOST_PAUSED_KEYS, Suspects
from actors.delivery.findings import Finding
from actors.media.push.encryption import Unencrypted
from actors.media.push.links import home_of, navigate, whole_url
from actors.media.push.payloads import Packer, own_data, tag, with_display
from actors.media.push.provider import BreakerByKey, Clock
from actors.media.push.vapid import TOKEN_LIFE, Vapid
from actors.rules.displays import PLAIN, Display
from actors.rules.text.links import path_of
from actors.transport.client import Transport
from actors.transport.replies import excerpt, json_object, retry_after
from actors.transport.requests import Unsendable, configured_url, post, split_url
from actors.transport.settings import OutboundSettings
from storage.records import Delivery, Device, Json, Outcome, Priority, Verdict

# Firefox on Android takes less than the standard allows, and its endpoints look like any other.
LARGEST_PLAINTEXT = 2600
STANDARD_PLAINTEXT = 3993
# Devices that subscribed under another key are refused for good, and would wait for ever.
LONGEST_PAUSE = 3 * 86_400
# Apple forbids renewing more often than hourly.
RENEW_TOKEN_AFTER = TOKEN_LIFE / 2

BY_STATUS = {400: Verdict.DROP, 404: Verdict.GONE, 410: Verdict.GONE, 413: Verdict.DROP}
# Apple alone says when the fault lies in our credentials rather than in one subscription.
BAD_CREDENTIALS = ("BadJwtToken", "BadAuthorizationHeader", "BadVapidPublicKey")
# Arbitrary: more than one person's stale browsers, fewer than a real audience.
DEVICES_TO_PAUSE = 5
# Microsoft answers 2xx even for a push that it discards, and says so in X-WNS-Status.
BY_WNS_STATUS = {"dropped": Verdict.DROP, "channelthrottled": Verdict.RETRY}

_SENT = Outcome(Verdict.SENT)


class WebPush:
    def __init__(
        self,
        vapid: Vapid,
        outbound: OutboundSettings,
        app_url: str | None,
        clock: Clock = time.time,
    ) -> None:
        import_module("pywebpush")  # Or the first push would hold up the event loop.
        self.transport = Transport(outbound, guarded=True, bursts=True)
        self.health = BreakerByKey("web", clock)
        self._vapid = vapid
        self._app_url = configured_url("app_url", app_url) + "/" if app_url else None
        self._clock = clock
        self._packer = Packer(lambda data: data.items())
        self._service = lru_cache(MOST_PAUSED_KEYS)(lambda _key: _Service())

    def allowance(self, concurrency_key: str) -> int | None:
        """A pause never closes a whole service. `request` holds only the devices that were refused,
        and a push to any other may still prove our key good.
        """
        return None

    async def prepare(self) -> None:
        return None

    def request(self, delivery: Delivery[Device], ttl: int) -> Unencrypted | Outcome:
        device, key, now = delivery.target, delivery.concurrency_key, self._clock()
        service = self._service(key)
        if (pause := self.health.keys.paused.get(key)) and device.id in service.suspects:
            if delivery.enqueued_at and now - delivery.enqueued_at.timestamp() > LONGEST_PAUSE:
                return Outcome(Verdict.DROP, pause.reason)
            if wait := pause.probe_in:
                return Outcome(Verdict.DEFERRED, pause.reason, retry_after=wait)
            pause.observe(Outcome(Verdict.DEFERRED))  # This push is the probe: put the next off.

        origin, target = split_url(device.address)
        try:
            plaintext = with_display(delivery, self._pack)
        except Unsendable:  # A long URL. Most browsers are better than none.
            plaintext = self._pack_with_one_url(delivery)
        urgency = "normal" if delivery.priority is Priority.BULK else "high"
        headers = service.headers(self._vapid, origin, now, ttl, urgency)
        return Unencrypted(post(origin, headers, b"", target=target), plaintext, device)

    def outcome(
        self, delivery: Delivery[Device], request: httpx.Request, response: httpx.Response
    ) -> Outcome:
        device, status = delivery.target, response.status_code
        service = self._service(delivery.concurrency_key)
        if 200 <= status < 300:
            service.suspects.taken(trio.current_time(), device.id)
            return _discarded(response) or _SENT

        # Microsoft explains itself in a header. Some services quote the endpoint back.
        words = response.read() or response.headers.get("x-wns-error-description", "")
        target = request.extensions["target"].decode()
        outcome = Outcome(
            BY_STATUS.get(status, Verdict.RETRY),
            f"http_{status}",
            excerpt(words, hide=[target]) or None,
            retry_after(response),
        )
        reason = json_object(response).get("reason")
        explicit = reason in BAD_CREDENTIALS
        if (explicit or status in (401, 403)) and service.blames_our_key(device, explicit):
            return evolve(
                outcome,
                verdict=Verdict.PAUSED,
                reason=f"VAPID credentials refused ({reason if explicit else outcome.reason}); "
                "check push.web.private_key, push.web.subject and the clock",
                retry_after=max(outcome.retry_after, FIRST_PROBE_AFTER),
            )
        return outcome

    def observe(self, concurrency_key: str, outcome: Outcome) -> None:
        self.health.observe_key(concurrency_key, outcome)

    async def check(self) -> Finding:
        return Finding(
            "web", True, f"the key and subject are valid; browsers need {self._vapid.public_key}"
        )

    def _pack(self, delivery: Delivery[Device], display: Display) -> bytes:
        render = partial(_render, delivery, display, self._home(delivery))
        return self._packer.pack(delivery, own_data(delivery), render, LARGEST_PLAINTEXT)

    def _pack_with_one_url(self, delivery: Delivery[Device]) -> bytes:
        """With no `navigate`, the service worker cannot learn the path of `app_url` elsewhere."""
        data, home = own_data(delivery), self._home(delivery)
        if path_of(home):
            data["url"] = whole_url(home, data["url"])
        render = partial(_render, delivery, PLAIN, None)
        return self._packer.pack(delivery, data, render, STANDARD_PLAINTEXT)

    def _home(self, delivery: Delivery[Device]) -> str | None:
        return home_of(delivery.brand.app_url) or self._app_url


def _discarded(response: httpx.Response) -> Outcome | None:
    if "x-wns-status" not in response.headers:  # Much quicker than `get`, which raises inside.
        return None
    status = response.headers["x-wns-status"].lower()
    if status not in BY_WNS_STATUS:
        return None
    words = excerpt(response.headers.get("x-wns-error-description", ""))
    return Outcome(BY_WNS_STATUS[status], f"wns_{status}", words or None, retry_after(response))


def _render(
    delivery: Delivery[Device],
    display: Display,
    home: str | None,
    title: str,
    body: str,
    data: Json,
) -> Json:
    """Declarative if there is a `home`. Without one, the service worker resolves the URLs."""
    shown: dict[str, object] = {"title": title, "body": body, "tag": tag(delivery), "data": data}
    message: dict[str, object] = {"notification": shown}
    if image := display.image and (whole_url(home, display.image) if home else display.image):
        shown["image"] = image
    if display.actions:
        shown["actions"] = [
            {"action": str(place), "title": label, "navigate": navigate(home, url) if home else url}
            for place, (label, url) in enumerate(display.actions)
        ]
    if delivery.badge is not None:  # Safari's versions differ on where they look for it.
        message["app_badge"] = shown["app_badge"] = delivery.badge
    if delivery.read_token:
        message["receipt"] = delivery.read_token
    if home is None:
        return message
    shown["navigate"] = navigate(home, delivery.content.url)
    # Safari rejects a declarative push with no title.
    return {"web_push": 8030, **message} if title else message


class _Service:
    """What is kept for one push service: its token, and whom it has refused."""

    def __init__(self) -> None:
        self.suspects = Suspects()
        self._origin: httpx.URL | None = None
        self._signed_at = 0.0
        self._headers = httpx.Headers()
        self._options: tuple[int, str] | None = None

    def blames_our_key(self, device: Device, names_credentials: bool) -> bool:
        """A subscription that was made with an older key is refused as a wrong key would be."""
        is_stale = self.suspects.blames(device.id)
        if names_credentials:
            return not is_stale
        return not self.suspects.has_taken_any and len(self.suspects) >= DEVICES_TO_PAUSE

    def headers(
        self, vapid: Vapid, origin: httpx.URL, now: float, ttl: int, urgency: str
    ) -> httpx.Headers:
        """Reused from push to push, which is safe because a request takes a copy."""
        is_fresh = 0 <= now - self._signed_at < RENEW_TOKEN_AFTER
        if not (is_fresh and (origin is self._origin or origin == self._origin)):
            audience = f"{origin.scheme}://{origin.netloc.decode()}"
            self._headers = httpx.Headers(
                {
                    "Authorization": vapid.authorization(audience, now),
                    "Content-Encoding": "aes128gcm",
                    "Content-Type": "application/octet-stream",
                }
            )
            if origin.host.endswith(".notify.windows.com"):
                self._headers["X-WNS-Cache-Policy"] = "cache"
            self._signed_at, self._options = now, None
        self._origin = origin  # Even an equal one, since comparing them is slow.
        if self._options != (ttl, urgency):
            self._headers.update({"TTL": str(ttl), "Urgency": urgency})
            self._options = (ttl, urgency)
        return self._headers
