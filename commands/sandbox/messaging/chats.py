"""What the stand-ins for Slack's and Telegram's direct messages share: chats, and their limits."""

import math
import time
from collections import deque
from typing import Any, Literal

import attrs

from commands.sandbox.records import Arrival, Request
from commands.sandbox.serving.https import HttpsStandIn

Action = Literal["sent", "changed", "deleted"]


@attrs.define(eq=False)
class Chat:
    """One person's chat with a bot. `messages` has the text of each that stands, by its id."""

    address: str
    channel: str = attrs.Factory(lambda self: self.address, takes_self=True)
    messages: dict[str, str] = attrs.field(factory=dict)
    is_frozen: bool = False  # Its messages are too old to be changed or deleted.
    last_call_at: float = attrs.field(default=-math.inf, repr=False)

    @property
    def texts(self) -> list[str]:
        return list(self.messages.values())


@attrs.frozen(kw_only=True)
class ChatMessage(Arrival):
    """`text` is as the chat shows it. `hazards` lists what in it would mention someone, or show a
    link under other words.
    """

    action: Action
    channel: str
    message_id: str
    text: str
    hazards: list[str]
    json: Any = attrs.field(repr=False)

    @property
    def summary(self) -> str:
        prefix = "" if self.action == "sent" else f"({self.action}) "
        return prefix + self.text.replace("\n", " | ")


class ChatService(HttpsStandIn[ChatMessage]):
    def __init__(self) -> None:
        super().__init__()
        self.rate = 30  # Messages in any second, to all chats.
        self.chat_gap = 1.0  # Seconds between two to one chat.
        self._calls: deque[float] = deque()

    def wait_before(self, chat: Chat) -> int:
        """The whole seconds for which a call is refused, or 0."""
        now = time.monotonic()
        while self._calls and self._calls[0] <= now - 1:
            self._calls.popleft()
        if (early := chat.last_call_at + self.chat_gap - now) > 0:
            return math.ceil(early)
        return int(len(self._calls) >= self.rate)

    def show(
        self, chat: Chat, request: Request, action: Action, message_id: str, **shown: Any
    ) -> None:
        chat.last_call_at = time.monotonic()
        self._calls.append(chat.last_call_at)
        if action == "deleted":
            del chat.messages[message_id]
            shown |= {"text": "", "hazards": []}
        else:
            chat.messages[message_id] = shown["text"]
        self.accept(
            ChatMessage(
                address=chat.address,
                channel=chat.channel,
                request=request,
                action=action,
                message_id=message_id,
                **shown,
            )
        )
