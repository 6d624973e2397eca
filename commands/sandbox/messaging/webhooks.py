"""An application's webhook endpoints, checked with the Standard Webhooks reference library."""

import base64
import secrets
from collections.abc import Mapping
from typing import Any, ClassVar

import attrs
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from commands.sandbox.faults import Answer
from commands.sandbox.records import Arrival, Request
from commands.sandbox.serving import network
from commands.sandbox.serving.encoding import parse_json
from commands.sandbox.serving.https import HttpsStandIn


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


@attrs.define
class Endpoint:
    url: str
    secret: str = attrs.field(repr=False)  # Assign another to rotate it.
    active: bool = True  # False answers 410.


@attrs.frozen(kw_only=True)
class WebhookCall(Arrival):
    id: str
    json: Any


class WebhookReceiver(HttpsStandIn[WebhookCall]):
    name = "webhooks"
    errors: ClassVar[Mapping[str, Answer]] = {
        name: Answer(status, {"error": name})
        for name, status in {
            "bad_request": 400,
            "bad_signature": 401,
            "not_found": 404,
            "method_not_allowed": 405,
            "gone": 410,
            "too_many_requests": 429,
            "server_error": 500,
            "unavailable": 503,
        }.items()
    }

    def __init__(self) -> None:
        super().__init__()
        self.endpoints: dict[str, Endpoint] = {}

    def endpoint(
        self, name: str | None = None, *, secret: str | None = None, host: str = network.HOST
    ) -> Endpoint:
        url = f"https://{host}:{self.port}/hooks/{name or secrets.token_hex(8)}"
        self.endpoints[url] = Endpoint(url, secret or new_secret())
        return self.endpoints[url]

    def addresses(self, request: Request) -> tuple[str, ...]:
        return (f"https://{request.headers.get('host', '')}{request.target}",)

    def handle(self, request: Request) -> Answer:
        endpoint = self.endpoints.get(request.addresses[0])
        if endpoint is None:
            raise self.error("not_found")
        if not endpoint.active:
            raise self.error("gone")
        if request.method != "POST":
            raise self.error("method_not_allowed")
        try:
            Webhook(endpoint.secret).verify(request.body, dict(request.headers), json_parse=False)
        except WebhookVerificationError as error:
            raise self.error("bad_signature", str(error)) from None
        call_id, body = request.headers["webhook-id"], parse_json(request.body)
        if "." in call_id or not request.headers["webhook-timestamp"].isdecimal():
            raise self.error("bad_request", "a dot in webhook-id or webhook-timestamp")
        if request.media_type != "application/json" or body is None:
            raise self.error("bad_request", "not JSON")
        self.accept(WebhookCall(address=endpoint.url, request=request, id=call_id, json=body))
        return Answer(204)
