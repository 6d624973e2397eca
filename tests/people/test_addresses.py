"""People who are not users: `address` and `phone` targets that hold objects and lists."""

import json

import pytest

from actors.rules.errors import PlanError
from tests.people.support import payloads_dropped
from tests.support.batches import ripen
from tests.support.catalog import plan
from tests.support.traffic import purged

CATALOG = """
[[kinds.invite.email]]
address = "guests"
locale = "locale"
subject.en = "Dear {{ recipient.name or 'guest' }}"
subject.fr = "Cher {{ recipient.name or 'invité' }}"
text = "{{ start | time(pattern='HH:mm') }} {{ recipient.timezone }} {{ recipient.email }}"

[[kinds.call.sms]]
phone = "guests"
text = "{{ recipient.name }}: {{ start | time(pattern='HH:mm') }} {{ recipient.phone }}"

[kinds.nudge]
throttle = { limit = 1, per = 3600, key = "all" }
email = [{ address = "guests", subject = "Nudge", text = "Hello {{ recipient.name }}" }]

[[kinds.change.email]]
address = "guests"
batch = { key = "all", window = 300 }
subject.en = "{{ batch.count }} changes for {{ recipient.name }}"
subject.fr = "{{ batch.count }} changements pour {{ recipient.name }}"
text = "{{ start | time(pattern='HH:mm') }}"
"""
START = "2030-01-31T12:00:00Z"
ANA = {"email": "ana@example.org", "name": "Ana", "locale": "en", "timezone": "Asia/Tokyo"}
ZOE = {"email": "Zoe@Example.org", "name": "Zebedee", "locale": "fr", "timezone": "Europe/Paris"}


def mail(sandbox):
    """Takes what has arrived: each email's address, subject and first line."""
    found = [
        (each.address.lower(), each.subject, each.text.splitlines()[0].strip())
        for each in sandbox.resend.accepted
    ]
    new, sandbox.seen = found[getattr(sandbox, "seen", 0) :], len(found)
    return sorted(new)


async def explain(daemon, *args):
    return json.loads((await daemon.command("explain", *args, "--json")).stdout)["recipients"]


async def test_each_gets_their_own_message_once(app, sandbox, daemons):
    daemon = await daemons.start({"fanout": {"page_size": 2}}, catalog=CATALOG)
    again = {"email": " ANA@example.org", "name": "Another"}
    guests = [ANA, "bo@example.org", "cy@nowhere", again, ZOE | {"seat": 4}, None, {"name": "Di"}]
    invite = {"guests": guests, "start": START, "locale": "fr"}
    summary = await app.send("invite", invite, dedup_key="party")
    await app.delivered()

    assert summary["email"] == {"requested": 5, "queued": 3, "failed": 2}
    assert mail(sandbox) == [
        ("ana@example.org", "Dear Ana", "21:00 Asia/Tokyo ana@example.org"),
        ("bo@example.org", "Cher invité", "12:00  bo@example.org"),
        ("zoe@example.org", "Cher Zebedee", "13:00 Europe/Paris Zoe@Example.org"),
    ]

    # The key is counted for each address, and so is a throttle.
    invite |= {"guests": [ANA, "ed@example.org", "cy@nowhere"]}
    repeat = await app.send("invite", invite, dedup_key="party")
    await app.send("nudge", {"guests": ANA})
    await app.send("nudge", {"guests": [ZOE, ANA]})
    await app.send("nudge", {"guests": []})
    await app.delivered()
    assert [(to, subject) for to, subject, _ in mail(sandbox)] == [
        ("ana@example.org", "Nudge"),
        ("ed@example.org", "Cher invité"),
        ("zoe@example.org", "Nudge"),
    ]

    assert {each["address"]: each["reason"] for each in await explain(daemon, repeat["id"])} == {
        "ana@example.org": "duplicate",
        "cy@nowhere": "invalid_address",
        "ed@example.org": None,
    }
    [ana] = await explain(daemon, repeat["id"], "--user", "Ana@example.org")
    assert (ana["reason"], ana["stopped"]) == ("duplicate", [])

    dry = await daemon.command(
        "send", "nudge", json.dumps({"guests": [ANA, ZOE, "ed@example.org"]}), "--dry-run"
    )
    assert "throttled (to ana@example.org)" in dry.stdout
    assert "1 email, 2 skipped" in dry.stdout

    phones = [{"phone": "+1 415 555 0101", "name": "Ana", "timezone": "Asia/Tokyo"}, "+14155550102"]
    await app.send("call", {"guests": phones, "start": START})
    await app.delivered()
    assert sorted((each.address, each.body) for each in sandbox.twilio.accepted) == [
        ("+14155550101", "Ana: 21:00 +1 415 555 0101"),
        ("+14155550102", ": 12:00 +14155550102"),
    ]


async def test_each_has_their_own_batch_and_is_erased_alone(app, sandbox, daemons):
    await daemons.start(catalog=CATALOG)
    await app.send("change", {"guests": [ANA, ZOE, "bo@example.org"], "start": START})
    await app.send("change", {"guests": [ANA | {"name": "Anna"}], "start": START})
    await ripen(app)
    assert mail(sandbox) == [
        ("ana@example.org", "2 changes for Anna", "21:00"),
        ("bo@example.org", "1 changes for", "12:00"),
        ("zoe@example.org", "1 changements pour Zebedee", "13:00"),
    ]

    both = {"guests": [ANA, ZOE], "start": START}
    await app.send("invite", both, dedup_key="party")
    await app.send("invite", both, dedup_key="party")  # It skips them.
    await app.delivered()
    mail(sandbox)
    await app.send("change", both)
    await app.value("select tocsin.enqueue('invite', $1, null, now() + interval '1 day')", both)
    await app.call("erase_address", " zoe@EXAMPLE.org ")
    await purged(app)
    await app.execute("update tocsin.events set due_at = now() where status = 'pending'")
    await app.delivered()
    await ripen(app)

    assert [(to, subject) for to, subject, _ in mail(sandbox)] == [
        ("ana@example.org", "1 changes for Ana"),
        ("ana@example.org", "Dear Ana"),
    ]
    await purged(app)
    await payloads_dropped(app)
    dump = (await app.dump()).lower()
    assert [each for each in ("zoe@", "zebedee") if each in dump] == []
    kept = await app.call("export_person", address=ANA["email"])
    assert [text["title"] for text in kept["events"][2]["texts"]] == ["Dear Ana"]


async def test_the_longest_list(app, daemons):
    await daemons.start(catalog=CATALOG.replace("address =", "delay = 600\naddress =", 1))
    guests = [{"email": f"g{n}@example.org", "name": f"G{n}"} for n in range(1001)]

    whole = await app.send("invite", {"guests": guests[:1000], "start": START})
    over = await app.send("invite", {"guests": guests, "start": START})

    assert whole["email"] == {"requested": 1000, "queued": 1000, "failed": 0}
    assert over["error"] == "'guests' has 1,001 entries; the limit is 1,000"
    greeted = """select count(*)
        from tocsin.live_members m join tocsin.contents using (event_id, variant)
        where lower(title) = 'dear ' || split_part(m.address, '@', 1)"""
    assert await app.value(greeted) == 1000


@pytest.mark.parametrize(
    ("payload", "error"),
    [
        ({"to": 7}, "'to' must be an address, an object or a list of them, not an integer"),
        ({"to": ["a@example.org", []]}, "'to[2]' must be an address or an object, not a list"),
        ({"to": [{"email": "a@example.org", "name": 7}]}, "'to[1].name' must be text"),
        ({"to": ["a@example.org", "b@example.org"], "cc": "c@example.org"}, "each copy would go"),
    ],
)
def test_a_mistake_is_named_before_anything_is_sent(payload, error):
    catalog = 'kinds.k.email = [{ address = "to", cc = "cc", subject = "s", text = "t" }]'
    with pytest.raises(PlanError) as raised:
        plan(catalog, payload)
    assert error in str(raised.value)


@pytest.mark.parametrize("declared", ["email", "email[]"])
def test_a_declared_field_takes_objects_too(declared):
    catalog = f"""[kinds.k]
    fields = {{ to = "{declared}" }}
    email = [{{ address = "to", subject = "{{{{ recipient.attributes.a }}}}", text = "t" }}]"""
    [envelope] = plan(catalog, {"to": [ANA, "bo@example.org"]}).envelopes["email"]
    assert [each.timezone for each in envelope.target.given] == ["Asia/Tokyo", None]
