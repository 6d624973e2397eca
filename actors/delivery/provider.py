"""What a provider is: all that Tocsin needs to know about one service that sends messages.

A provider builds requests and reads replies. The dispatcher does the rest: failover, pacing,
pausing and probing, counting unconfirmed attempts, the last check, and acting on tracking events.
"""

import math
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from typing import Any, ClassVar, Generic, TypeVar
from uuid import UUID

from attrs import frozen

from actors.delivery.findings import Finding
from actors.delivery.hooks import Hook, HookCall
from actors.delivery.limiter import LONGEST_HOLD
from actors.delivery.tracking import TrackingEvent
from actors.transport.network import Network
from storage.connection.database import Database
from storage.records import Outcome
from supervision.settings import secrets_of

M = TypeVar("M")  # The medium's message, such as an email's `Letter`.

# An outcome with one of these reasons slows the account down. The last also lowers its concurrency.
RATE_LIMITED, THROTTLED, CROWDED = "rate_limited", "throttled", "too_many_connections"
SLOWS_DOWN = (RATE_LIMITED, THROTTLED, CROWDED)


@frozen(kw_only=True)
class Limits:
    """For one account. `rate` is in calls a second, and `concurrency` in calls at once.

    `unconfirmed_attempts` is how many attempts at one message may go unanswered before it fails,
    since each may have arrived. It is None if a repeat is safe.

    A message that has waited `longest_wait` seconds for its call goes back to its queue.
    """

    rate: float = math.inf
    concurrency: int = 100
    unconfirmed_attempts: int | None = 3
    longest_wait: float = LONGEST_HOLD


@frozen(kw_only=True)
class Context:
    """What a provider is lent. It is `workspace`'s own account, or with None the operator's.

    A workspace's `network` is guarded, and its provider must use nothing of this machine's, such
    as a file, a variable or a role.
    """

    network: Network
    database: Database
    workspace: str | None = None
    public_url: str | None = None
    hook_url: str | None = None  # Where its hook is, if there is a `public_url`.
    sender: str | None = None  # The address that its email is usually from.
    batch_size: int = 1  # The most messages in one call, if it takes several.

    def url_of(self, hook: Hook | None, suffix: str = "") -> str | None:
        return self.public_url + hook.path + suffix if self.public_url and hook else None


class NotReady(Exception):
    """Raised by `prepare`, with the outcome of a message that has not left."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class Provider(Generic[M]):
    """The class describes a service, and an instance is one account with it."""

    # Its section of the configuration, its row in `status`, and the end of its hook's path.
    name: ClassVar[str]
    Settings: ClassVar[type]
    # The settings without which it sends nothing, and without which its hook is closed.
    sends_with: ClassVar[str]
    verifies_with: ClassVar[str | None] = None
    hook: ClassVar[Hook | None] = None
    # Its name in `set_account`, if that is not `name`. With None, no workspace can have its own.
    account_name: ClassVar[str | None] = None
    # The keys that a workspace must give, since without them it would use this machine's role.
    credentials: ClassVar[tuple[str, ...]] = ()
    # What to check when it is paused: the first entry whose pattern is found in its last reply.
    settings_to_check: ClassVar[Mapping[str, str]] = {}
    # Whether a message may have other recipients, as an email has, each with reports of their own.
    reports_each_recipient: ClassVar[bool] = False

    limits = Limits()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls) and "account_name" not in vars(cls):
            cls.account_name = cls.name

    def __init__(self, settings: Any, context: Context) -> None:
        """Checks the settings and contacts nobody. A `SettingError` names a key of its section.

        An account may have only the key that it `verifies_with`, and then sends nothing.
        """
        self.settings = settings
        self.context = context

    @classmethod
    def can_send(cls, settings: Any) -> bool:
        return bool(getattr(settings, cls.sends_with))

    @classmethod
    def is_set_up(cls, settings: Any) -> bool:
        """Whether it is to send, or to take webhooks."""
        return cls.can_send(settings) or bool(getattr(settings, cls.verifies_with or "", None))

    @property
    def hosts(self) -> Iterable[str | None]:
        """The hosts or URLs that it calls. Outside production, a workspace's must be allowed."""
        return [getattr(self.settings, "base_url", None)]

    @property
    def takes_webhooks(self) -> bool:
        return bool(self.verifies_with and getattr(self.settings, self.verifies_with))

    @property
    def secrets(self) -> Iterable[str]:
        """What is taken out of its replies before they are stored or logged."""
        return secrets_of(self.settings)

    def connect(self) -> AbstractAsyncContextManager[object]:
        """On leaving, it closes any idle connections that it has outside its `network`.

        A workspace's account enters it for each batch, so several may be under way at once.
        """
        return nullcontext()

    def takes(self, message: M) -> bool:
        """False leaves the message to another provider, if there is one that takes it."""
        return True

    def is_too_large(self, outcome: Outcome) -> bool:
        """Whether it refused a message for its size, which another provider may allow."""
        return False

    def cost(self, message: M) -> int:
        """How many calls the message counts as, against the rate."""
        return 1

    @asynccontextmanager
    async def prepare(self, message: M) -> AsyncIterator[Any]:
        """Gives what `send` is to be given. Slow work, such as encoding files, belongs here,
        because this comes before the wait for the rate and the last check. Raises `NotReady`.
        """
        yield message

    async def send(self, message: Any, leaving: Callable[[], None]) -> Outcome:
        """Makes one attempt, and calls `leaving` as the request starts.

        The outcome must say if it `may_have_arrived`: otherwise another provider may send it too.
        """
        raise NotImplementedError

    def advice_on(self, outcome: Outcome) -> str | None:
        """For `status`, if a setting stops some sends although that is no reason to pause."""
        return None

    async def read_webhook(self, call: HookCall) -> Sequence[TrackingEvent]:
        """Verifies the call, raising `HookRefused`, and touches no database."""
        raise NotImplementedError

    def hash_of(self, address: str) -> UUID | None:
        """Of an address that its webhook names. None if it is not one."""
        raise NotImplementedError

    async def check(self) -> Finding:
        """Tries the credentials, and sends nothing."""
        raise NotImplementedError
