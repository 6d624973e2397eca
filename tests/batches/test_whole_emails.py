"""A digest or a batch leaves out only what the inbox has, and is split where it must be."""

import base64
import re

import pytest

from commands.sandbox import Error
from tests.support.batches import WAITING, person, reasons, ripen, settled, subjects

KEYS = """
from = "{{ seller | default('') }}"
reply_to = "{{ reply_to | default('') }}"
cc = "cc"
bcc = "bcc"
attachments = "files"
"""
INVOICE = f"""{KEYS}
user = "to"
subject = "Invoice {{{{ n }}}}"
text = "{{{{ text | default('Please pay.') }}}}\\n\\nPay at https://pay.example.org/{{{{ n }}}}/"
"""
BATCHED = f"""{KEYS}
batch = {{}}
subject = "{{{{ batch.events | join(',', attribute='n') }}}}"
text = "{{{{ batch.events | join(' ', attribute='text') }}}}"
"""
CATALOG = f"""
[categories.billing]
default = {{ email = "daily" }}

[kinds.invoice]
category = "billing"
[[kinds.invoice.email]]{INVOICE}

[kinds.shown]
category = "billing"
[[kinds.shown.in_app]]
user = "to"
title = "Row {{{{ n }}}}"
[[kinds.shown.email]]{INVOICE}delay = 60

[kinds.secret]
category = "billing"
sensitive = true
[[kinds.secret.in_app]]
user = "to"
title = "Row {{{{ n }}}}"
[[kinds.secret.email]]{INVOICE}delay = 60

[kinds.note]
category = "notes"
dedup_key = "note:{{{{ n }}}}"
[[kinds.note.email]]
user = "to"{BATCHED}

[[kinds.letter.email]]
address = "to"{BATCHED}

[[kinds.count.email]]
user = "to"
batch = {{}}
subject = "{{{{ batch.count }}}} new"
text = "See the application."
"""


def file(name):
    return {"filename": name, "content": base64.b64encode(name.encode()).decode()}


async def send(app, kind, n, **more):
    return await app.send(kind, {"to": "ana", "n": n, "files": None, "text": "Hi"} | more)


async def send_many(app, kind, count, **more):
    for n in range(1, count + 1):
        await app.call("enqueue", kind, {"to": "ana", "n": n, "files": None, "text": "Hi"} | more)
    await app.delivered()


def paid_at(text):
    return [int(n) for n in re.findall(r"https://pay.example.org/(\d+)/", text)]


def names(email):
    assert all(each.content == each.filename.encode() for each in email.attachments)
    return [each.filename for each in email.attachments]


async def test_a_digest_carries_all_of_what_has_no_row(app, sandbox, daemons):
    await person(app, "ana")
    await daemons.start(catalog=CATALOG)
    longest = "<b> & more\n" * 9000 + "The end."
    await send_many(app, "invoice", 60)
    await send(app, "invoice", 61, text=longest)
    await send(app, "invoice", 62, workspace="acme")
    await send(app, "shown", 63)
    await ripen(app)

    emails = sorted(sandbox.resend.accepted, key=lambda each: paid_at(each.text))
    assert [paid_at(each.text) for each in emails] == [
        list(range(50, 0, -1)),
        list(range(60, 50, -1)),
        [61],
        [62],
    ]
    for email in emails:
        assert paid_at(" ".join(re.findall(r'href="(.*?)"', email.html))) == paid_at(email.text)
    assert ["Row 63" in each.text for each in emails] == [False, False, True, False]
    assert longest in emails[2].text
    assert (emails[2].html.count("&lt;b&gt; &amp; more"), "The end." in emails[2].html) == (
        9000,
        True,
    )
    assert [int(re.search(r"\d+", each.subject)[0]) for each in emails] == [50, 10, 2, 1]
    assert await app.value(WAITING) == 0


async def test_an_email_with_files_or_copies_stays_out_of_the_digest(app, sandbox, daemons):
    await person(app, "ana")
    await daemons.start(catalog=CATALOG)
    await send(app, "invoice", 1, files=[file("1.pdf")])
    await send(app, "invoice", 2, bcc="books@example.org")
    await app.delivered()
    assert sorted(subjects(sandbox)) == ["Invoice 1", "Invoice 2"]

    await send(app, "shown", 3, files=[file("3.pdf")])  # Its row is not listed as well.
    await send(app, "note", 4, files=[file("4.pdf")])
    await send(app, "secret", 5, files=[file("5.pdf")])
    await app.call("set_preferences", "ana", {"media": {"notes": {"email": "daily"}}})
    await ripen(app)
    await ripen(app)

    assert {each.subject: names(each) for each in sandbox.resend.accepted} == {
        "Invoice 1": ["1.pdf"],
        "Invoice 2": [],
        "Invoice 3": ["3.pdf"],
        "4": ["4.pdf"],
        "Invoice 5": ["5.pdf"],
    }
    assert await reasons(app, "ana") == []


@pytest.mark.parametrize(("kind", "to"), [("note", "ana"), ("letter", "ana@example.org")])
async def test_only_events_with_one_sender_and_the_same_readers_share_an_email(
    app, sandbox, daemons, kind, to
):
    await person(app, "ana")
    await daemons.start(catalog=CATALOG)
    for n, more in enumerate(
        [
            {"cc": "bo@example.org, cy@example.org"},
            {"cc": "dee@example.org"},
            {"cc": ["Cy@example.org", "bo@example.org"]},
            {"bcc": "dee@example.org"},
            {"seller": "shop@example.org"},
            {"reply_to": "help@example.org"},
            {},
            {"seller": "shop@example.org"},
        ],
        1,
    ):
        await send(app, kind, n, to=to, files=[file(f"{n}.pdf"), file("terms.pdf")], **more)
    await ripen(app)

    emails = {each.subject: each for each in sandbox.resend.accepted}
    assert {subject: each.recipients[1:] for subject, each in emails.items()} == {
        "1,3": ["Cy@example.org", "bo@example.org"],
        "2": ["dee@example.org"],
        "4": ["dee@example.org"],
        "5,8": [],
        "6": [],
        "7": [],
    }
    assert names(emails["1,3"]) == ["1.pdf", "terms.pdf", "3.pdf"]
    assert emails["5,8"].json["from"] == "shop@example.org"
    assert [subject for subject, each in emails.items() if "reply_to" in each.json] == ["6"]
    assert sandbox.resend.accepted_count == 6


async def test_a_batch_splits_at_ten_files_and_keeps_them_for_a_retry(app, sandbox, daemons):
    await person(app, "ana")
    daemon = await daemons.start(catalog=CATALOG)
    for n in range(1, 6):
        await send(app, "note", n, files=[file(f"{n}{each}.pdf") for each in "abcd"[: n % 5]])
    await send(app, "note", 6, files=[file("6.pdf")])
    await send(app, "note", 7, files=[file("7.pdf")])
    await app.call("retract", "note:7")
    sandbox.resend.inject(Error("security_error"))
    await ripen(app)
    # Once the retracted event's file has gone, the purger has judged the others too.
    await send(app, "note", 8, files=[file("8.pdf")])
    await app.call("retract", "note:8")
    await app.until("select count(*) from tocsin.attachments", equals=11)

    sandbox.resend.clear_faults()
    await daemon.command("retry", "--medium", "email")
    await settled(app)
    assert {each.subject: len(names(each)) for each in sandbox.resend.accepted} == {
        "1,2,3,4,5": 10,
        "6": 1,
    }
    await app.until("select count(*) from tocsin.attachments", equals=0)


@pytest.mark.parametrize(("provider", "size"), [("resend", 8 * 2**20), ("smtp", 150_000)])
async def test_a_batch_splits_when_its_files_prove_too_large(
    app,
    sandbox,
    daemons,
    store,
    provider,
    size,
):
    sandbox.smtp.max_message = 500_000
    by_smtp = {"email": {"resend": None, "smtp": {"url": sandbox.smtp.url}}}
    await person(app, "ana")
    await daemons.start(by_smtp if provider == "smtp" else {}, catalog=CATALOG)
    for n in 1, 2, 3:
        await send(app, "note", n, files=[store.put(f"{n}.pdf", bytes([n]) * size)])
    await ripen(app)

    emails = getattr(sandbox, provider).accepted
    assert sorted((e.subject, [f.content[0] for f in e.attachments]) for e in emails) == [
        ("1", [1]),
        ("2,3", [2, 3]),
    ]
    assert await app.column("select status from tocsin.delivery_status") == ["sent"] * 2


@pytest.mark.parametrize(
    ("count", "more", "sizes"),
    [(60, {}, [50, 10]), (4, {"text": "word " * 8000}, [2, 2]), (4, {"x": "x" * 400_000}, [2, 2])],
    ids=["events", "text", "payloads"],
)
async def test_a_batch_with_no_rows_lists_every_event(app, sandbox, daemons, count, more, sizes):
    await person(app, "ana")
    await daemons.start(catalog=CATALOG)
    await send_many(app, "note", count, **more)
    await ripen(app)

    parts = sorted([int(n) for n in subject.split(",")] for subject in subjects(sandbox))
    assert [n for part in parts for n in part] == list(range(1, count + 1))
    assert list(map(len, parts)) == sizes


async def test_a_batch_that_only_counts_is_one_email(app, sandbox, daemons):
    await person(app, "ana")
    await daemons.start(catalog=CATALOG)
    await send_many(app, "count", 60)
    await ripen(app)

    assert subjects(sandbox) == ["60 new"]


async def test_doctor_names_the_kinds_that_are_not_merged_into_one_email(app, daemons):
    await person(app, "ana")
    daemon = await daemons.start(catalog=CATALOG)
    for kind in "invoice", "shown":
        await send(app, kind, 1)

    said = (await daemon.command("doctor", check=False)).stdout

    assert sorted(re.findall(r"email +(\w+): (\w+ \w+)", said)) == [
        ("invoice", "an email"),
        ("invoice", "digests carry"),
        ("letter", "a long"),
        ("letter", "events that"),
        ("note", "a long"),
        ("note", "events that"),
        ("shown", "an email"),
    ]
