"""Expo's push service: tickets at once, and receipts when they are asked for."""

import json
import re
import secrets
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Mapping
from typing import Any, ClassVar

import attrs

from commands.sandbox.faults import Answer
from commands.sandbox.records import Arrival, Request
from commands.sandbox.serving.encoding import parse_json
from commands.sandbox.serving.https import HttpsStandIn
from commands.sandbox.serving.standin import RefusedError

SEND, RECEIPTS = "/--/api/v2/push/send", "/--/api/v2/push/getReceipts"
LARGEST_PAYLOAD = 4096
_TOKEN = re.compile(r"Expo(nent)?PushToken\[.+\]")
_FIELDS: dict[str, type | tuple[str, ...]] = {
    **dict.fromkeys(["to", "title", "subtitle", "body", "sound", "channelId", "categoryId"], str),
    **dict.fromkeys(["collapseId", "tag"], str),
    **dict.fromkeys(["ttl", "badge"], int),
    **dict.fromkeys(["data", "richContent"], dict),
    **dict.fromkeys(["mutableContent", "_contentAvailable"], bool),
    "priority": ("default", "normal", "high"),
    "interruptionLevel": ("passive", "active", "time-sensitive", "critical"),
}


@attrs.define
class Installation:
    """An app on a device. The errors are names such as `DeviceNotRegistered`."""

    project: str
    ticket_error: str | None = None
    receipt_error: str | None = None  # The ticket is `ok`, and nothing arrives.


@attrs.frozen(kw_only=True)
class ExpoPush(Arrival):
    ticket: str
    json: Any

    @property
    def summary(self) -> str:
        return json.dumps({**self.json, "to": "…"}, ensure_ascii=False)


class ExpoService(HttpsStandIn[ExpoPush]):
    name = "expo"
    errors: ClassVar[Mapping[str, Answer]] = {
        code: Answer(status, {"errors": [{"code": code, "message": "The request was refused."}]})
        for code, status in {
            "VALIDATION_ERROR": 400,
            "PUSH_TOO_MANY_EXPERIENCE_IDS": 400,
            "PUSH_TOO_MANY_NOTIFICATIONS": 400,
            "PUSH_TOO_MANY_RECEIPTS": 400,
            "UNAUTHORIZED": 401,
            "NOT_FOUND": 404,
            "TOO_MANY_REQUESTS": 429,
            "INTERNAL_SERVER_ERROR": 500,
        }.items()
    }

    def __init__(self) -> None:
        super().__init__()
        self.access_token = secrets.token_urlsafe(30)
        self.has_push_security = True
        self.rate = 600
        self.most_pushes, self.most_receipts = 100, 1000
        self.installations: dict[str, Installation] = {}
        self.receipts: dict[str, Any] = {}
        self.has_receipts_ready = True
        self._sent_at: dict[str, deque[float]] = defaultdict(deque)

    def register(self, *, project: str = "@acme/app", **errors: str | None) -> str:
        """`errors` are those of an `Installation`."""
        token = f"ExponentPushToken[{secrets.token_urlsafe(16)}]"
        self.installations[token] = Installation(project, **errors)
        return token

    def addresses(self, request: Request) -> tuple[str, ...]:
        messages = parse_json(request.body)
        if not isinstance(messages, list):
            return ()
        return tuple(str(each.get("to")) for each in messages if isinstance(each, dict))

    def handle(self, request: Request) -> Answer:
        if request.method != "POST" or request.path not in (SEND, RECEIPTS):
            raise self.error("NOT_FOUND")
        authorization = request.headers.get("authorization")
        if (
            self.has_push_security or authorization
        ) and authorization != f"Bearer {self.access_token}":
            raise self.error("UNAUTHORIZED")
        match request.path, request.media_type, parse_json(request.body):
            case path, "application/json", [_, *_] as messages if path == SEND:
                self._check(messages)
                return Answer(200, {"data": [self._ticket(request, each) for each in messages]})
            case path, "application/json", {"ids": [str(), *_] as ids} if path == RECEIPTS:
                if len(ids) > self.most_receipts:
                    raise self.error("PUSH_TOO_MANY_RECEIPTS")
                ready = self.receipts if self.has_receipts_ready else {}
                return Answer(200, {"data": {each: ready[each] for each in ids if each in ready}})
        raise self.error("VALIDATION_ERROR", "not the JSON that this path takes")

    def _check(self, messages: list[Any]) -> None:
        if len(messages) > self.most_pushes:
            raise self.error("PUSH_TOO_MANY_NOTIFICATIONS")
        by_project = defaultdict(list)
        for message in messages:
            if not isinstance(message, dict) or not _TOKEN.fullmatch(str(message.get("to"))):
                raise self.error("VALIDATION_ERROR", "to")
            for key, value in message.items():
                wanted = _FIELDS.get(key, ())
                if not (value in wanted if isinstance(wanted, tuple) else type(value) is wanted):
                    raise self.error("VALIDATION_ERROR", key)
            if installation := self.installations.get(message["to"]):
                by_project[installation.project].append(message["to"])
        if len(by_project) > 1:
            code = "PUSH_TOO_MANY_EXPERIENCE_IDS"
            error = {"code": code, "message": "Send for one project.", "details": by_project}
            raise RefusedError(Answer(400, {"errors": [error]}), code)
        for project, tokens in by_project.items():
            sent_at, now = self._sent_at[project], time.monotonic()
            while sent_at and sent_at[0] <= now - 1:
                sent_at.popleft()
            if len(sent_at) + len(tokens) > self.rate:
                raise self.error("TOO_MANY_REQUESTS")
            sent_at.extend([now] * len(tokens))

    def _ticket(self, request: Request, message: dict[str, Any]) -> object:
        token, ticket = message["to"], str(uuid.uuid4())
        installation = self.installations.get(token) or Installation("", "DeviceNotRegistered")
        if installation.ticket_error:
            return self._failure(request, token, installation.ticket_error)
        # On the way to Google, Expo adds the project's name and repeats the text among the data.
        added = [installation.project] * 2 + [message.get("title"), message.get("body")]
        is_too_big = len(_compact([message, added]).encode()) > LARGEST_PAYLOAD
        if error := installation.receipt_error or ("MessageTooBig" if is_too_big else None):
            self.receipts[ticket] = self._failure(request, token, error)
        else:
            self.receipts[ticket] = {"status": "ok"}
            self.accept(ExpoPush(address=token, request=request, ticket=ticket, json=message))
        return {"status": "ok", "id": ticket}

    def _failure(self, request: Request, token: str, error: str) -> object:
        self.refuse(attrs.evolve(request, addresses=(token,)), 200, error)
        details = {"error": error, "expoPushToken": token}
        return {
            "status": "error",
            "message": f'"{token}" was not reached, for the reason in the details',
            "details": details,
        }


def _compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
