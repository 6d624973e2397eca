"""`calendar`, `in_reply_to`, `automatic` and `content_id`, as a mail program receives them."""

import base64
from datetime import UTC, date, datetime

import pytest
from icalendar import Calendar

from actors.media.email.content.calendars import calendar_part
from actors.media.email.envelope.extras import Extras, Rule
from actors.media.email.envelope.message_ids import message_ids
from actors.rules.catalog.tables import Table
from actors.rules.errors import CatalogError, PlanError
from actors.rules.templates.template import variables_of
from commands.sandbox import Error
from tests.support.batches import WAITING, person, ripen

MEETING = """
user = "user"
subject = "Booking {{ id }}"
text = ".Hello"
calendar.uid = "booking-{{ id }}"
calendar.start = "2031-05-02T10:00:00+02:00"
calendar.end = "2031-05-02T09:00:00Z"
calendar.title = { en = "Tea with {{ recipient.name }}", fr = "Thé avec {{ recipient.name }}" }
calendar.organizer = "{{ host | default('Bo') }} <bo@example.org>"
calendar.description = "{{ note | default('') }}"
calendar.cancelled = "{{ cancelled | default(false) }}"
"""
CATALOG = f"""
[[kinds.booked.email]]{MEETING}
[[kinds.batched.email]]{MEETING}batch = {{ window = 600 }}
[[kinds.answered.email]]
user = "user"
subject = "Re: Help"
markdown = "![Chart](cid:chart) [no link](cid:chart)"
in_reply_to = "{{{{ asked }}}}"
automatic = false
attachments = "files"
"""
NOTE = "a, b; c\nEND:VEVENT\nATTENDEE:mailto:eve@evil.test " + "é" * 90
HOST = 'Bo "B"; ROLE=CHAIR:'


def invitation_in(email):
    if hasattr(email, "json"):
        [file] = email.json["attachments"]
        calendar = Calendar.from_ical(base64.b64decode(file["content"]))
        assert file["content_type"] == f"text/calendar; charset=UTF-8; method={calendar['METHOD']}"
    else:
        versions, copy = email.message.iter_parts()
        text, _, part = versions.iter_parts()
        assert text.get_content().startswith(".Hello")
        calendar = Calendar.from_ical(part.get_content())
        assert part.get_content_type() == "text/calendar"
        assert part.get_param("method") == calendar["METHOD"]
        assert copy.get_content() == part.get_payload(decode=True)
    [event] = calendar.walk("VEVENT")
    return calendar["METHOD"], event


def headers_of(email):
    given = email.json.get("headers", {}) if hasattr(email, "json") else email.headers
    return {name.lower(): value for name, value in given.items()}


def by(provider, sandbox):
    smtp = {"email": {"resend": None, "smtp": {"url": sandbox.smtp.url}}}
    return smtp if provider == "smtp" else {}


@pytest.mark.parametrize("provider", ["smtp", "resend"])
async def test_an_invitation_is_updated_and_cancelled(app, sandbox, daemons, provider):
    stand_in = getattr(sandbox, provider)
    await person(app, "ana", media={"general": {"email": "daily"}})
    await person(app, "bea")
    await app.call("set_user", "bea", {"locale": "fr"})
    first = {"user": "ana", "id": 7, "workspace": "acme", "note": NOTE, "host": HOST}
    # They wait together, as after downtime, and so may be sent in any order.
    for change in {}, {"note": "Moved"}, {"cancelled": True, "note": "Off"}:
        await app.call("enqueue", "booked", first | change)
    await app.call("enqueue", "booked", {"user": "bea", "id": 7, "workspace": "other"})
    await daemons.start(by(provider, sandbox), catalog=CATALOG)
    await app.delivered()

    found = {
        event.get("DESCRIPTION"): (method, event)
        for method, event in map(invitation_in, stand_in.accepted)
    }
    assert {note: (each[0], each[1]["SEQUENCE"]) for note, each in found.items()} == {
        NOTE: ("REQUEST", 0),
        "Moved": ("REQUEST", 1),
        "Off": ("CANCEL", 2),
        None: ("REQUEST", 0),
    }
    made, cancelled, others = (found[note][1] for note in (NOTE, "Off", None))
    assert made["UID"] == cancelled["UID"] == others["UID"] == "booking-7"
    assert made.start == datetime(2031, 5, 2, 8, tzinfo=UTC)
    assert made.end == datetime(2031, 5, 2, 9, tzinfo=UTC)
    assert (made["SUMMARY"], made["ATTENDEE"]) == ("Tea with Ana", "mailto:ana@example.org")
    assert (made["ORGANIZER"], made["ORGANIZER"].params) == ("mailto:bo@example.org", {"CN": HOST})
    assert cancelled["STATUS"] == "CANCELLED"

    # A file that is shown inline, and an answer that joins the customer's thread.
    files = [
        {"filename": "chart.png", "content": "UE5H", "content_id": "<chart>"},
        {"filename": "a.pdf", "content": "UERG"},
    ]
    for asked in "first@x.example  CA+b=?c@mail.example", "none\r\nBcc: eve":
        await app.send("answered", {"user": "bea", "asked": asked, "files": files})
        await app.delivered()
    threaded, alone = stand_in.accepted[4:]
    headers = headers_of(threaded)
    assert headers["in-reply-to"] == "<CA+b=?c@mail.example>"
    assert headers["references"] == "<first@x.example> <CA+b=?c@mail.example>"
    assert "auto-submitted" not in headers
    assert "in-reply-to" not in headers_of(alone)
    skips = await app.column("select reason from tocsin.skips where user_id is null")
    assert skips == ["invalid_in_reply_to"]
    assert threaded.html.count("cid:chart") == threaded.html.count('src="cid:chart"') == 1
    if provider == "smtp":
        _, image = threaded.message.get_body(("related",)).iter_parts()
        assert (image["Content-ID"], image.get_content()) == ("<chart>", b"PNG")
        assert [each.get_filename() for each in threaded.message.iter_attachments()] == ["a.pdf"]
    else:
        assert [each.get("content_id") for each in threaded.json["attachments"]] == ["chart", None]
    assert stand_in.refused == []


async def test_the_sequence_survives_retries_batches_and_retention(app, sandbox, daemons):
    await person(app, "ana")
    await daemons.start(by("smtp", sandbox), catalog=CATALOG)
    sandbox.smtp.inject(Error("greylisted"), times=2)
    await app.send("booked", {"user": "ana", "id": 1})
    await app.delivered()
    await app.execute("update tocsin.events set finished_at = now() - interval '90 days'")
    await app.until("select count(*) from tocsin.event_status", equals=0)
    for booking in 1, 2, 1:
        await app.send("batched", {"user": "ana", "id": booking})
    await app.until(WAITING, equals=1)
    await ripen(app)
    events = [invitation_in(email)[1] for email in sandbox.smtp.accepted]
    assert sorted((each["UID"], each["SEQUENCE"]) for each in events) == [
        ("booking-1", 0),
        ("booking-1", 2),
        ("booking-2", 0),
    ]


async def test_an_event_that_runs_late_does_not_replace_a_newer_one(app):
    ids = [await app.call("enqueue", "booked", {}) for _ in range(4)]
    query = "select sequence from tocsin.number_invitation($1, 'a', now())"
    await app.execute("set search_path = tocsin")
    assert [await app.value(query, ids[each]) for each in (0, 2, 1, 3, 2)] == [0, 1, 0, 2, 1]

    # A new number waits for an earlier event that is still in fan-out.
    await app.execute("update events set status = 'processing' where id = $1", ids[0])
    assert await app.value(query, ids[3]) == 2
    assert await app.value(query, await app.call("enqueue", "booked", {})) is None


def rendered(**calendar):
    usual = {"uid": "a", "start": "2031-05-02", "end": "2031-05-03", "organizer": "a@example.org"}
    given = {key: value for key, value in (usual | {"title": "T"} | calendar).items() if value}
    rule = Rule.parse(Table("email[1]", {"calendar": given}), "en")
    return Extras.read(rule.prepare({}, variables_of({})).render(None, "en")).invitation


def test_dates_make_an_event_of_whole_days():
    part = calendar_part(rendered(cancelled=True), "b@example.org", "")
    [event] = Calendar.from_ical(part.text).walk("VEVENT")
    assert (part.method, event.start, event.end) == ("CANCEL", date(2031, 5, 2), date(2031, 5, 4))


@pytest.mark.parametrize(
    ("calendar", "problem"),
    [
        ({"uid": None}, "calendar.uid: is required"),
        ({"titel": "T"}, "unknown key; did you mean 'title'"),
        ({"uid": "{{ recipient.id }}"}, "cannot use `recipient`"),
        ({"start": "Friday"}, "calendar.start must be a time such as"),
        ({"end": "2031-05-01"}, "calendar.end is before start"),
        ({"end": "2031-05-02 10:00"}, "must both be times, or both be dates"),
        ({"organizer": "Bo"}, "calendar.organizer must give one address"),
        ({"cancelled": "perhaps"}, "must give true or false"),
    ],
)
def test_a_mistake_names_its_key(calendar, problem):
    with pytest.raises((CatalogError, PlanError), match=problem):
        rendered(**calendar)


def test_a_long_chain_keeps_its_newest_ids():
    ids = [f"<{number}@example.org>" for number in range(200)]
    kept = message_ids(" ".join(ids))
    assert 10 < len(kept) < 50
    assert kept == ids[-len(kept) :]
