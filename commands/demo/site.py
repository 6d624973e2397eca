"""The page's routes, which the daemon serves beside its own."""

import secrets
import time
import unicodedata
from collections.abc import Awaitable
from pathlib import Path
from typing import Any

import jwt
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from actors.api.bodies import LARGEST_BODY, Body, parse, read_bytes
from actors.api.problems import Problem
from commands.demo import words
from commands.demo.cast import CHANNEL, PEOPLE, Person
from commands.demo.chat import Act, NoSuchMessage
from commands.demo.feed import Entry
from commands.demo.mentions import split_at_mentions
from commands.demo.replies import MailServer, NothingToAnswer
from commands.demo.stage import Stage
from commands.loopback import file_routes, route

PAGE = Path(__file__).with_name("page")
LONGEST_MESSAGE = 2000
REACTIONS = ("👍", "🎉", "👀")
TOKEN_LIFETIME = 900


class Site:
    def __init__(self, stage: Stage, unread_after: float) -> None:
        self.token_secret = secrets.token_hex(32)
        self._chat, self._feed = stage.chat, stage.feed
        self.mail_server = MailServer(stage)
        self._unread_after = unread_after

    def routes(self) -> list[Route]:
        files = {f"/demo/{file.name}": file for file in PAGE.iterdir()} | {"/": PAGE / "index.html"}
        return [
            *file_routes(files),
            route("/demo/state", self._state),
            route("/demo/{user}/token", self._token),
            route("/demo/{user}/{action}", self._act, "POST"),
        ]

    async def _token(self, request: Request) -> Response:
        """A real application would sign this for whoever is logged in."""
        now = int(time.time())
        claims = {"sub": _person(request).id, "iat": now, "exp": now + TOKEN_LIFETIME}
        return PlainTextResponse(jwt.encode(claims, self.token_secret, "HS256"))

    async def _state(self, request: Request) -> Response:
        settings = await self._chat.settings()
        people = [
            {
                "id": who.id,
                "name": who.name,
                "settings": words.describe_settings(who, settings[who.id]),
                "has_quiet_hours": bool(settings[who.id].get("quiet_hours")),
            }
            for who in PEOPLE.values()
        ]
        return JSONResponse(
            {
                "channel": CHANNEL,
                "reactions": REACTIONS,
                "unread_after": self._unread_after,
                "longest_message": LONGEST_MESSAGE,
                "people": people,
                "messages": [
                    message | {"parts": split_at_mentions(message["text"])}
                    for message in await self._chat.messages()
                ],
                "feed": [_entry(entry) for entry in await self._feed.read()],
            }
        )

    async def _act(self, request: Request) -> Response:
        who, body = _person(request), parse(await read_bytes(request, LARGEST_BODY))
        try:
            self._feed.add(await self._perform(request.path_params["action"], who, body))
        except NoSuchMessage:
            raise Problem(404, "that message is gone, or is somebody else's") from None
        except NothingToAnswer:
            raise Problem(404, "there is no email to answer; fire invoice.paid first") from None
        return Response(status_code=204)

    def _perform(self, action: str, who: Person, body: Body) -> Awaitable[Act]:
        match action:
            case "post":
                return self._chat.post(who, _text(body))
            case "reply":
                return self._chat.reply(who, _message_id(body), _text(body))
            case "edit":
                return self._chat.edit(who, _message_id(body), _text(body))
            case "retract":
                return self._chat.retract(who, _message_id(body))
            case "react":
                return self._chat.react(who, _message_id(body), _reaction(body))
            case "invoice":
                return self._chat.pay_invoice(who)
            case "answer":
                return self.mail_server.answer_invoice()
            case "orders":
                return self._chat.place_orders(who)
            case "sleep":
                return self._chat.start_quiet_hours(who)
            case "wake":
                return self._chat.end_quiet_hours(who)
        raise Problem(404, "there is no such action")


def _person(request: Request) -> Person:
    if who := PEOPLE.get(request.path_params["user"]):
        return who
    raise Problem(404, f"the users are {', '.join(PEOPLE)}")


def _text(body: Body) -> str:
    text = (body.text_of("text") or "").strip()
    is_visible = any(unicodedata.category(each)[0] not in "CMZ" for each in text)
    if is_visible and len(text) <= LONGEST_MESSAGE:
        return text
    raise Problem(422, f"a message needs 1 to {LONGEST_MESSAGE:,} characters, and one that shows")


def _message_id(body: Body) -> int:
    if type(message_id := body.fields.get("message")) is int and 0 < message_id < 2**63:
        return message_id
    raise Problem(422, '"message" must be a message\'s number')


def _reaction(body: Body) -> str:
    if (reaction := body.text_of("reaction") or "") in REACTIONS:
        return reaction
    raise Problem(422, f"the reactions are {' '.join(REACTIONS)}")


def _entry(entry: Entry) -> dict[str, Any]:
    arrived = [
        {
            "user": receipt.user_id,
            "kind": receipt.medium,
            "label": words.MEDIA[receipt.medium],
            "text": receipt.title,
            "check": words.CHECKS[receipt.medium],
            "payload": receipt.payload,
        }
        for receipt in entry.receipts_in_order
    ]
    others = [
        {
            "user": fate.user_id,
            "kind": fate.state,
            "label": fate.state.title(),
            "text": words.describe_fate(fate, entry.act.call),
            "reason": fate.why if fate.state in ("skipped", "dropped") else None,
        }
        for fate in entry.fates_in_order
    ]
    return {
        "id": entry.number,
        "at": entry.at,
        "call": entry.act.call,
        "headline": entry.act.headline,
        "text": entry.act.text,
        "lines": arrived + others,
    }
