"""Whatever an email provider's webhook holds, it is read or refused, and nothing else is raised."""

import json
from urllib.parse import urlencode

import pytest
from attrs import evolve

from commands.sandbox.email.service import Hook
from tests.email.accounts import account, read, send

MIME = b"From: Ada <ada@example.net>\r\nContent-Type: text/csv; name=a.csv\r\n\r\na,b\r\n"
ROUNDS = 150


def signer(stand_in):
    """Takes the JSON out of a call, and signs other JSON as the provider would."""
    match stand_in.name:
        case "ses":
            return (
                lambda body: json.loads(body["Message"]),
                lambda event: stand_in.topic.publish(json.dumps(event)),
            )
        case "mailgun":
            return lambda body: body["event-data"], stand_in.hook
    return lambda body: body, stand_in.hook


@pytest.mark.parametrize("name", ["ses", "postmark", "sendgrid", "mailgun"])
async def test_damaged_calls(sandbox, fuzz, name):
    stand_in = getattr(sandbox, name)
    stand_in.rate = 10_000
    event_in, signed = signer(stand_in)
    async with account(sandbox, name) as provider:
        await send(provider)
        kinds = "delivered", "bounced", "complained", "rejected"
        calls = [stand_in.report(kind, *stand_in.accepted) for kind in kinds]
        calls += [stand_in.inbound(MIME, "a@example.org", raw=raw) for raw in (True, False)]
        events = [event_in(json.loads(each.body)) for each in calls if each.body[:1] in b"[{"]
        answers = set()
        for _ in fuzz.rounds(ROUNDS):
            call = fuzz.choice(calls)
            damaged = fuzz.damaged(call.body.decode()).encode(errors="replace")
            for hook in signed(fuzz.value(fuzz.choice(events))), evolve(call, body=damaged):
                answer = await read(provider, hook)
                answers.add(answer if isinstance(answer, int) else 200)
    assert {200} < answers <= {200, 400, 401, 503}


async def test_a_form_gives_back_the_bytes_that_were_escaped(sandbox, fuzz):
    signature = json.loads(sandbox.mailgun.hook({}).body)["signature"]
    headers = {"content-type": "application/x-www-form-urlencoded"}
    async with account(sandbox, "mailgun") as mailgun:
        for _ in fuzz.rounds(ROUNDS):
            raw = fuzz.text(30).encode() + fuzz.randbytes(20)
            body = urlencode(signature | {"body-mime": raw}).encode()
            _, mail = await read(mailgun, Hook(body, headers))
            assert mail.raw == raw
