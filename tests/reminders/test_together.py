"""`replace` and `still` where they meet lists of addresses, digests, invitations and strictness."""

import asyncpg
import pytest

from tests.support.batches import digest_reader, ripen

CATALOG = """
[kinds.meeting]
still = "select from meetings where id = ($1->>'meeting')::int"
fields = { meeting = "id", room = "text", guests = "email[]", host = "id?" }

[[kinds.meeting.email]]
address = "guests"
batch = { window = 3600 }
subject = "{% for each in batch.events %}{{ each.room }}{% endfor %}"
text = "Come along."

[[kinds.meeting.email]]
user = "host"
subject = "You host in {{ room }}"
text = "Be early."

[[kinds.invitation.email]]
address = "guests"
delay = 3600
subject = "{{ room }}"
text = "Come along."
[kinds.invitation.email.calendar]
uid = "1"
start = "2099-01-01"
end = "2099-01-01"
title = "{{ room }}"
organizer = "host@example.org"
"""


async def put(app, kind, meeting, room, guests, **more):
    addresses = [f"{each}@example.org" for each in guests]
    payload = {"meeting": meeting, "room": room, "guests": addresses} | more
    event = await app.call("enqueue", kind, payload, f"{kind}:{meeting}", replace=True)
    assert (await app.finished(event))["status"] == "done"


def mail(sandbox):
    return sorted((each.address[0], each.subject) for each in sandbox.resend.accepted)


async def test_each_guest_and_a_digest_get_only_what_is_newest_and_true(app, sandbox, daemons):
    await app.execute("create table public.meetings as select generate_series(1, 3) as id")
    await digest_reader(app, "host")
    await daemons.start(catalog=CATALOG)
    await app.until("select kinds is not null from tocsin.stored_catalog")
    await app.execute("set tocsin.strict = on")

    await put(app, "meeting", 1, "Attic", "ab", host="host")
    for _ in range(2):
        await put(app, "meeting", 1, "Barn", "bc", host="host")
    with pytest.raises(asyncpg.InvalidParameterValueError, match="did you mean 'host'"):
        await put(app, "meeting", 1, "Cellar", "d", hots="host")
    await put(app, "meeting", 2, "Den", "ce", host="host")
    await put(app, "meeting", 3, "Elm", "c")
    await put(app, "invitation", 1, "Foyer", "fg")
    await put(app, "invitation", 1, "Garden", "g")
    await app.execute("delete from meetings where id = 2")
    await ripen(app)

    [digest] = [each for each in sandbox.resend.accepted if each.address.startswith("host")]
    assert mail(sandbox) == [
        ("b", "Barn"),
        ("c", "BarnElm"),
        ("g", "Garden"),
        ("h", digest.subject),
    ]
    assert [digest.text.count(f"You host in {room}") for room in ("Attic", "Barn", "Den")] == [
        0,
        1,
        0,
    ]

    await put(app, "meeting", 1, "Barn", "bc", host="host")  # A repeat, although it has gone.
    await put(app, "meeting", 3, "Hall", "c")
    await ripen(app)
    assert [each.subject for each in sandbox.resend.accepted[4:]] == ["Hall"]
