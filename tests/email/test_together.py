"""Markdown, a layout, a brand, copies and files in one email, through batches and reloads."""

import pytest

from commands.sandbox import Error, LoseReply
from tests.email.test_attachments import NOTE, by, files
from tests.email.test_envelope_keys import seen
from tests.support.batches import HTTP, WAITING, person, ripen
from tests.templates.support import Document

KEYS = """
user = "user"
cc = "cc"
attachments = "files"
headers = { X-Note = "{{ note }}" }
subject = "From {{ brand.name }}"
markdown = "**{{ note }}**\\n\\n[Pay](/pay)"
"""
CATALOG = f"""
templates = "mail"
[[kinds.now.email]]{KEYS}
[[kinds.batched.email]]{KEYS}batch = {{ window = 600 }}
[kinds.secret]
sensitive = true
[[kinds.secret.email]]{KEYS}
"""
ACME = {
    "name": "*Acme* <b>",
    "app_url": "https://acme.example.org",
    "email_from": "hello@example.org",
}
PAYLOAD = {"user": "ana", "note": "[x](/y) <i>", "files": [NOTE]}
PAID = [("note.txt", "text/plain", b"Paid.")]


def write(folder, footer, catalog=CATALOG):
    (folder / "mail").mkdir(exist_ok=True)
    (folder / "mail/layout.html").write_text(
        f'{{% extends "tocsin/layout.html" %}}{{% block footer %}}{footer}{{% endblock %}}'
    )
    (folder / "main.toml").write_text(catalog)
    return HTTP | {"catalog": folder, "app_url": "https://app.example.org"}


@pytest.mark.parametrize("provider", ["resend", "smtp"])
async def test_each_workspace_gets_its_own_whole_email(app, sandbox, daemons, tmp_path, provider):
    await daemons.start(write(tmp_path, "Sent by {{ brand.name }}") | by(provider, sandbox))
    await app.call("set_workspace", "acme", ACME)
    await app.call("set_workspace", "bolt", {"name": "Bolt"})
    await person(app, "ana")
    await person(app, "bo", media={"general": {"email": "daily"}})
    for kind in "now", "batched":
        await app.send(kind, PAYLOAD | {"workspace": "acme", "cc": "cy@example.org"})
        await app.send(kind, PAYLOAD | {"workspace": "bolt"})
    await app.send("now", PAYLOAD | {"workspace": "acme", "user": "bo", "files": []})
    await app.until(WAITING, equals=3)
    await ripen(app)

    *anas, digest = sorted(
        getattr(sandbox, provider).accepted, key=lambda e: (e.address, e.subject)
    )
    assert [each.subject for each in anas] == ["From *Acme* <b>"] * 2 + ["From Bolt"] * 2
    for email in anas:
        html, name = Document(email.html), email.subject.removeprefix("From ")
        pay, *unsubscribe = html.each("a", "href")
        is_copied = name != "Bolt"
        assert pay == f"https://{'acme' if is_copied else 'app'}.example.org/pay"
        assert len(seen(email)["readers"]) == 1 + is_copied
        assert bool(unsubscribe) == ("/unsubscribe/" in email.text) == (not is_copied)
        assert f"Sent by {name}" in html.text
        assert PAYLOAD["note"] in html.text
        assert not {"b", "i", "em"} & set(html.tags)
        assert files(email) == PAID
    assert "Sent by *Acme* <b>" in Document(digest.html).text
    assert (seen(digest)["readers"], files(digest)) == (["bo@example.org"], [])
    assert "X-Note" not in seen(digest)


@pytest.mark.parametrize(
    ("kind", "fault"), [("now", LoseReply()), ("batched", Error("application_error"))]
)
async def test_a_reload_leaves_a_call_that_may_have_arrived_as_it_was(
    app, sandbox, daemons, tmp_path, kind, fault
):
    sandbox.resend.inject(fault, times=1)
    daemon = await daemons.start(
        write(tmp_path, "Old") | {"email": {"retry_base": 600, "retry_cap": 600}}
    )
    await person(app, "ana")
    await app.send(kind, PAYLOAD)
    await app.execute("update tocsin.batches set ready_at = now(), due_at = now()")
    await app.until("select count(error) from tocsin.deliveries", equals=1)

    write(tmp_path, "New", CATALOG.replace("{{ note }}**", "{{ added }}**"))
    await daemon.ask("reload")
    await app.execute("update tocsin.deliveries set due_at = now()")
    await app.delivered()

    assert await app.column("select status from tocsin.delivery_status") == ["sent"]
    [email] = sandbox.resend.accepted
    assert ("Old" in Document(email.html).text, files(email)) == (True, PAID)


async def test_an_open_batch_gains_the_files_that_a_reload_asks_for(
    app, sandbox, daemons, tmp_path
):
    daemon = await daemons.start(
        write(tmp_path, "Old", CATALOG.replace('attachments = "files"', ""))
    )
    await person(app, "ana")
    await app.send("batched", PAYLOAD)
    write(tmp_path, "New")
    await daemon.ask("reload")
    await ripen(app)

    [email] = sandbox.resend.accepted
    assert ("New" in Document(email.html).text, files(email)) == (True, PAID)
