"""Replies and unsubscribes, from a real daemon's email to the view and the webhooks."""

import base64
import os
import random
import re
from collections import Counter
from contextlib import asynccontextmanager
from email.message import EmailMessage

import httpx
import pytest
import trio

from actors.media.email.replies import receiving
from actors.media.email.replies.inbound import InboundEmail
from actors.media.email.replies.receiving import MOST_EXCHANGES, Replies
from actors.rules.replies.addresses import ReplyAddress, Token
from storage.connection import installation
from storage.delivery import feedback
from supervision.workers import WorkerFailed
from tests.replies.samples import PLAIN, SAID, email
from tests.support.api import AS_SERVER
from tests.support.batches import HTTP, person
from tests.support.catalog import NO_CATALOG
from tests.support.daemon import tocsin

ADDRESS = "reply+{token}@in.example.org"
OPERATOR_KEY = "operator-key-for-tests-0123456789"
SETTINGS = {
    "http": HTTP["http"] | {"operator_key": OPERATOR_KEY},
    "email": {"reply_address": ADDRESS},
}
CATALOG = """
[kinds.ticket]
category = "help"
[[kinds.ticket.email]]
user = "user"
replies = true
subject = "Visit"
text = "Does Thursday work?"

[[kinds.asked.email]]
address = "to"
replies = true
reply_to = "desk@example.org"
subject = "Visit"
text = "Does Thursday work?"

[kinds.code]
sensitive = true
[[kinds.code.email]]
user = "user"
replies = true
subject = "Your code"
text = "123456"
"""
ROWS = "select type, event_id, kind, dedup_key, workspace, user_id, address from tocsin.feedback"
ALL = [f"tocsin.{each}" for each in ("replied", "unsubscribed", "resubscribed")]


@asynccontextmanager
async def client_of(daemon):
    async with httpx.AsyncClient(
        base_url=daemon.url, headers=AS_SERVER, verify=False, trust_env=False, timeout=60
    ) as client:
        yield client


async def outcome(client, raw, query=""):
    answer = (await client.post(f"/v1/replies{query}", content=raw)).raise_for_status().json()
    return answer["reason"] or answer["status"]


async def mail(app, sandbox, kind, payload, **options):
    summary = await app.send(kind, payload, **options)
    await app.delivered()
    return summary["id"], sandbox.resend.accepted[-1]


async def webhook(app, sandbox, name, **fields):
    endpoint = sandbox.webhooks.endpoint(name)
    await app.call("set_webhook", name, {"url": endpoint.url, "secret": endpoint.secret} | fields)


async def calls(app):
    await app.delivered()
    return await app.tuples(
        """select webhook_id, kind from tocsin.delivery_status d
        join tocsin.event_status e on e.id = d.event_id
        where starts_with(kind, 'tocsin.') and d.status = 'sent' order by e.id, 1"""
    )


async def test_a_reply_comes_back_once_and_only_from_its_reader(app, sandbox, daemons):
    daemon = await daemons.start(SETTINGS, catalog=CATALOG)
    await person(app, "ana")
    await webhook(app, sandbox, "own", kinds=ALL)
    await webhook(app, sandbox, "unasked")
    for workspace in "acme", "other":
        await webhook(app, sandbox, workspace, kinds=ALL, workspace=workspace)
    payload = {"user": "ana", "workspace": "acme"}
    event, sent = await mail(app, sandbox, "ticket", payload, dedup_key="ticket:7")
    to = sent.json["reply_to"]
    link = re.search(r"/unsubscribe/\S+", sent.text)[0]
    good = email(f"{PLAIN['gmail']}> {link}", To=to.upper(), Message_ID="<1@example.org>")
    forged = f"reply+{'b' if to[6] == 'a' else 'a'}{to[7:]}"
    checks = "mx.example.org; dkim=none;dmarc=fail (p=reject)"

    async with client_of(daemon) as client:
        for expected, raw in [
            ("unknown_token", email(To=forged)),
            ("unknown_token", b""),
            ("wrong_sender", email(To=to, From="ana@example.org <eve@evil.test>")),
            ("failed_dmarc", email(To=to, Authentication_Results=checks)),
            ("auto_reply", email(To=to, Auto_Submitted="auto-replied")),
            ("too_large", email(To=to, X_Long="x" * 200_000)),
            ("too_complex", email("\n" * 700_000, To=to)),
            ("accepted", good),
            ("duplicate", b"Received: again\r\n" + good),
        ]:
            assert await outcome(client, raw) == expected
        unsigned = await client.post("/v1/replies", content=good, headers={"Authorization": ""})
        assert unsigned.status_code == 401
        await daemon.wait_for_log("email received", count=2, outcome="unknown_token")
        metrics = await client.get("/metrics", headers={"Authorization": f"Bearer {OPERATOR_KEY}"})
        assert 'tocsin_replies_total{outcome="failed_dmarc"} 1.0' in metrics.text

        about = (event, "ticket", "ticket:7", "acme", "ana", "ana@example.org")
        assert await app.tuples(ROWS) == [("replied", *about)]
        data = await app.value("select data from tocsin.feedback")
        assert (data["text"], data["subject"], data["files"]) == (SAID, "Re: Visit", [])
        assert data["full_text"].endswith("> Acme\n> /unsubscribe/…")
        assert await calls(app) == [("acme", "tocsin.replied"), ("own", "tocsin.replied")]
        call = sandbox.webhooks.accepted[-1].json
        assert call["type"] == "tocsin.replied"
        assert call["data"] == await app.value("select to_jsonb(f) from tocsin.feedback f") | {
            "at": call["data"]["at"]
        }

        call_event = await app.value("select max(id) from tocsin.event_status")
        assert "tocsin.replied" in (await daemon.command("explain", call_event)).stdout

        for query in "", "", "?undo", "?undo", "?everywhere":
            (await client.post(link + query)).raise_for_status()
    assert await app.tuples(f"{ROWS} order by id offset 1") == [
        (each, *about) for each in ("unsubscribed", "resubscribed", "unsubscribed")
    ]
    last = await app.value("select data from tocsin.feedback order by id desc")
    assert last == {"medium": "email", "category": "help", "everywhere": True}
    assert {name for name, _ in await calls(app)} == {"acme", "own"}
    assert len(await calls(app)) == 8
    assert len(sandbox.resend.accepted) == 1  # Nothing was sent in answer.


async def test_each_providers_hook_takes_replies(app, sandbox, daemons):
    names = "resend", "ses", "postmark", "sendgrid", "mailgun"
    sections = {name: sandbox.configuration(email=name)["email"][name] for name in names}
    settings = SETTINGS | {"email": SETTINGS["email"] | sections}
    daemon = await daemons.start(settings, catalog=CATALOG)
    await person(app, "ana")
    to = (await mail(app, sandbox, "ticket", {"user": "ana"}))[1].json["reply_to"]
    for name in names:
        for headers in {"Auto_Submitted": "auto-replied"}, {}, {}:
            raw = email(PLAIN["outlook"], To=to, Message_ID=f"<{name}@example.org>", **headers)
            hook = getattr(sandbox, name).inbound(raw, to)
            assert await hook.post(f"{daemon.url}/v1/hooks/{name}") == 200
    query = "select data ->> 'message_id', data ->> 'text' from tocsin.feedback order by id"
    assert await app.tuples(query) == [(f"<{name}@example.org>", SAID) for name in names]


async def test_doctor_says_if_no_reply_can_come_back(daemons):
    done = await tocsin("doctor", "--config", daemons.configure(catalog=CATALOG), check=False)
    assert "no reply can come back to ticket, asked, code" in " ".join(done.stdout.split())


async def test_the_largest_reply_and_its_erasure(app, sandbox, daemons):
    daemon = await daemons.start(SETTINGS, catalog=CATALOG)
    for name in "ana", "bo":
        await person(app, name)
    await webhook(app, sandbox, "own", kinds=ALL)
    to = {}
    for name, kind, payload in [
        ("ana", "ticket", {"user": "ana"}),
        ("bo", "code", {"user": "bo"}),
        ("cy", "asked", {"to": "cy@example.org", "workspace": "acme"}),
        ("di", "asked", {"to": "di@example.org"}),
    ]:
        to[name] = (await mail(app, sandbox, kind, payload))[1].json["reply_to"]
    assert to["cy"][1] == "desk@example.org"

    photo, large = os.urandom(10 * 2**20), EmailMessage()
    large["From"], large["To"] = "ana@example.org", to["ana"]
    large.set_content("words of ana")
    large.add_attachment(photo, "image", "jpeg", filename="a.jpg")
    large.add_attachment(b"1", "image", "jpeg", filename="b.jpg")
    async with client_of(daemon) as client:

        async def reply(name):
            address = to[name] if name in ("ana", "bo") else to[name][0]
            raw = email(f"words of {name}\n> 123456", From=f"{name}@example.org")
            return await outcome(client, raw, f"?recipient={address}")

        assert await outcome(client, large.as_bytes()) == "accepted"
        assert [await reply(name) for name in ("bo", "cy", "di", "di")] == [
            *["accepted"] * 3,
            "duplicate",
        ]
        await calls(app)
        got = {
            each.json["data"]["address"][:2]: each.json["data"]["data"]
            for each in sandbox.webhooks.accepted
        }
        assert [base64.b64decode(each["content"]) for each in got["an"]["files"]] == [photo]
        assert got["an"]["files_left_out"] == ["b.jpg"]
        assert (got["bo"]["full_text"], got["bo"]["subject"]) == ("words of bo", "")

        await app.call("set_user", "di", {"email": "di@example.org"})
        for function, name in (
            ("delete_user", "ana"),
            ("delete_user", "di"),
            ("delete_workspace", "acme"),
        ):
            await app.call(function, name)
        assert await app.column("select user_id from tocsin.feedback") == ["bo"]
        await app.until(
            """select not exists (select from tocsin.tombstones)
                and not exists (select from tocsin.events where needs_purge)"""
        )
        assert [await reply(name) for name in ("ana", "cy", "di")] == ["unknown_token"] * 3
    assert set(re.findall(r"words of (\w+)", await app.dump())) == {"bo"}

    await app.execute("update tocsin.feedback_records set at = at - interval '90 days'")
    await app.until("select count(*) from tocsin.feedback_records", equals=0)


@pytest.fixture
async def replies():
    replies = Replies(ReplyAddress.parse(ADDRESS), NO_CATALOG)
    async with replies.workers.open():
        yield replies


async def answer_to_a_new_email(app, database, replies, workspace=None):
    event_id = await app.call("enqueue", "ticket", {"workspace": workspace})
    [(delivery_id, public_id)] = await app.tuples(
        """insert into tocsin.deliveries
            (event_id, medium, concurrency_key, priority, address, address_hash, public_id)
        values ($1, 'email', 'email', 1, $2, tocsin.address_hash($2), gen_random_uuid())
        returning id, public_id""",
        event_id,
        "ana@example.org",
    )
    token = Token.sign(await installation.signing_key(database), delivery_id, public_id.hex)
    return InboundEmail(email(), [replies.address.with_token(token)])


async def test_a_tenants_account_reaches_only_its_own_mail(app, database, replies):
    inbound = await answer_to_a_new_email(app, database, replies, "acme")
    shared = await answer_to_a_new_email(app, database, replies)
    assert await replies.receive(database, inbound, "other") == "unknown_token"
    assert await replies.receive(database, shared, "acme") == "unknown_token"
    failed = InboundEmail(inbound.raw, inbound.recipients, failed_dmarc=True)
    assert await replies.receive(database, failed, "acme") == "failed_dmarc"
    assert await replies.receive(database, inbound, "acme") == "accepted"


async def test_files_are_stored_whole_and_tell_apart_replies_with_no_id(app, database, replies):
    to = (await answer_to_a_new_email(app, database, replies)).recipients
    first = [random.randbytes(size) for size in (2 * feedback.PART + 1, 1, feedback.PART)]
    outcomes = []
    for files in first, [b"a", b"b", b"c"], first:
        message = EmailMessage()
        message["From"] = "ana@example.org"
        for content in files:
            message.add_attachment(content, "image", "png", filename="a.png")
        outcomes.append(await replies.receive(database, InboundEmail(message.as_bytes(), to)))
    assert outcomes == ["accepted", "accepted", "duplicate"]
    query = "select jsonb_path_query(data, '$.files.content') #>> '{}' from tocsin.feedback"
    query += " order by id"
    stored = [base64.b64decode(text, validate=True) for [text] in await app.tuples(query)]
    assert stored == [*first, b"a", b"b", b"c"]


async def test_a_parser_that_never_ends_is_stopped_and_harms_no_other_email(
    app, database, monkeypatch, tmp_path
):
    (script := tmp_path / "stuck.py").write_text(
        "import itertools, os, runpy, actors.rules.replies.body as body\n"
        "def read(raw):\n"
        "    if raw.endswith(b'Crash'): os._exit(1)\n"
        "    if raw.endswith(b'Endless'): any(itertools.repeat(False))\n"
        "    return {'text': str(os.getpid()), 'files': []}\n"
        "body.read_body = read\n"
        f"runpy.run_path({str(receiving.WORKER)!r}, run_name='__main__')"
    )
    monkeypatch.setattr(receiving, "WORKER", script)
    replies, outcomes = Replies(ReplyAddress.parse(ADDRESS), NO_CATALOG), []
    to = (await answer_to_a_new_email(app, database, replies, "acme")).recipients

    async def receive(words):
        inbound = InboundEmail(email(words, Message_ID=f"<{words}@example.org>"), to)
        outcomes.append(await replies.receive(database, inbound))

    async with replies.workers.open():
        with pytest.raises(WorkerFailed):
            await receive("Crash")
        async with trio.open_nursery() as nursery:
            for words in "Endless", *"ABCDEFGH":
                nursery.start_soon(receive, words)
    assert Counter(outcomes) == {"accepted": 8, "too_complex": 1}
    assert await app.value("select count(distinct data ->> 'text') from tocsin.feedback") <= 2


async def test_a_loop_with_an_unmarked_auto_responder_is_cut(app, database, replies):
    many = range(MOST_EXCHANGES + 1)
    backlog = [await answer_to_a_new_email(app, database, replies, "acme") for _ in many]
    assert {await replies.receive(database, each) for each in backlog} == {"accepted"}
    in_turn = [
        await replies.receive(database, await answer_to_a_new_email(app, database, replies))
        for _ in many
    ]
    assert in_turn == ["accepted"] * MOST_EXCHANGES + ["mail_loop"]
