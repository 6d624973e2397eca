"""What OAuth token endpoints share: each takes a form, and issues access tokens that expire."""

import time
from urllib.parse import parse_qsl

import attrs

from commands.sandbox.faults import Answer
from commands.sandbox.records import Arrival, Request
from commands.sandbox.serving.https import HttpsStandIn


@attrs.frozen(kw_only=True)
class Grant(Arrival):
    access_token: str = attrs.field(repr=False)


class TokenEndpoint(HttpsStandIn[Grant]):
    def __init__(self) -> None:
        super().__init__()
        self.expires_in = 3599
        self._expiries: dict[str, float] = {}

    def is_valid(self, token: str) -> bool:
        return self._expiries.get(token, 0) > time.time()

    def expire_tokens(self) -> None:
        self._expiries.clear()

    def form(self, request: Request) -> dict[str, str]:
        shape = request.method, request.target, request.media_type
        if shape != ("POST", "/token", "application/x-www-form-urlencoded"):
            raise self.error("invalid_request", "not a form posted to /token")
        fields = parse_qsl(request.body.decode(errors="replace"), keep_blank_values=True)
        if len(dict(fields)) < len(fields) or "authorization" in request.headers:
            raise self.error("invalid_request", "something is given twice")
        return dict(fields)

    def issue(self, request: Request, token: str) -> Answer:
        self._expiries = {old: until for old, until in self._expiries.items() if self.is_valid(old)}
        self._expiries[token] = time.time() + self.expires_in
        self.accept(Grant(address=request.addresses[0], request=request, access_token=token))
        return Answer(
            200, {"access_token": token, "expires_in": self.expires_in, "token_type": "Bearer"}
        )
