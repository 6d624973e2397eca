"""The application: a chat with tables of its own, which calls Tocsin's SQL functions.

Each change and its event are one statement, so they commit together or not at all.
"""

import itertools
import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from attrs import frozen

from commands.demo.cast import CHANNEL, NIGHT, Person, zone_at_night
from storage.connection.database import Database

SCHEMA = (
    "create schema chat",
    """
    create table chat.messages (
        id bigint generated always as identity primary key,
        parent_id bigint references chat.messages on delete set null,
        sender text not null,
        text text not null,
        is_edited boolean not null default false,
        sent_at timestamptz not null default now()
    )
    """,
    """
    create table chat.reactions (
        message_id bigint references chat.messages on delete cascade,
        sender text,
        reaction text,
        primary key (message_id, sender, reaction)
    )
    """,
)


BURST = 5


class NoSuchMessage(LookupError):
    pass


@frozen
class Act:
    """Something that the application did. `call` is the event's kind, or the function's name.

    Of a burst of events, `event_id` is the last. `by` is the id of whoever acted in the chat.
    """

    call: str
    headline: str
    text: str = ""
    event_id: int | None = None
    by: str | None = None
    taken_from: Sequence[str] = ()  # The users whose bells a retraction empties.


class Chat:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._value = database.fetch_value
        self._invoices = itertools.count(1042)
        self._orders = itertools.count(501)

    async def create(self, webhook_url: str, webhook_secret: str) -> None:
        for statement in SCHEMA:
            await self._value(statement)
        await self._value("select tocsin.set_channel($1, $2)", CHANNEL, _json(name=CHANNEL))
        domain_kinds = ["invoice.paid", "tocsin.replied"]
        for name, channel, kinds in ("chat", CHANNEL, None), ("domain", None, domain_kinds):
            fields = _json(channel=channel, kinds=kinds, url=webhook_url, secret=webhook_secret)
            await self._value("select tocsin.set_webhook($1, $2)", name, fields)

    async def join(self, who: Person, device: dict[str, Any], address: str | None) -> None:
        profile = _json(name=who.name, handle=who.id, email=who.email)
        level, wishes = _json(level=who.level), _json(**who.preferences)
        await self._value("select tocsin.set_user($1, $2)", who.id, profile)
        await self._value("select tocsin.set_member($1, $2, $3)", CHANNEL, who.id, level)
        await self._value("select tocsin.set_preferences($1, $2)", who.id, wishes)
        await self._value("select tocsin.register_device($1, $2)", who.id, _json(**device))
        if who.contact:
            await self._value("select tocsin.set_contact($1, $2, $3)", who.id, who.contact, address)
        if who.is_asleep:
            await self.start_quiet_hours(who)

    async def post(self, who: Person, text: str) -> Act:
        event_id = await self._value(
            """
            insert into chat.messages (sender, text) values ($1, $2)
            returning tocsin.enqueue('channel_message', jsonb_build_object(
                'channel', $3::text, 'message_id', id, 'sender', sender, 'text', text,
                'url', '/#message-' || id
            ))
            """,
            who.id,
            text,
            CHANNEL,
        )
        return Act("channel_message", f"{who.name} writes", text, event_id, who.id)

    async def reply(self, who: Person, parent_id: int, text: str) -> Act:
        event_id = await self._on_message(
            """
            insert into chat.messages (parent_id, sender, text)
            select id, $2, $3 from chat.messages where id = $1 for key share
            returning tocsin.enqueue('thread_reply', jsonb_build_object(
                'parent_id', parent_id, 'message_id', id, 'sender', sender, 'text', text,
                'url', '/#message-' || id
            ))
            """,
            parent_id,
            who.id,
            text,
        )
        return Act("thread_reply", f"{who.name} replies in a thread", text, event_id, who.id)

    async def edit(self, who: Person, message_id: int, text: str) -> Act:
        event_id = await self._on_message(
            """
            update chat.messages set text = $3, is_edited = true where id = $1 and sender = $2
            returning tocsin.enqueue(
                'message_edited', jsonb_build_object('message_id', id, 'text', text)
            )
            """,
            message_id,
            who.id,
            text,
        )
        return Act("message_edited", f"{who.name} edits a message", text, event_id, who.id)

    async def retract(self, who: Person, message_id: int) -> Act:
        text, readers = await self._on_message(
            """
            delete from chat.messages m where id = $1 and sender = $2
            returning (text, array(
                select distinct user_id from tocsin.inbox where message_id = m.id::text
            )), tocsin.retract('message:' || id)
            """,
            message_id,
            who.id,
        )
        return Act("retract", f"{who.name} retracts a message", text, taken_from=readers)

    async def react(self, who: Person, message_id: int, reaction: str) -> Act:
        """Adds the reaction, or takes it back if it is there."""
        arguments = message_id, who.id, reaction
        if await self._database.fetch(
            """
            delete from chat.reactions where (message_id, sender, reaction) = ($1, $2, $3)
            returning tocsin.retract(concat_ws(':', 'reaction', message_id, sender, reaction))
            """,
            *arguments,
        ):
            return Act("retract", f"{who.name} takes back {reaction}")
        # On a double click both may get here. The dedup key then keeps it to one notification.
        event_id = await self._on_message(
            """
            insert into chat.reactions select id, $2, $3 from chat.messages where id = $1
            for key share
            on conflict (message_id, sender, reaction) do update set reaction = $3
            returning tocsin.enqueue('reaction', jsonb_build_object(
                'message_id', message_id, 'sender', sender, 'reaction', reaction,
                'url', '/#message-' || message_id
            ))
            """,
            *arguments,
        )
        return Act("reaction", f"{who.name} reacts with {reaction}", event_id=event_id, by=who.id)

    async def pay_invoice(self, owner: Person) -> Act:
        number = next(self._invoices)
        facts = _json(owner_id=owner.id, number=number, customer="Northwind", amount="€1,280")
        event_id = await self._value("select tocsin.enqueue('invoice.paid', $1)", facts)
        return Act("invoice.paid", f"A customer pays {owner.name}’s invoice", event_id=event_id)

    async def place_orders(self, owner: Person) -> Act:
        orders = [_json(owner_id=owner.id, number=next(self._orders)) for _ in range(BURST)]
        event_id = await self._value(
            "select max(tocsin.enqueue('order.placed', facts)) from unnest($1::jsonb[]) facts",
            orders,
        )
        headline = f"{BURST} customers order from {owner.name} at once"
        return Act("order.placed", headline, event_id=event_id)

    async def rows(self, who: Person, kind: str) -> list[str]:
        """The titles in their inbox."""
        query = "select title from tocsin.inbox where user_id = $1 and type = $2 order by id"
        return [row[0] for row in await self._database.fetch(query, who.id, kind)]

    async def start_quiet_hours(self, who: Person) -> Act:
        zone = zone_at_night(datetime.now(UTC))
        await self._value(
            "select tocsin.set_user($1, $2), tocsin.set_preferences($1, $3)",
            who.id,
            _json(timezone=zone),
            _json(quiet_hours=NIGHT),
        )
        return Act("set_preferences", f"{who.name}’s quiet hours begin", f"It is night in {zone}.")

    async def end_quiet_hours(self, who: Person) -> Act:
        await self._value("select tocsin.set_preferences($1, $2)", who.id, _json(quiet_hours=None))
        return Act("set_preferences", f"{who.name} ends quiet hours")

    async def messages(self, latest: int = 100) -> list[dict[str, Any]]:
        """Oldest first."""
        rows = await self._database.fetch(
            """
            select to_jsonb(m) || jsonb_build_object('reactions', array(
                select to_jsonb(r) from chat.reactions r where r.message_id = m.id
                order by reaction, sender
            ))
            from chat.messages m order by id desc limit $1
            """,
            latest,
        )
        return [json.loads(row[0]) for row in reversed(rows)]

    async def settings(self) -> dict[str, dict[str, Any]]:
        """By user. Read each time, since the bells change them too."""
        rows = await self._database.fetch(
            """
            select user_id, jsonb_strip_nulls(
                to_jsonb(m) || coalesce(to_jsonb(p), '{}')
                    || jsonb_build_object('is_paused', p.paused_until > now())
            )
            from tocsin.members m
            left join (select * from tocsin.preferences where workspace is null) p using (user_id)
            where m.channel = $1
            """,
            CHANNEL,
        )
        return {user_id: json.loads(settings) for user_id, settings in rows}

    async def _on_message(self, statement: str, *arguments: object) -> Any:
        if not (rows := await self._database.fetch(statement, *arguments)):
            raise NoSuchMessage
        return rows[0][0]


def _json(**fields: object) -> str:
    return json.dumps(fields)
