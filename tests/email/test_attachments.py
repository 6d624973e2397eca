"""Real daemons that fetch, send and erase attachments."""

import base64
import gzip
import random

import pytest

from commands.sandbox import Answer, Error, Hang, LoseReply
from commands.sandbox.faults import Endless
from tests.support.batches import WAITING, person, ripen
from tests.support.files import open_file_store

KEYS = """
users = "users"
attachments = "files"
subject = "For {{ recipient.name }}"
text = ".Enclosed."
"""
CATALOG = f"""
[[kinds.now.email]]{KEYS}
[[kinds.delayed.email]]{KEYS}delay = 600
[[kinds.batched.email]]{KEYS}batch = {{ window = 600 }}
[kinds.secret]
sensitive = true
[[kinds.secret.email]]{KEYS}
"""
REPORT = random.Random(1).randbytes(600_001)
NOTE = {"filename": "note.txt", "content": base64.b64encode(b"Paid.").decode()}
GZIPPED = {"content-encoding": "gzip"}
STORED = "select count(distinct (event_id, key)) from tocsin.attachments"
ENDING = (
    "select status || ' ' || coalesce(error, '') from tocsin.delivery_status where event_id = $1"
)


def by(provider, sandbox, **email):
    smtp = {"resend": None, "smtp": {"url": sandbox.smtp.url}}
    return {"email": (smtp if provider == "smtp" else {}) | email}


def files(email):
    return [(each.filename, each.content_type, each.content) for each in email.attachments]


async def enqueue(app, kind, *attached, users=("ana",), **options):
    return await app.call("enqueue", kind, {"users": users, "files": attached}, **options)


@pytest.mark.parametrize("provider", ["resend", "smtp"])
async def test_files_arrive_whole_and_are_fetched_once(app, sandbox, daemons, store, provider):
    stand_in = getattr(sandbox, provider)
    await daemons.start(by(provider, sandbox), catalog=CATALOG)
    for user in "ana", "bo", "cy":
        await person(app, user)
    odd = 'Reçu "1"\r\nX-Evil: =?utf-8?q?a?= ../' + "é" * 150 + ".csv"
    attached = store.put("report.pdf", REPORT), NOTE | {"filename": odd}
    expected = [
        ("report.pdf", "application/pdf", REPORT),
        (odd.replace("\r\n", " ").replace("/", "_"), "text/csv", b"Paid."),
    ]
    await enqueue(app, "now", *attached, users=["ana", "bo", "cy"])
    await app.delivered()
    assert (stand_in.accepted_count, store.request_count) == (3, 1)

    await enqueue(app, "delayed", *attached)
    await app.finished(await enqueue(app, "batched", attached[0]))
    await app.finished(await enqueue(app, "batched", attached[1]))
    await app.until(WAITING, equals=2)
    await ripen(app)
    assert [files(email) for email in stand_in.accepted] == [expected] * 5
    assert all(email.text.startswith(".Enclosed.\n") for email in stand_in.accepted)
    assert stand_in.refused == []
    await app.until(STORED, equals=0)


@pytest.mark.parametrize("provider", ["resend", "smtp"])
async def test_text_says_its_charset_and_an_invitation_its_method(
    app, sandbox, daemons, store, provider
):
    def inline(name, content, **more):
        return {"filename": name, "content": base64.b64encode(content).decode()} | more

    invitation = "BEGIN:VCALENDAR\r\nMETHOD:{}\r\nBEGIN:VEVENT\r\nSUMMARY:{}\r\n"
    cases = [
        (
            inline("invite.ics", invitation.format("REQUEST", "Tea").encode()),
            "text/calendar; method=REQUEST",
        ),
        (
            store.put("off.ics", invitation.format("cancel", "Thé").encode()),
            "text/calendar; method=CANCEL; charset=utf-8",
        ),
        (inline("kunden.csv", "Müller".encode()), "text/csv; charset=utf-8"),
        (inline("a", "Müller".encode(), content_type="text/csv"), "text/csv; charset=utf-8"),
        (inline("b", "Müller".encode(), content_type="text/csv; Charset=x"), "text/csv; Charset=x"),
        (inline("excel.csv", "Müller".encode("utf-16")), "text/csv; charset=utf-16"),
        (inline("old.csv", "Café".encode("cp1252")), "text/csv"),
        # Stored in several parts, with a character across each cut.
        (store.put("long.csv", b"x" + "ü".encode() * 300_000), "text/csv; charset=utf-8"),
        (store.put("late.csv", b"x" * 300_000 + "Müller".encode("cp1252")), "text/csv"),
    ]
    await daemons.start(by(provider, sandbox), catalog=CATALOG)
    await person(app, "ana")
    await enqueue(app, "now", *(file for file, _ in cases))

    [email] = await getattr(sandbox, provider).wait_for(1)
    if provider == "smtp":
        types = [
            dict(each.raw_items())["Content-Type"] for each in email.message.iter_attachments()
        ]
    else:
        types = [each.content_type for each in email.attachments]
    assert types == [expected for _, expected in cases]


async def test_resend_sends_once_after_a_lost_reply_and_a_kill(app, sandbox, daemons, store):
    sandbox.resend.inject(LoseReply(), times=1)
    sandbox.resend.inject(hang := Hang(), times=1)
    first = await daemons.start(catalog=CATALOG)
    await person(app, "ana")
    event = await enqueue(app, "now", store.put("report.pdf", REPORT), NOTE)
    await hang.wait_for()
    await first.kill()
    store.put("report.pdf", b"Changed since.")
    await daemons.start({"sweeper": {"stuck_after": 1}}, catalog=CATALOG)
    await app.until(ENDING, event, equals="sent ")
    [email] = sandbox.resend.accepted
    assert [each.content for each in email.attachments] == [REPORT, b"Paid."]
    assert (store.request_count, sandbox.resend.replays) == (1, 1)
    assert await app.value("select provider_id from tocsin.delivery_status") == email.id


async def test_mail_never_goes_without_its_file(app, sandbox, daemons, store):
    settings = by("smtp", sandbox, max_attempts=2) | {"outbound": {"timeout": 1}}
    sandbox.smtp.max_message = 500_000
    daemon = await daemons.start(settings, catalog=CATALOG)
    await person(app, "ana")
    store.inject(Answer(302, headers={"location": "/report.pdf"}), address="/moved")
    store.inject(Endless(200, chunk=b"x", interval=60), address="/half")
    store.inject(Answer(200, gzip.compress(bytes(21 * 2**20)), GZIPPED), address="/bomb")
    unavailable = "failed attachment_unavailable: file 2"
    cases = [
        (store.entry("late"), f"{unavailable}: HTTP 404"),
        (store.entry("moved"), f"{unavailable}: HTTP 302, and redirects are not followed"),
        (store.entry("half"), f"{unavailable}: network error"),
        (store.put("empty", b""), f"{unavailable} is empty"),
        (store.put("huge", bytes(20 * 2**20)), "failed attachments_too_large: they come to more"),
        (store.entry("bomb"), "failed attachments_too_large: they come to more than 20 MB"),
        (store.put("report.pdf", REPORT), "failed attachments_too_large: the message has 82"),
    ]
    events = [await enqueue(app, "now", NOTE, file) for file, _ in cases]
    await app.delivered()
    for event, (_, ending) in zip(events, cases, strict=True):
        assert (await app.value(ENDING, event)).startswith(ending)
    assert sandbox.smtp.accepted == []
    assert [request.path for request in store.requests].count("/late") == 2

    store.put("late", b"Here now.")
    await daemon.command("retry", "--reason", "HTTP 404")
    [email] = await sandbox.smtp.wait_for(1)
    assert [each.content for each in email.attachments] == [b"Paid.", b"Here now."]
    assert "s3cret" not in str([daemon.logs, await app.rows("table tocsin.delivery_attempts")])


async def test_a_url_is_held_to_the_address_guard(app, sandbox, daemons, store):
    await daemons.start({"outbound": {"allow_networks": None}}, catalog=CATALOG)
    await person(app, "ana")
    event = await enqueue(app, "now", store.put("report.pdf", REPORT))
    await app.delivered()
    assert "127.0.0.1 is not a public address" in await app.value(ENDING, event)
    assert (store.connections, sandbox.resend.request_count) == (0, 0)


async def test_a_host_that_hangs_holds_up_only_its_own_files(app, sandbox, daemons, store):
    sandbox.resend.rate = 1000
    store.inject(hang := Hang())
    await daemons.start({"email": {"batch_size": 4, "resend": {"rate": 1000}}}, catalog=CATALOG)
    users = [f"user{number}" for number in range(30)]
    for user in users:
        await person(app, user)
    await app.finished(await enqueue(app, "now", store.put("slow.txt", b"Slow."), users=users))
    await hang.wait_for()
    async with open_file_store(sandbox) as other:
        for attached in [], [NOTE], [other.put("quick.txt", b"Quick.")]:
            await enqueue(app, "now", *attached, users=users)
        await sandbox.resend.wait_for(90)
    assert hang.held == 1
    hang.release()
    await sandbox.resend.wait_for(120)


async def test_files_are_erased_with_their_mail(app, sandbox, daemons, store):
    daemon = await daemons.start(catalog=CATALOG)
    for user in "ana", "bo":
        await person(app, user)
    attached = store.put("report.txt", b"Figures."), NOTE
    extras = "select count(extras) from tocsin.contents"

    sandbox.resend.inject(Error("application_error", {"retry-after": "600"}), times=2)
    await enqueue(app, "now", *attached, dedup_key="wrong")
    await enqueue(app, "now", *attached, users=["bo"])
    await app.until("select count(error) from tocsin.deliveries", equals=2)
    assert await app.value(STORED) == 4
    await app.call("retract", "wrong")
    await app.until(STORED, equals=2)
    await app.call("delete_user", "bo")
    await app.until(STORED, equals=0)

    sandbox.resend.inject(Error("security_error"))
    await enqueue(app, "now", *attached)
    await app.delivered()
    await enqueue(app, "secret", *attached)
    await app.delivered()
    await app.until(STORED, equals=2)  # Those of the first, which may still be retried.
    await app.until(extras, equals=1)
    await app.execute("update tocsin.events set finished_at = now() - interval '10 years'")
    await app.until(STORED, equals=0)
    await app.until("select count(*) from tocsin.email_batches", equals=0)
    assert await app.value(extras) == 0
    assert "report.txt" not in str(daemon.logs)


async def test_mail_that_was_given_up_keeps_its_files_for_a_retry(app, sandbox, daemons):
    sandbox.smtp.inject(LoseReply(), times=3)
    daemon = await daemons.start(by("smtp", sandbox), catalog=CATALOG)
    for user in "ana", "bo":
        await person(app, user)
    event = await enqueue(app, "now", NOTE)
    await app.delivered()
    assert (await app.value(ENDING, event)).startswith("failed outcome_unknown")
    await enqueue(app, "now", NOTE, users=["bo"])
    await app.delivered()
    await app.until("select array_agg(event_id) from tocsin.attachments", equals=[event])

    await daemon.command("retry", "--reason", "outcome_unknown")
    *_, again = await sandbox.smtp.wait_for(5)
    assert files(again) == [("note.txt", "text/plain", b"Paid.")]
    await app.until(STORED, equals=0)


async def test_mail_retracted_during_a_fetch_is_cancelled(app, sandbox, daemons, store):
    store.inject(hang := Hang())
    await daemons.start(catalog=CATALOG)
    await person(app, "ana")
    event = await enqueue(app, "now", NOTE, store.put("report.txt", b"Figures."), dedup_key="wrong")
    await hang.wait_for()
    await app.call("retract", "wrong")
    await app.until(STORED, equals=0)
    hang.release()
    await app.delivered()
    assert await app.value(ENDING, event) == "cancelled retracted"
    assert sandbox.resend.request_count == 0
    await app.until(STORED, equals=0)
