"""One seeded part of an application: each action yields SQL calls, and notes them in the model.

Tenants that have workspaces use the same names for their channels, groups, keys and messages. They
share no user, so any deadlock between their transactions would be Tocsin's.
"""

import itertools
import random
from collections import Counter
from datetime import timedelta

from tests.chaos.model import Note, Person

# The traits that a function sets, and its fields for each.
MEMBERS = {
    "mentions_only": {"level": "mentions"},
    "channel_off": {"level": "none"},
    "muted": {"is_muted": True},
}
PREFERENCES = {
    "no_reactions": {"categories": {"reactions": False}},
    "no_push": {"push": False},
    "no_email": {"email": False},
    "watchful": {"highlight_words": ["urgent"]},
}
TRAITS = (None, None, None, *MEMBERS, *PREFERENCES, "bot", None)
RECENT = 30
KEYED = ("channel_message", "reaction", "notify", "order.shipped", "invoice.issued")


class Author:
    """Whatever makes calls: it has `set_up()`, and `next_calls()` for each action."""

    platforms = ("web", "android", "ios")

    def __init__(self, name, seed, model, sandbox, store, domain_hook, *, has_workspace=False):
        self.name = name
        # The workspace, as a payload's field and as a call's last argument.
        self._place = {"workspace": name} if has_workspace else {}
        self._workspace = tuple(self._place.values())
        self._named = Counter()
        self.dice = random.Random(f"{seed} {name}")
        self._model = model
        self._sandbox = sandbox
        self._store = store
        self._clock = itertools.count()
        self._platforms = itertools.cycle(self.platforms)
        self._hooks = {None: domain_hook}
        self._rooms = {}
        self._notes = []

    def _name(self, word):
        """With no workspace, a name that some workspace has would mean that workspace's."""
        return word if self._place else f"{self.name}-{word}"

    def _next_name(self, word):
        self._named[word] += 1
        return self._name(f"{word}{self._named[word]}")

    def _sign_up(self, person, devices):
        self._model.people[person.id] = person
        fields = {"name": person.id, "handle": person.id, "email": person.email}
        yield "set_user", person.id, fields | {"is_bot": person.trait == "bot"}
        for platform in itertools.islice(self._platforms, devices):
            if platform == "web":
                device = self._sandbox.web_push.subscribe().to_json()
            else:
                name = {"android": "fcm", "ios": "apns"}.get(platform, platform)
                service = getattr(self._sandbox, name)
                device = {"platform": platform, "token": service.register()}
            person.devices.append(device.get("endpoint") or device["token"])
            yield "register_device", person.id, device

    def _note(self, kind, **fields):
        at = next(self._clock)
        url = f"/{self.name}/{at}/"
        note = self._model.notes[url] = Note(
            url=url, kind=kind, at=at, payload={"url": url} | self._place, **fields
        )
        if hook := self._hooks.get(note.channel):
            note.calls.add((hook.url, kind, None))
        if kind != "reaction":
            note.posts = self._rooms.get(note.channel, {})
        self._notes.append(note)
        return note

    def _keyed(self, kind):
        note = self._note(kind)
        note.key = self._next_name("key")
        return note


class Tenant(Author):
    """Without a workspace, it uses only what release 1.0 has."""

    def __init__(self, name, *common, **options):
        super().__init__(name, *common, **options)
        self._general = self._name("general")
        self._hooks[self._general] = self._sandbox.webhooks.endpoint()
        self._residents = [Person(f"{name}-r{n}", trait) for n, trait in enumerate(TRAITS)]
        self._channels = {}
        self._actions = self._shuffled_actions()

    def set_up(self):
        for number, person in enumerate(self._residents):
            yield from self._sign_up(person, devices=(2, 1, 1, 1, 1, 1, 0)[number % 7])
            yield "set_preferences", person.id, PREFERENCES.get(person.trait, {})
            if number % 2:
                yield "add_to_group", self._name("odd"), person.id, *self._workspace
        yield from self._open(self._general, self._residents)
        yield from self._open(self._name("dm"), self._residents[:2], is_dm=True)
        hook = self._hooks[self._general]
        fields = {"channel": self._general, "url": hook.url, "secret": hook.secret}
        yield "set_webhook", self.name, fields | self._place

    def next_calls(self):
        return list(next(self._actions)())

    def _shuffled_actions(self):
        actions = self._first_round()
        while True:
            yield from actions
            self.dice.shuffle(actions)

    def _first_round(self):
        """Every action, in an order that gives each its subject."""
        return [
            *(self.join, self.open_room, self.post, self.reply, self.react, self.edit, self.dm),
            *(self.notify, self.order, self.news, self.schedule, self.repeat, self.mark_read),
            *(self.post, self.edit, self.retract, self.leave, self.join, self.delete_guest),
            *(self.close_room, self.post, self.join, self.delete_guest, self.repeat, self.reply),
        ]

    # Chat

    def post(self, channel=None, kind="channel_message"):
        channel = channel or self._general
        members = self._channels[channel]
        word = self.dice.choice(["urgent", "calm"])
        named = self.dice.sample([each for each in members if not each.is_guest], 1)
        note = self._note(kind, channel=channel, sender=self.dice.choice(members))
        text = f"{word} @{named[0].id}"
        self._as_message(note, channel=channel, text=text)
        for person in members:
            is_hit = person.trait == "watchful" and word == "urgent"
            note.tell(person, "mention" if person in named else "keyword" if is_hit else kind)
        yield "enqueue", kind, note.payload

    def dm(self):
        yield from self.post(self._name("dm"), "dm_message")

    def reply(self):
        if parent := self._recent("channel_message", by_resident=True):
            sender = self.dice.choice(self._residents)
            recent = self._notes[-RECENT:]
            earlier = [n for n in recent if n.parent is parent and n.kind == "thread_reply"]
            note = self._note("thread_reply", channel=parent.channel, sender=sender, parent=parent)
            self._as_message(note, parent_id=parent.message_id, text="agreed")
            for each in parent, *earlier:
                note.tell(each.sender, "thread_reply")
            yield "enqueue", note.kind, note.payload

    def react(self):
        if parent := self._recent("channel_message", by_resident=True):
            sender = self.dice.choice(self._residents)
            note = self._note("reaction", channel=parent.channel, sender=sender, parent=parent)
            note.payload |= {"message_id": parent.message_id, "sender": sender.id}
            note.payload["reaction"] = note.url
            note.key = f"reaction:{parent.message_id}:{sender.id}:{note.url}"
            for person in self._channels[parent.channel]:
                note.tell(person, "reaction")
            yield "enqueue", note.kind, note.payload

    def edit(self):
        if note := self._recent("channel_message"):
            person = self.dice.choice(self._residents)
            text = f"{note.payload['text']} @{person.id}"
            note.payload = note.payload | {"text": text, "is_edited": True}
            note.tell(person, "mention")
            if hook := self._hooks.get(note.channel):
                note.calls.add((hook.url, "message_edited", text))
            edited = {"message_id": note.message_id, "text": text}
            yield "enqueue", "message_edited", edited | self._place

    # Domain events

    def notify(self, delay=None):
        note = self._keyed("notify")
        note.payload |= {"group": self._name("odd"), "title": note.url, "email": True}
        self._reach(note, self._residents[1::2], by_email=True)
        yield "enqueue", note.kind, note.payload, note.key, delay

    def schedule(self):
        yield from self.notify(timedelta(seconds=self.dice.uniform(0.2, 2)))

    def order(self):
        note, people = self._note("order.shipped"), self.dice.sample(self._residents, 2)
        note.payload["order"] = self._next_name("order")
        note.key = f"order:{note.payload['order']}"
        is_dead = note.url.rstrip("/")[-1] in "05"
        desk = f"bounce+{note.url.replace('/', '')}@example.net" if is_dead else "desk@example.net"
        note.payload |= {"users": [each.id for each in people], "copy_to": desk}
        note.emails.add(desk)
        self._reach(note, people, by_email=True)
        yield "enqueue", note.kind, note.payload

    def news(self):
        note = self._note("club.news")
        note.payload["tenant"] = self.name
        self._reach(note, self._residents[:9], by_email=False)
        yield "enqueue", note.kind, note.payload

    def repeat(self):
        """The same key again. An order also names one more person, who alone gets it anew."""
        note = self._recent(*KEYED)
        if note and not note.payload.get("is_edited"):
            if note.kind == "order.shipped":
                person = self.dice.choice(self._residents)
                note.payload = note.payload | {"users": [*note.payload["users"], person.id]}
                self._reach(note, [person], by_email=True)
            yield "enqueue", note.kind, note.payload, note.key

    def retract(self):
        if note := self._recent(*KEYED):
            note.is_withdrawn = True
            yield "retract", note.key, *self._workspace
            if note.kind == "notify":  # The key is free again.
                [(*call, _, _)] = self.notify()
                self._notes[-1].key = note.key
                yield *call, note.key

    # People and channels

    def mark_read(self):
        yield "mark_read", self.dice.choice(self._channels[self._general]).id

    def join(self):
        guest = Person(f"{self.name}-g{next(self._clock)}", is_guest=True)
        self._channels[self._general].append(guest)
        yield from self._sign_up(guest, devices=1)
        yield "set_member", self._general, guest.id, {}, *self._workspace

    def leave(self):
        if guest := self._departing_guest():
            yield "remove_member", self._general, guest.id, *self._workspace

    def delete_guest(self):
        if guest := self._departing_guest():
            guest.is_deleted = True
            yield "mark_read", guest.id
            yield "delete_user", guest.id

    def open_room(self):
        room = self._next_name("room")
        yield from self._open(room, self._residents)
        yield from self.post(room)

    def close_room(self):
        if room := next((each for each in self._channels if "room" in each), None):
            del self._channels[room]
            for note in self._notes:
                note.is_withdrawn |= note.channel == room
            yield "delete_channel", room, *self._workspace

    def _departing_guest(self):
        members = self._channels[self._general]
        if guest := next((each for each in members if each.is_guest), None):
            members.remove(guest)
            guest.left_at = next(self._clock)
            guest.last_seen = {n.url: n.payload["text"] for n in self._notes if "text" in n.payload}
        return guest

    def _open(self, channel, members, **fields):
        self._channels[channel] = list(members)
        yield "set_channel", channel, fields | self._place
        for person in members:
            yield "set_member", channel, person.id, MEMBERS.get(person.trait, {}), *self._workspace

    def _as_message(self, note, **fields):
        note.payload |= {"message_id": self._next_name("m"), "sender": note.sender.id, **fields}
        note.key = f"message:{note.message_id}"

    def _reach(self, note, people, *, by_email):
        for person in people:
            note.tell(person, note.kind)
            if by_email and person.takes_email:
                note.emails.add(person.email)

    def _recent(self, *kinds, by_resident=False):
        """One of the last few, which are the likeliest to be still on their way."""
        found = [
            note
            for note in self._notes[-RECENT:]
            if note.kind in kinds and note.is_live and not (by_resident and note.sender.is_guest)
        ]
        return self.dice.choice(found[-3:]) if found else None
