"""A campaign of personal messages by each provider, and by a thousand workspaces' own accounts."""

import asyncio
import json
import ssl
import time
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from functools import partial

import aiosmtplib
import jinja2
from attrs import frozen

from actors.media.email.providers.smtp import SmtpSettings
from commands.sandbox.serving.network import HOST
from tests.benchmarks.population import Population
from tests.benchmarks.processes import free_port
from tests.benchmarks.quick_providers import MARK, quick_providers
from tests.benchmarks.report import Figure, Result, rate
from tests.support.batches import HTTP
from tests.templates.support import catalog_of, letter_of

SENDER = "Acme <news@example.org>"
SUBJECT = "{{ recipient.name }}, here is what is new"
MARKDOWN = """Hello {{ recipient.name }},

The release is out. It brings **faster search**, a calendar that works offline, and much else.

- Search finds what is in your files.
- Exports keep their folders.

Please read [the notes](https://example.org/notes) before Thursday, and tell us what is missing.
"""
CATALOG = f"""
[[kinds.email.email]]
group = "everyone"
subject = "{SUBJECT}"
markdown = {json.dumps(MARKDOWN)}

[[kinds.chat.in_app]]
group = "everyone"
title = "{SUBJECT}"
body = "The release is out. Please read the notes before Thursday."
url = "https://example.org/notes"

[[kinds.whatsapp.whatsapp]]
group = "everyone"
template = "HX0123456789abcdef0123456789abcdef"
variables = {{ 1 = "{{{{ recipient.name }}}}" }}
"""
# $1 is the people's numbers, and $2 how many workspaces they are spread over.
PEOPLE = """with users as (
    insert into tocsin.user_records (id, name, email)
    select 'u' || n, 'Reader ' || n, n || '@example.org' from unnest($1::bigint[]) n
)
insert into tocsin.profiles (user_id, workspace, is_member)
select 'u' || n, 'w' || n % $2, true from unnest($1::bigint[]) n"""
CONTACTS = """select count(tocsin.set_contact(id, $1, $2 || substr(id, 2)))
from tocsin.users where id like 'u%'"""
ACCOUNTS = """select count(tocsin.set_workspace(w, jsonb_build_object('email_from', $2::text))),
    count(tocsin.set_account(w, $3, $4))
from unnest($1::text[]) w"""
CAMPAIGN = """select count(tocsin.enqueue($2, jsonb_build_object('workspace', w)))
from unnest($1::text[]) w"""
TENANTS, MAIL_OF_TENANTS = 1000, 2000


@frozen
class Way:
    """`limit` is the messages a second that its default rate allows, with `per_call` in a call.

    `contact` begins the address of a medium that has contacts.
    """

    title: str
    section: str
    keys: dict
    count: int
    limit: float | None = None
    per_call: int = 1
    kind: str = "email"
    contact: tuple[str, str] | None = None
    target: float = 0.8
    aim: float = 0.95

    def account(self, providers):
        address = {"base_url": providers.url} if self.limit else {"url": providers.smtp_url}
        return self.keys | address

    def settings(self, providers):
        settings = self.account(providers)
        for name in reversed(self.section.split(".")):
            settings = {name: settings}
        return settings | {"email": {"from": SENDER, **settings.get("email", {})}}


SES = {"region": "eu-west-1", "access_key_id": "AKIABENCH", "secret_access_key": "secret"}
TWILIO = {"account_sid": "AC" + "0" * 32, "auth_token": "secret", "whatsapp_from": "+14155550100"}
WAYS = [
    RESEND := Way("Resend", "email.resend", {"api_key": "re_bench"}, 10_000, 1000, per_call=100),
    SMTP := Way("SMTP", "email.smtp", {}, 1500, target=1, aim=2),
    Way("Amazon SES", "email.ses", SES, 28, 14),
    Way("Postmark", "email.postmark", {"server_token": "secret"}, 75, 50),
    Way("SendGrid", "email.sendgrid", {"api_key": "secret"}, 75, 50),
    Way("Mailgun", "email.mailgun", {"api_key": "secret", "domain": "example.org"}, 75, 50),
    Way("Slack", "slack", {"bot_token": "xoxb-1"}, 8, 5, kind="chat", contact=("slack", "U")),
    Way(
        "Telegram", "telegram", {"bot_token": "1:a"}, 38, 25, kind="chat", contact=("telegram", "")
    ),
    Way("WhatsApp", "sms.twilio", TWILIO, 120, 80, kind="whatsapp", contact=("whatsapp", "+")),
]


async def providers(rig):
    """A personal message to each person, from the commit until the last has arrived, by each
    provider. The baseline is its default rate limit with full calls, each answered after 50 ms.
    SMTP has none, so its baseline is Jinja, EmailMessage and aiosmtplib on as many connections.
    Then 2,000 such emails from 1,000 workspaces, by their own accounts and by one.
    To save time, only the first two campaigns are run more than once.
    """
    async with quick_providers() as stand_in:
        results = [await _against_its_baseline(rig, stand_in, way) for way in WAYS]
        results += [await _by_tenants(rig, stand_in, way) for way in (RESEND, SMTP)]
    return results


async def _against_its_baseline(rig, stand_in, way):
    count = rig.scaled(way.count)
    ours = partial(_campaign, rig, stand_in, way, count)
    if way.limit:
        # A call for each message leaves the daemon idle, so those trials hardly differ.
        trials = [await ours() for _ in range(rig.runs if way.per_call > 1 else 1)]
        # The last call has its share of the time too, or a short trial could beat the limit.
        trials = [(seconds + way.per_call / way.limit, load) for seconds, load in trials]
        baseline = Figure("its rate limit", [way.limit], "a second")
    else:
        trials, theirs = await rig.in_turns(ours, partial(_bare_smtp, stand_in, count))
        baseline = _figure("Jinja and aiosmtplib", count, theirs)
    figure = _figure(f"Tocsin, {count:,}", count, trials)
    return Result(f"By {way.title}", figure, baseline, at_least=way.target, aim=way.aim)


async def _by_tenants(rig, stand_in, way):
    count, workspaces = rig.scaled(MAIL_OF_TENANTS), rig.scaled(TENANTS)
    campaign = partial(_campaign, rig, stand_in, way, count, workspaces)
    own, shared = [await campaign(by_own_accounts=True)], [await campaign()]
    return Result(
        f"From {workspaces:,} workspaces, by {way.title}",
        _figure("by their own accounts", count, own),
        _figure("by one account", count, shared),
    )


def _figure(label, count, trials):
    seconds, loads = zip(*trials, strict=True)
    return rate(f"{label} (stand-in: {max(loads):.0%} of a core)", count, seconds)


def _numbers(count):
    return [MARK * 10**7 + n for n in range(count)]


async def _timed(stand_in, count, send, watch=lambda: None):
    """The seconds until the last arrival, and the share of a core that the stand-in took."""
    await stand_in.ask("end")
    started = time.time()
    await send()
    last_at, cpu_seconds = await stand_in.received(count, watch)
    return last_at - started, cpu_seconds / (last_at - started)


async def _campaign(rig, stand_in, way, count, workspaces=1, *, by_own_accounts=False):
    names = [f"w{n}" for n in range(workspaces)]
    settings = way.settings(stand_in) | {
        "http": HTTP["http"] | {"listen": f"{HOST}:{free_port()}"},  # For unsubscribe links.
        "outbound": {"ca_file": stand_in.ca_file, "allow_networks": [f"{HOST}/32"]},
    }
    async with rig.trial(Population(), catalog_text=CATALOG, **settings) as trial:
        connection = trial.connection
        await connection.execute(PEOPLE, _numbers(count), workspaces)
        if way.contact:
            await connection.execute(CONTACTS, *way.contact)
        if by_own_accounts:
            provider, fields = way.section.rpartition(".")[2], way.account(stand_in)
            await connection.execute(ACCOUNTS, names, SENDER, provider, json.dumps(fields))
        send = partial(connection.execute, CAMPAIGN, names, way.kind)
        timing = await _timed(stand_in, count, send, trial.daemon.check_alive)
        await trial.delivered(count)
        return timing


async def _bare_smtp(stand_in, count):
    """Its templates are Tocsin's own email, with the layout applied and the CSS inlined."""
    name = "READERSNAME"
    letter = letter_of(catalog_of(subject=SUBJECT, markdown=MARKDOWN), name=name)
    subject, text, html = (
        jinja2.Template(source.replace(name, "{{ name }}"), autoescape=source is letter.html)
        for source in (letter.subject, letter.text, letter.html)
    )
    numbers, tls = iter(_numbers(count)), ssl.create_default_context(cafile=stand_in.ca_file)
    login = {"username": "bench", "password": "password", "use_tls": True, "tls_context": tls}

    def message_to(number):
        message, values = EmailMessage(), {"name": f"Reader {number}"}
        message["From"], message["To"] = SENDER, f"{number}@example.org"
        message["Subject"] = subject.render(values)
        message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain="example.org")
        message.set_content(text.render(values))
        message.add_alternative(html.render(values), subtype="html")
        return message

    async def send_on_one_connection():
        async with aiosmtplib.SMTP(hostname=HOST, port=stand_in.smtp_port, **login) as client:
            for number in numbers:
                await client.send_message(message_to(number))

    async def send():
        await asyncio.gather(*(send_on_one_connection() for _ in range(SmtpSettings().connections)))

    return await _timed(stand_in, count, send)
