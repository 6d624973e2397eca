"""What is sent to Expo, and what its tickets and refusals mean."""

from datetime import UTC, datetime

import pytest
import trio
import trio.testing

from actors.media.push.settings import ExpoSettings
from commands.sandbox import Answer, Error, Hang, LoseReply, html_page, huge_body, redirect
from storage.records import Priority, Verdict
from supervision.settings import SettingError
from tests.support.dispatchers import health, push_dispatcher, send, send_all, to_expo

SENT, GONE, DROP, RETRY = Verdict.SENT, Verdict.GONE, Verdict.DROP, Verdict.RETRY
IN_A_TICKET = {
    None: SENT,
    "DeviceNotRegistered": GONE,
    "MessageTooBig": DROP,
    "DeveloperError": DROP,
    "InvalidCredentials": DROP,
    "MismatchSenderId": DROP,
    "NeverHeardOf": DROP,
    "MessageRateExceeded": RETRY,
    "ExpoError": RETRY,
    "ProviderError": RETRY,
}
OF_A_REQUEST = {
    "VALIDATION_ERROR": DROP,
    "PUSH_TOO_MANY_EXPERIENCE_IDS": DROP,
    "PUSH_TOO_MANY_NOTIFICATIONS": DROP,
    "PUSH_TOO_MANY_RECEIPTS": DROP,
    "NOT_FOUND": RETRY,
    "INTERNAL_SERVER_ERROR": RETRY,
    "UNAUTHORIZED": Verdict.PAUSED,
    "TOO_MANY_REQUESTS": RETRY,
}
BROKEN = [
    LoseReply(),  # First, since libcurl would itself repeat a request on a kept connection.
    Answer(200, {"errors": [{"code": "INTERNAL_SERVER_ERROR"}]}),
    Answer(200, {"data": []}),
    Answer(200, {"data": [None]}),
    Answer(200, b"\xff\0"),
    Answer(500, {"errors": [{"code": [], "message": 1}]}),
    *(html_page(403), html_page(502), huge_body(), redirect("/login")),
]


def many(sandbox, count, **fields):
    return [to_expo(sandbox.expo.register(**fields)) for _ in range(count)]


async def test_the_message(sandbox):
    token = sandbox.expo.register()
    push = to_expo(token, data={"thread": {"id": 4}, "id": "not ours"})
    async with (dispatcher := push_dispatcher(sandbox)).connect():
        outcome = await send(dispatcher, push)
    [arrived] = sandbox.expo.accepted
    assert (outcome.verdict, outcome.provider_id, outcome.receipt_in) == (SENT, arrived.ticket, 900)
    own = {"id": push.notification_id, "event_id": 9, "user_id": "bob", "type": "dm_message"}
    assert arrived.json == {
        "to": token,
        "title": "Ada",
        "body": "Lunch?",
        "data": own | {"url": "/c/7", "thread": {"id": 4}},
        "ttl": 86400,
        "priority": "high",
        "sound": "default",
        "collapseId": f"tocsin-{push.notification_id}",
        "tag": f"tocsin-{push.notification_id}",
    }


async def test_every_error_in_a_ticket(sandbox):
    batch = [to_expo(sandbox.expo.register(ticket_error=error)) for error in IN_A_TICKET]
    async with (dispatcher := push_dispatcher(sandbox)).connect():
        outcomes = await send_all(dispatcher, batch)
    assert dict(zip(IN_A_TICKET, [each.verdict for each in outcomes], strict=True)) == IN_A_TICKET
    assert sandbox.expo.request_count == 1
    assert "was not reached" in outcomes[1].reply
    assert "PushToken" not in str(outcomes)
    assert health(dispatcher, "expo").state == "ok"
    assert "eas credentials" in health(dispatcher, "expo").warning


async def test_every_refusal_of_a_request(sandbox):
    assert OF_A_REQUEST.keys() == sandbox.expo.errors.keys()
    table = [(fault, RETRY) for fault in BROKEN]
    table += [(Error(name), verdict) for name, verdict in OF_A_REQUEST.items()]
    found = []
    async with (dispatcher := push_dispatcher(sandbox)).connect():
        for fault, _ in table:
            sandbox.expo.inject(fault, times=1)
            found.append((fault, (await send(dispatcher, *many(sandbox, 1))).verdict))
    assert found == table


async def test_a_broadcast_goes_by_hundreds_and_an_urgent_push_goes_first(sandbox):
    sandbox.expo.rate = 10_000  # A loaded machine bunches requests that left in time.
    bulk = [to_expo(sandbox.expo.register(), priority=Priority.BULK) for _ in range(750)]
    [urgent] = many(sandbox, 1)
    sandbox.expo.inject(hang := Hang(accept_first=True))
    async with (dispatcher := push_dispatcher(sandbox)).connect(), trio.open_nursery() as nursery:
        began = trio.current_time()
        nursery.start_soon(send_all, dispatcher, bulk)
        await hang.wait_for(6)
        assert trio.current_time() - began >= 1  # Five hundred went before the sixth request.
        nursery.start_soon(send, dispatcher, urgent)
        await trio.testing.wait_all_tasks_blocked()
        hang.release()
    requests = [each.addresses for each in sandbox.expo.requests]
    assert sorted(map(len, requests)) == [51] + [100] * 7
    assert [len(each) for each in requests if each[0] == urgent.target.address] == [100]
    assert sandbox.expo.most_in_flight == 6
    assert sandbox.expo.accepted[0].json["priority"] == "normal"


async def test_a_refused_request_is_split_until_only_a_bad_push_fails(sandbox):
    sandbox.expo.most_pushes = 8
    batch = [*many(sandbox, 12), *many(sandbox, 3, project="@acme/other"), to_expo("malformed")]
    async with (dispatcher := push_dispatcher(sandbox)).connect():
        assert [each.verdict for each in await send_all(dispatcher, batch)] == [SENT] * 15 + [DROP]
        assert sandbox.expo.accepted_count == 15
        before = sandbox.expo.request_count
        await send_all(dispatcher, [batch[0], batch[12], batch[1], batch[13]])
    assert sandbox.expo.request_count - before == 3


async def test_far_too_much_text_and_data_still_arrive(sandbox):
    data = {"blob": "x" * 500_000} | {f"key{number}": '"' * 40 for number in range(50)}
    text = {"title": "😀" * 5000, "body": '"\n語' * 100_000}
    batch = [
        to_expo(sandbox.expo.register(), **fields)
        for fields in (text, text | {"data": data}, {"body": "x" * 2200})
    ]
    late = to_expo(sandbox.expo.register(), expires_at=datetime.now(UTC))
    async with (dispatcher := push_dispatcher(sandbox)).connect():
        *_, expired = await send_all(dispatcher, [*batch, late])
    assert (sandbox.expo.accepted_count, expired.reason) == (3, "expired")


async def test_a_wrong_access_token_pauses_expo_alone_and_fails_the_check(sandbox):
    dispatcher = push_dispatcher(sandbox, expo={"access_token": "wrong"})
    finding = (await dispatcher.check_credentials())[-1]
    assert (finding.ok, "push.expo.access_token" in finding.message) == (False, True)
    async with dispatcher.connect():
        await send(dispatcher, *many(sandbox, 1))
        assert dispatcher.allowance("expo", "expo") in (0, 1)
        assert [each.name for each in dispatcher.health if each.state == "paused"] == ["expo"]
        sandbox.expo.access_token = "wrong"
        await send(dispatcher, *many(sandbox, 1))
    assert dispatcher.allowance("expo", "expo") is None
    assert (await dispatcher.check_credentials())[-1].ok


async def test_a_token_of_someone_elses_project_fails_alone_once_others_pass(sandbox):
    foreign, *ours = many(sandbox, 4)
    sandbox.expo.inject(Error("UNAUTHORIZED"), address=foreign.target.address)
    async with (dispatcher := push_dispatcher(sandbox)).connect():
        for _ in range(2):  # Nothing shows yet that the access token is good.
            refused = await send_all(dispatcher, [foreign, ours[0]])
            assert [each.verdict for each in refused] == [Verdict.PAUSED] * 2
        await send(dispatcher, ours[1])
        outcomes = await send_all(dispatcher, [ours[0], foreign, ours[2]])
    assert [each.verdict for each in outcomes] == [SENT, DROP, SENT]
    assert health(dispatcher, "expo").state == "ok"
    assert "another project" in health(dispatcher, "expo").warning


async def test_it_is_on_when_enabled_or_given_a_token(sandbox):
    choices = {}, {"enabled": False, "access_token": "a"}, {"access_token": "a"}
    assert [ExpoSettings(**each).is_on for each in choices] == [False, False, True]
    sandbox.expo.has_push_security = False
    dispatcher = push_dispatcher(sandbox, expo={"enabled": True, "access_token": None})
    async with dispatcher.connect():
        assert (await send(dispatcher, *many(sandbox, 1))).verdict is SENT
    with pytest.raises(SettingError, match="the token alone"):
        push_dispatcher(sandbox, expo={"access_token": "Bearer abc"})
