"""An invitation as iCalendar text, which RFC 6047 sends as a part of an email."""

from datetime import UTC, date, datetime, timedelta

from attrs import frozen

from actors.media.email.envelope.invitations import Invitation
from actors.rules.parsing.named_addresses import NamedAddress


@frozen
class CalendarPart:
    method: str
    text: str
    filename: str = "invite.ics"

    @property
    def content_type(self) -> str:
        return f"text/calendar; charset=UTF-8; method={self.method}"


def calendar_part(invitation: Invitation, attendee: str, subject: str) -> CalendarPart:
    """The email's `subject` stands in for a title that came out empty."""
    from icalendar import Calendar, Event  # Its import is slow, and most daemons never need it.

    organizer = NamedAddress.rendered(invitation.organizer)
    assert organizer is not None  # It was checked at fan-out.
    revised_at = invitation.revised_at
    event = Event()
    event.add("uid", invitation.uid)
    event.add("sequence", invitation.sequence)
    event.add("dtstamp", datetime.fromisoformat(revised_at) if revised_at else datetime.now(UTC))
    event.add("status", "CANCELLED" if invitation.is_cancelled else "CONFIRMED")
    start, end = _span(invitation)
    event.add("dtstart", start)
    if end > start:  # RFC 5545 writes a moment without an end.
        event.add("dtend", end)
    event.add("summary", invitation.title or subject)
    for name, text in ("location", invitation.location), ("description", invitation.description):
        if text:
            event.add(name, text)
    name_shown = {"CN": organizer.name} if organizer.name else {}
    event.add("organizer", f"mailto:{organizer.address}", name_shown)
    asked = {"ROLE": "REQ-PARTICIPANT", "PARTSTAT": "NEEDS-ACTION", "RSVP": "TRUE"}
    event.add("attendee", f"mailto:{attendee}", {} if invitation.is_cancelled else asked)

    method = "CANCEL" if invitation.is_cancelled else "REQUEST"
    calendar = Calendar()
    calendar.add("prodid", "-//Tocsin//EN")
    calendar.add("version", "2.0")
    calendar.add("method", method)
    calendar.add_component(event)
    return CalendarPart(method, calendar.to_ical().decode())


def _span(invitation: Invitation) -> tuple[date, date]:
    if "T" in invitation.start:
        return datetime.fromisoformat(invitation.start), datetime.fromisoformat(invitation.end)
    # iCalendar's end is the first day that is not included.
    return date.fromisoformat(invitation.start), date.fromisoformat(invitation.end) + timedelta(1)
