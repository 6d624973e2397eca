"""A route: the rounds that fan-out makes for one event, each over one audience."""

from collections.abc import Callable, Mapping
from uuid import UUID

from attrs import field, frozen

from actors.rules.catalog.envelopes import AT_ONCE, Target, Waiting
from actors.rules.chat.mentions import Mentions
from actors.rules.planning.plans import Plan
from actors.rules.planning.waiting import Throttling
from storage.records import INBOX, Content, Disclosure, Recipient

SENSITIVE_ROW_LIFE = 86_400  # Seconds, in a kind with no `expires_after`.


@frozen
class Members:
    """Everyone in the event's channel."""


Audience = Target | Members


@frozen
class Round:
    """`may_overlap` says that an earlier round may have reached some of the same people.

    `is_personal` says that `render` may give each of them a text of their own.
    """

    audience: Audience
    render: Callable[[Recipient], Content]
    excluded: frozenset[str] = frozenset()
    medium: str = INBOX
    may_overlap: bool = False
    is_personal: bool = False
    waiting: Waiting = AT_ONCE
    files: Mapping[UUID, bytes] = field(factory=dict, repr=False)
    reads_attributes: bool = False


@frozen(kw_only=True)
class Route:
    rounds: tuple[Round, ...]
    channel: str | None = None
    workspace: str | None = None
    sender: str | None = None
    mentions: Mentions | None = None
    category: str | None = None
    critical: bool = False
    calls_webhooks: bool = True
    post: Content | None = None  # For webhooks that post in a room, which get nothing without it.
    disclosure: Disclosure = field(factory=Disclosure)
    expires_after: float | None = None
    rows_expire_after: float | None = None
    is_chat: bool = False
    throttle: Throttling | None = None
    history: tuple[tuple[str, str], ...] = ()


def plan_route(plan: Plan) -> Route:
    return Route(
        rounds=tuple(
            Round(
                envelope.target,
                envelope.render,
                envelope.excluded,
                medium,
                may_overlap=position > 0,
                is_personal=envelope.is_personal,
                waiting=envelope.waiting,
                files=envelope.files,
                reads_attributes=envelope.reads_attributes,
            )
            for medium, envelopes in plan.envelopes.items()
            for position, envelope in enumerate(envelopes)
        ),
        channel=plan.channel,
        workspace=plan.workspace,
        sender=plan.sender,
        throttle=plan.throttle,
        history=plan.history,
        category=plan.category,
        critical=plan.critical,
        calls_webhooks=not plan.sensitive,
        post=plan.post,
        disclosure=plan.disclosure,
        expires_after=plan.expires_after,
        rows_expire_after=(plan.expires_after or SENSITIVE_ROW_LIFE) if plan.sensitive else None,
    )
