"""Drives the dispatcher as the pipeline does, over real rows, one attempt at a time."""

from contextlib import asynccontextmanager

import trio
from attrs import evolve

from actors.media.email.providers.postmark import PostmarkSettings
from actors.media.email.providers.resend import ResendSettings
from actors.media.email.providers.smtp import SmtpSettings
from actors.transport.settings import OutboundSettings
from storage.records import Address, Content, Delivery, Priority
from tests.support.dispatchers import attempt
from tests.support.media import make_email

PUBLIC_URL = "https://notify.example.org"
CONTENT = Content("notify", "news", "Hello", "Some news.")


class Outbox:
    def __init__(self, app, database, sandbox):
        self.app, self.database, self.sandbox = app, database, sandbox

    def build(self, *providers, **options):
        """The medium, with the named stand-ins. A new one knows only what the database holds."""
        resend = ResendSettings(
            api_key=options.pop("api_key", self.sandbox.resend.api_key),
            base_url=options.pop("base_url", self.sandbox.resend.url),
            rate=options.pop("rate", 1000),
        )
        smtp = SmtpSettings(
            url=options.pop("url", self.sandbox.smtp.url),
            connections=options.pop("connections", 4),
            rate=options.pop("smtp_rate", None),
            oauth=options.pop("oauth", None),
        )
        return make_email(
            options.pop("database", self.database),
            sender=options.pop("sender", "Acme <notifications@example.org>"),
            resend=resend if "resend" in providers else ResendSettings(),
            smtp=smtp if "smtp" in providers else SmtpSettings(),
            postmark=PostmarkSettings(**self.sandbox.postmark.settings)
            if "postmark" in providers
            else PostmarkSettings(),
            batch_size=options.pop("batch_size", 100),
            providers=options.pop("order", ()),
            public_url=options.pop("public_url", PUBLIC_URL),
            outbound=OutboundSettings(**{"ca_file": self.sandbox.ca_file, **options}),
        )

    @asynccontextmanager
    async def dispatcher(self, *providers, **options):
        dispatcher = self.build(*providers, **options).dispatcher
        async with dispatcher.connect():
            yield dispatcher

    async def add(self, *names, priority=Priority.BULK):
        """Queues and claims an email to each name, at example.org unless it has a domain."""
        event_id = await self.app.call("enqueue", "notify", {"users": [], "title": "Hello"})
        ids = await self.app.column(
            """insert into tocsin.deliveries
                (event_id, medium, concurrency_key, priority, address, public_id)
            select $3, 'email', 'email', $2, unnest($1::text[]), gen_random_uuid() returning id""",
            [name if "@" in name else f"{name}@example.org" for name in names],
            priority,
            event_id,
        )
        return await self._claim(ids)

    async def reclaim(self, *deliveries, copies=0):
        """`copies` counts their attempts that got no answer."""
        claimed = await self._claim([delivery.id for delivery in deliveries])
        return [evolve(each, unconfirmed_attempts=copies) for each in claimed]

    async def frozen(self):
        return await self.app.value("select count(batch_key) from tocsin.deliveries")

    async def _claim(self, ids):
        rows = await self.app.rows(
            """update tocsin.deliveries set status = 'sending', claim = coalesce(claim, 0) + 1
            where id = any($1) returning *""",
            ids,
        )
        return [_delivery(row) for row in sorted(rows, key=lambda row: row["id"])]


def _delivery(row):
    key = row["batch_key"] and str(row["batch_key"])
    return Delivery(
        id=row["id"],
        claim=row["claim"],
        event_id=row["event_id"],
        platform="email",
        concurrency_key="email",
        priority=Priority(row["priority"]),
        attempts=1,
        target=Address(row["address"], row["public_id"].hex, key, row["batch_position"]),
        content=CONTENT,
        provider=row["provider"],
    )


async def deliver(dispatcher, batch):
    """The outcomes in the batch's order, having checked that each was reported once."""
    reports = []
    with trio.fail_after(30):
        await attempt(dispatcher, batch, lambda *report: reports.append(report))
    reports.sort(key=lambda report: batch.index(report[0]))
    assert [delivery for delivery, _ in reports] == batch
    return [outcome for _, outcome in reports]


async def verdicts(dispatcher, batch):
    return [outcome.verdict for outcome in await deliver(dispatcher, batch)]


def health(dispatcher, name):
    return next(each for each in dispatcher.accounts.health if each.name == name)


async def until_probe(breaker):
    while breaker.probe_in:  # noqa: ASYNC110
        await trio.sleep(breaker.probe_in)


def names(stand_in):
    return [email.address.partition("@")[0] for email in stand_in.accepted]
