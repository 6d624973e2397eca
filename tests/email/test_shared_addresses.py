"""Users who share an address or a number get one message only if the texts are the same."""

import pytest

from commands.sandbox import Error
from tests.support.batches import reasons, ripen, subjects

CATALOG = """
[[kinds.personal.email]]
users = "to"
subject = "Report {{ n }} for {{ recipient.name }}"
text = "Hello"

[[kinds.personal.sms]]
users = "to"
text = "Report {{ n }} for {{ recipient.name }}"

[[kinds.common.email]]
users = "to"
subject = "Closed on {{ n }}"
text = "Hello"

[[kinds.rounds.email]]
user = "a"
subject = "For {{ recipient.name }}"
text = "Hello"

[[kinds.rounds.email]]
user = "b"
subject = "For {{ recipient.name }}"
text = "Hello"

[kinds.digested]
category = "news"
[[kinds.digested.email]]
users = "to"
subject = "News"
text = "Hello"
"""
FAMILY = {"ana": ("Ana", "en"), "bo": ("Bo", "en"), "twin": ("Bo", "fr")}


@pytest.fixture
async def daemon(app, daemons):
    for user, (name, locale) in FAMILY.items():
        fields = {"email": "home@example.org", "phone": "+14155560001"}
        await app.call("set_user", user, fields | {"name": name, "locale": locale})
    return await daemons.start(catalog=CATALOG)


async def send(app, kind, n, *to, **options):
    await app.finished(await app.call("enqueue", kind, {"to": to or [*FAMILY], "n": n}, **options))
    await app.delivered()


async def test_each_different_text_goes(app, sandbox, daemon):
    await send(app, "personal", 1)
    await send(app, "common", 2)
    for a, b in ("ana", "bo"), ("bo", "twin"):  # Each envelope has a page of its own.
        await app.send("rounds", {"a": a, "b": b})
    await app.delivered()

    reports = ["Report 1 for Ana", "Report 1 for Bo"]
    assert sorted(subjects(sandbox)) == ["Closed on 2", "For Ana", "For Bo", "For Bo", *reports]
    assert sorted(each.body for each in sandbox.twilio.accepted) == reports
    assert await reasons(app, "bo") == ["duplicate"]


async def test_a_dedup_key_reaches_each_of_them_once(app, sandbox, daemon):
    await send(app, "personal", 1, "ana", dedup_key="report")
    await send(app, "personal", 2, dedup_key="report")
    await send(app, "personal", 3, dedup_key="report")
    for n in 4, 5:
        await send(app, "common", n, dedup_key="closed")

    assert subjects(sandbox) == ["Report 1 for Ana", "Report 2 for Bo", "Closed on 4"]


async def test_a_repeat_sends_again_each_one_that_failed(app, sandbox, daemon):
    sandbox.resend.inject(Error("security_error"))
    await send(app, "personal", 1, dedup_key="report")
    sandbox.resend.clear_faults()
    await send(app, "personal", 2, dedup_key="report")

    assert sorted(subjects(sandbox)) == ["Report 2 for Ana", "Report 2 for Bo"]
    query = "select status from tocsin.delivery_status where medium = 'email'"
    assert await app.column(query) == ["sent", "sent"]


async def test_one_users_digest_does_not_hold_back_anothers_email(app, sandbox, daemon):
    await app.call("set_preferences", "ana", {"media": {"news": {"email": "daily"}}})
    await send(app, "digested", 1)
    assert subjects(sandbox) == ["News"]
    await ripen(app)
    assert subjects(sandbox) == ["News", "Your daily digest: 1 unread"]
