"""What each answer of Slack, Discord and Teams means."""

import pytest
import trio
import trio.testing

from actors.delivery.limiter import PACING_MARGIN, RateLimiter
from actors.media.webhooks.dispatcher import WebhookDispatcher
from actors.media.webhooks.medium import WebhookSettings
from commands.sandbox import Answer, Error, Reset, html_page, redirect
from storage.records import Content, Verdict, Webhook
from tests.support.dispatchers import delivery, outbound, send

LIMITS = WebhookSettings(concurrency=1).limits

GONE, DROP, RETRY = Verdict.GONE, Verdict.DROP, Verdict.RETRY
DOCUMENTED = {
    "slack": {
        GONE: "channel_not_found no_service channel_is_archived invalid_token no_active_hooks "
        "no_team team_disabled",
        DROP: "action_prohibited posting_to_general_channel_denied invalid_payload "
        "invalid_blocks no_text",
        RETRY: "rate_limited rollup_error",
    },
    "discord": {
        GONE: "10015 50027",
        DROP: "50006 50035 50109 40005 200000 240000 10003 160005 220001 220002 220003",
        RETRY: "40333 rate_limited server_error global_rate_limit",
    },
    "teams": {
        GONE: "WorkflowTriggerIsNotEnabled WorkflowNotFound AuthorizationFailed Forbidden "
        "DirectApiRequestHasMoreThanOneAuthorization",
        DROP: "InvalidRequestContent TriggerInputSchemaMismatch RequestEntityTooLarge",
        RETRY: "WorkflowRequestsThrottled InternalServerError",
    },
}
FROM_ANY = [
    (None, Verdict.SENT),
    (Answer(404), GONE),
    (Answer(400, b"\xff\0"), DROP),
    (Answer(500, {"code": [], "error": 1, "retry_after": "soon"}), RETRY),
    *[(fault, RETRY) for fault in (html_page(403), html_page(502), redirect("/login"), Reset())],
]


def to_room(format_, url):
    content = Content("build.failed", None, "Title", plain_body="Body")
    return delivery("webhook", url, Webhook("hook", 1, url, (), "", format_), content=content)


@pytest.mark.parametrize("format_", DOCUMENTED)
async def test_every_documented_error(sandbox, database, format_):
    service = getattr(sandbox, format_)
    named = {name: to for to, names in DOCUMENTED[format_].items() for name in names.split()}
    assert named.keys() == service.errors.keys()
    table = FROM_ANY + [(Error(name), verdict) for name, verdict in named.items()]
    found = []
    async with (dispatcher := WebhookDispatcher(outbound(sandbox), database, LIMITS)).connect():
        for fault, _ in table:
            service.inject(lambda _, fault=fault: fault, address=(url := service.room().url))
            found.append((fault, (await send(dispatcher, to_room(format_, url))).verdict))
    assert found == table


@pytest.mark.parametrize(
    ("format_", "answer", "stops_other_rooms"),
    [
        ("slack", Error("rate_limited", {"retry-after": "30"}), False),
        ("discord", Answer(429, {"retry_after": 30.0, "global": False}), False),
        ("discord", Answer(429, {"retry_after": 30.0, "global": True}), True),
    ],
)
async def test_a_rest_is_kept_and_costs_no_attempt(sandbox, format_, answer, stops_other_rooms):
    service = getattr(sandbox, format_)
    busy, other = service.room().url, service.room().url
    service.inject(answer, times=1)
    async with (dispatcher := WebhookDispatcher(outbound(sandbox), None, LIMITS)).connect():
        refused, held, elsewhere = [
            await send(dispatcher, to_room(format_, url)) for url in (busy, busy, other)
        ]
        assert (refused.verdict, refused.retry_after) == (RETRY, 30)
        assert (held.verdict, dispatcher.allowance("webhook", busy)) == (Verdict.DEFERRED, 0)
    assert elsewhere.verdict is (Verdict.DEFERRED if stops_other_rooms else Verdict.SENT)


async def test_discord_keeps_a_thread_and_names_the_message(sandbox):
    url = sandbox.discord.room().url + "?thread_id=5&wait=false"
    async with (dispatcher := WebhookDispatcher(outbound(sandbox), None, LIMITS)).connect():
        outcome = await send(dispatcher, to_room("discord", url))
    assert sandbox.discord.requests[0].target.endswith("?thread_id=5&wait=true")
    assert outcome.provider_id == "1000000000000000001"


async def test_a_private_address_is_refused(sandbox):
    async with (
        dispatcher := WebhookDispatcher(outbound(sandbox, allow_networks=()), None, LIMITS)
    ).connect():
        outcome = await send(dispatcher, to_room("slack", sandbox.slack.room().url))
    assert (outcome.verdict, sandbox.slack.connections) == (DROP, 0)


def test_a_rate_is_a_sliding_window():
    async def moments():
        pace, start, found = RateLimiter(2 / 10 * PACING_MARGIN, burst=2), trio.current_time(), []
        for _ in range(5):
            await trio.sleep(1 + pace.delay)
            pace.count()
            found.append(trio.current_time() - start)
        return found

    clock = trio.testing.MockClock(autojump_threshold=0)
    assert trio.run(moments, clock=clock) == pytest.approx([1, 2, 12, 13, 23])
