"""A tenant that also uses what release 1.0 lacks: batches, digests, snoozes, files, more media."""

import base64
from datetime import UTC, datetime, timedelta

from tests.chaos.model import Person, Series
from tests.chaos.tenant import Tenant

ROLES = ("eager", "patient", "reader", "follower")
SNOOZE = """select tocsin.snooze($1, array(
    select id from tocsin.inbox where user_id = $1 order by id desc limit 3
), now() + $2 * interval '1 second')"""


class Tracker(Tenant):
    """Each issue has people of its own.

    The eager one's emails leave by themselves. The patient one's batch and the follower's digest
    wait until `stage.ripen` finds the issue resolved, so each must then be one whole email.
    """

    platforms = ("expo", "web", "android", "ios")

    def set_up(self):
        yield from super().set_up()
        yield "set_workspace", self.name, {"email_from": f"{self.name}@example.org"}
        self._sleeper = Person(f"{self.name}-sleeper", "sleeper")
        yield from self._sign_up(self._sleeper, devices=0)
        self._phones = {each.id: f"+141555601{n:02}" for n, each in enumerate(self._residents[:3])}
        for user, phone in self._phones.items():
            yield "set_user", user, {"phone": phone}
        yield "set_contact", self._residents[0].id, "whatsapp", self._phones[self._residents[0].id]
        yield from self._open_issue()

    def _first_round(self):
        return [
            *(self.comment, self.comment, self.remind, self.announce, self.invoice, self.alarm),
            *(self.read_issue, self.comment, self.repeat_comment, self.retract_comment),
            *super()._first_round(),
            *(self.comment, self.snooze_issue, self.comment, self.snooze, self.announce),
            *(self.resolve, self.invoice, self.alarm),
        ]

    # Batches and digests

    def comment(self):
        issue, cast = self._issue, self._cast
        note = self._keyed("issue.commented")
        issue.notes.append(note)
        note.tell(cast["follower"], note.kind)
        note.payload |= {role: person.id for role, person in cast.items()}
        note.payload |= {"issue": issue.url, "watchers": [*issue.inboxes]}
        yield "enqueue", note.kind, note.payload, note.key

    def repeat_comment(self):
        if note := self._live_comment():
            yield "enqueue", note.kind, note.payload, note.key

    def retract_comment(self):
        if note := self._live_comment():
            note.is_withdrawn = True
            yield "retract", note.key, *self._workspace

    def read_issue(self):
        yield "mark_read", self._cast["reader"].id

    def snooze_issue(self):
        yield SNOOZE, self._cast["reader"].id, self.dice.uniform(0, 2)

    def resolve(self):
        for person in self._cast.values():
            yield "add_to_group", "resolved", person.id
        yield from self._open_issue()

    def _open_issue(self):
        number = next(self._clock)
        url = f"/{self.name}/{number}/"
        self._cast = {role: Person(f"{self.name}.{number}.{role}") for role in ROLES}
        eager, patient, reader, follower = self._cast.values()
        for person in self._cast.values():
            yield from self._sign_up(person, devices=int(person is eager))
        far_off = f"{datetime.now(UTC) + timedelta(hours=12):%H:%M}"
        daily = {"media": {"comments": {"email": "daily"}}, "digest": {"at": far_off}}
        yield "set_preferences", follower.id, daily
        self._issue = self._model.series[url] = Series(
            url,
            inboxes={eager.id: True, patient.id: True, reader.id: False},
            mailboxes={eager.email: False, patient.email: True, follower.email: True},
        )
        slack, telegram = self._sandbox.slack_api.team.member(), self._sandbox.telegram.chat()
        self._issue.chats = {"slack": slack, "telegram": telegram}
        yield "set_contact", eager.id, "slack", slack.address
        yield "set_contact", follower.id, "telegram", telegram.address

        # New rooms each time, since Teams takes few posts in one.
        self._channel = f"{self.name}-issue{number}"
        yield from self._open(self._channel, self._residents)
        self._rooms[self._channel] = rooms = {}
        for service in self._sandbox.slack, self._sandbox.discord, self._sandbox.teams:
            hook, room = f"{self._channel}-{service.name}", service.room().url
            rooms[room] = hook
            fields = {"channel": self._channel, "format": service.name, "url": room}
            yield "set_webhook", hook, fields | self._place

    def _live_comment(self):
        live = [note for note in self._issue.notes if note.is_live]
        return self.dice.choice(live) if live else None

    # Snoozes, files and the other media

    def remind(self):
        note = self._keyed("notify")
        note.payload |= {"user": self._sleeper.id, "title": note.url}
        note.tell(self._sleeper, note.kind)
        yield "enqueue", note.kind, note.payload, note.key

    def snooze(self):
        yield SNOOZE, self._sleeper.id, self.dice.uniform(0, 2)

    def announce(self):
        yield from self.post(self._channel)

    def invoice(self):
        note, people = self._keyed("invoice.issued"), self.dice.sample(self._residents[:3], 2)
        note.files = self.dice.randbytes(100), self.dice.randbytes(20_000)
        files = [
            {"filename": "scan.pdf", "content": base64.b64encode(each).decode()}
            for each in note.files
        ]
        if self._store:
            files[1] = self._store.put(f"{note.at}.pdf", note.files[1])
        note.payload |= {"users": [each.id for each in people], "files": files}
        note.emails |= {each.email for each in people}
        yield "enqueue", note.kind, note.payload, note.key

    def alarm(self):
        note, users = self._keyed("alarm.raised"), self.dice.sample(sorted(self._phones), 2)
        note.payload["users"] = users
        note.texts |= {self._phones[user] for user in users}
        note.payload["chief"] = chief = self._residents[0].id
        note.texts.add(f"whatsapp:{self._phones[chief]}")
        yield "enqueue", note.kind, note.payload, note.key
