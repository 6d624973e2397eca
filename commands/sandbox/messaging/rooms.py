"""What the stand-ins for Slack, Discord and Teams share: rooms, each with a secret URL."""

import time
from abc import abstractmethod
from collections import deque
from typing import Any

import attrs

from commands.sandbox.records import Arrival, Request
from commands.sandbox.serving.https import HttpsStandIn


@attrs.define
class Room:
    url: str
    active: bool = True  # False answers as a deleted webhook does.
    posted_at: deque[float] = attrs.field(factory=deque, repr=False)


@attrs.frozen(kw_only=True)
class RoomPost(Arrival):
    """`title`, `body` and `link` are as the room shows them.

    `hazards` lists what in it would ping someone, or show a link under other words.
    """

    json: Any
    title: str
    body: str
    link: str | None
    hazards: list[str]

    @property
    def summary(self) -> str:
        return " | ".join(filter(None, [self.title, self.body, self.link]))


class RoomService(HttpsStandIn[RoomPost]):
    rate: tuple[int, float]  # So many posts to one room in so many seconds.

    def __init__(self) -> None:
        super().__init__()
        self.rooms: dict[str, Room] = {}  # By path.

    @abstractmethod
    def new_target(self) -> str:
        """The path and query of a new webhook."""

    def room(self) -> Room:
        target = self.new_target()
        room = self.rooms[target.partition("?")[0]] = Room(self.url + target)
        return room

    def addresses(self, request: Request) -> tuple[str, ...]:
        room = self.rooms.get(request.path)
        return (room.url if room else self.url + request.target,)

    def allowance(self, room: Room) -> tuple[int, float]:
        """The posts that the room would take now, and the seconds until it takes one more."""
        (most, per), now = self.rate, time.monotonic()
        while room.posted_at and room.posted_at[0] <= now - per:
            room.posted_at.popleft()
        return most - len(room.posted_at), room.posted_at[0] + per - now if room.posted_at else 0

    def post(self, room: Room, request: Request, **shown: Any) -> None:
        room.posted_at.append(time.monotonic())
        self.accept(RoomPost(address=room.url, request=request, **shown))


def units(text: str) -> int:
    """A length as JavaScript and .NET count it."""
    return len(text.encode("utf-16-le")) // 2
