"""One provider's trial: its catalog, and how a case sends mail and sees what became of it."""

import itertools

from actors.rules.parsing.addresses import address_hash
from commands.sandbox import Answer, Error

CATALOG = """
[[kinds.plain.email]]
address = "to"
cc = "cc"
subject = "News"
text = "Some news."

[[kinds.question.email]]
address = "to"
replies = true
subject = "Tea?"
text = "Will you come?"

[[kinds.whole.email]]
address = "to"
from = "{{ author }} via Acme <issues@example.org>"
reply_to = "Zoë <zoe@example.org>, help@example.org"
cc = "cc"
bcc = "bcc"
headers = { X-Author = "{{ author }}" }
in_reply_to = "<asked@example.net>"
automatic = false
attachments = "files"
subject = "Thé à 4 h, {{ author }}"
markdown = ".Voilà [the plan](https://app.example.org/plan) ![Chart](cid:chart)"
calendar.uid = "tea"
calendar.start = "2031-05-02T16:00:00Z"
calendar.end = "2031-05-02T17:00:00Z"
calendar.title = "Thé"
calendar.organizer = "bo@example.org"
"""
ENDING = "select status, error from tocsin.delivery_status where address = $1"
HAS_ENDED = "select status in ('sent', 'failed') from tocsin.delivery_status where address = $1"
# Each stand-in's own words for a fault, where they are not the usual ones.
OWN_FAULTS = {
    ("resend", "throttled"): Error("rate_limit_exceeded"),
    ("resend", "unavailable"): Error("service_unavailable"),
    ("smtp", "throttled"): Answer(454, "Throttling failure: Maximum sending rate exceeded."),
    ("smtp", "unavailable"): Error("try_later"),
}


class Trial:
    """`reporter` is the stand-in itself, or for SMTP the service whose server it stands for."""

    def __init__(self, app, database, daemon, stand_in, impostors):
        self.app, self.database, self.daemon, self.impostors = app, database, daemon, impostors
        self.stand_in = self.reporter = stand_in
        self.name = stand_in.name
        self._numbers = itertools.count()

    def address(self):
        return f"reader{next(self._numbers)}@example.net"

    def fault(self, name):
        return OWN_FAULTS.get((self.name, name), Error(name))

    async def enqueue(self, to=None, kind="plain", **payload):
        await self.app.call("enqueue", kind, {"to": (to := to or self.address()), **payload})
        return to

    async def ending(self, to):
        await self.app.until(HAS_ENDED, to)
        [row] = await self.app.tuples(ENDING, to)
        return row

    async def column(self, name, to):
        query = f"select {name} from tocsin.delivery_status where address = $1"
        return await self.app.value(query, to)

    def arrivals(self, to):
        return [each for each in self.stand_in.accepted if each.address == to]

    async def sent(self, **payload):
        to = await self.enqueue(**payload)
        assert await self.ending(to) == ("sent", None)
        [email] = self.arrivals(to)
        return email

    def report(self, kind, email, recipient=None, *, by=None):
        known = self.reporter.relayed(email) if self.name == "smtp" else email
        return (by or self.reporter).report(kind, known, recipient)

    async def post(self, hook):
        return await hook.post(f"{self.daemon.url}/v1/hooks/{self.reporter.name}")

    async def feedback(self, address):
        query = "select type, data ->> 'text' from tocsin.feedback where address = $1"
        return await self.app.tuples(query, address)

    async def suppressed(self, *addresses):
        rows = dict(await self.app.tuples("select address_hash, reason from tocsin.suppressions"))
        return [rows.get(address_hash(each)) for each in addresses]


def received(email):
    return email.as_received() if hasattr(email, "as_received") else email
