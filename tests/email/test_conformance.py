"""What every email provider must do, shown by a real daemon and the provider's strict stand-in.

Starting a daemon takes longer than most of the cases, so one daemon goes through all of them.
"""

import base64
import itertools
import json
import random
from contextlib import contextmanager
from email.header import decode_header, make_header

import botocore.session
import pytest
from attrs import evolve
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.validate import validate_parameters
from icalendar import Calendar

from actors.media.email.providers import PROVIDERS
from actors.rules.parsing.addresses import address_hash
from commands.sandbox import Answer, Error, Hang, LoseReply, open_sandbox
from storage.operations.recovery import Filter, retry_deliveries
from tests.support.batches import HTTP
from tests.support.daemon import QUICK, tocsin

NAMES = [each.name for each in PROVIDERS]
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
AUTHOR = 'Ève "E", <eve@example.com>'
FILES = {"chart.png": b"\x89PNG\r\n.\r\n", "résumé.pdf": random.Random(1).randbytes(700_000)}
ENDING = "select status, error from tocsin.delivery_status where address = $1"
HAS_ENDED = "select status in ('sent', 'failed') from tocsin.delivery_status where address = $1"
# Each stand-in's own words for a fault, where they are not the usual ones.
OWN_FAULTS = {
    ("resend", "throttled"): Error("rate_limit_exceeded"),
    ("resend", "unavailable"): Error("service_unavailable"),
    ("smtp", "throttled"): Answer(454, "Throttling failure: Maximum sending rate exceeded."),
    ("smtp", "unavailable"): Error("try_later"),
}
SECRETS = {"ses": "secret_access_key", "postmark": "server_token", "smtp": "password"}
WEBHOOK_KEYS = {
    "resend": ["webhook_secret"],
    "ses": ["topic_arns", "configuration_set", "base_url"],
    "postmark": ["webhook_password"],
    "sendgrid": ["webhook_public_key"],
    "mailgun": ["webhook_signing_key"],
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


@contextmanager
def revoked(stand_in):
    secret = getattr(stand_in, key := SECRETS.get(stand_in.name, "api_key"))
    setattr(stand_in, key, "another")
    yield
    setattr(stand_in, key, secret)


def received(email):
    return email.as_received() if hasattr(email, "as_received") else email


async def refused_credentials_pause_it_and_cost_no_attempt(trial):
    with revoked(trial.stand_in):
        to = await trial.enqueue()
        await trial.daemon.wait_for_log("provider paused", provider=trial.name)
    assert await trial.ending(to) == ("sent", None)
    assert (await trial.column("attempts", to), len(trial.arrivals(to))) == (1, 1)


async def every_part_of_an_envelope_arrives(trial):
    files = [{"filename": n, "content": base64.b64encode(c).decode()} for n, c in FILES.items()]
    files[0]["content_id"] = "chart"
    copies = {"cc": ["bo@example.net"], "bcc": ["log@example.net"]}
    email = received(await trial.sent(kind="whole", author=AUTHOR, files=files, **copies))
    message = email.message

    assert email.recipients == (email.address, "bo@example.net", "log@example.net")
    assert (message["To"], message["Cc"], message["Bcc"]) == (email.address, "bo@example.net", None)
    assert [each.addr_spec for each in message["From"].addresses] == ["issues@example.org"]
    assert sender_name(message) == f"{AUTHOR} via Acme"
    assert message["Reply-To"] == "Zoë <zoe@example.org>, help@example.org"
    assert (email.subject, message["X-Author"]) == (f"Thé à 4 h, {AUTHOR}", AUTHOR)
    assert (message["In-Reply-To"], message["Auto-Submitted"]) == ("<asked@example.net>", None)
    assert email.text.startswith(".Voilà the plan")
    assert 'href="https://app.example.org/plan"' in email.html
    assert 'src="cid:chart"' in email.html
    assert {f.filename: f.content for f in email.attachments if f.filename in FILES} == FILES
    parts = {part.get_content_type(): part for part in message.walk()}
    assert parts["image/png"]["Content-ID"] == "<chart>"
    assert parts["application/pdf"].get_content_disposition() == "attachment"
    invitation = Calendar.from_ical(parts["text/calendar"].get_payload(decode=True))
    assert parts["text/calendar"].get_param("method") == invitation["METHOD"] == "REQUEST"
    assert [event["SUMMARY"] for event in invitation.walk("VEVENT")] == ["Thé"]
    if trial.name == "ses":
        check_by_botocore(trial.stand_in, email.request)


def sender_name(message):
    """`display_name` would keep the space between two encoded words, against RFC 2047."""
    raw = dict(message.raw_items())["From"]
    if raw.startswith("=?"):
        return str(make_header(decode_header(raw.rpartition(" <")[0])))
    return message["From"].addresses[0].display_name


def check_by_botocore(ses, request):
    model = botocore.session.Session().get_service_model("sesv2").operation_model("SendEmail")
    validate_parameters(json.loads(request.body), model.input_shape)
    assert (request.method, request.path) == (model.http["method"], model.http["requestUri"])
    names = request.headers["authorization"].split("SignedHeaders=")[1].split(",")[0].split(";")
    again = AWSRequest("POST", ses.url + request.path, {x: request.headers[x] for x in names})
    again.context["timestamp"] = request.headers["x-amz-date"]
    auth = SigV4Auth(Credentials(ses.access_key_id, ses.secret_access_key), "ses", ses.region)
    signature = auth.signature(auth.string_to_sign(again, auth.canonical_request(again)), again)
    assert request.headers["authorization"].endswith(signature)


async def plain_mail_can_be_unsubscribed_from_and_names_its_provider(trial):
    message = received(email := await trial.sent()).message
    assert message["List-Unsubscribe"].startswith("<https://")
    assert message["List-Unsubscribe-Post"] == "List-Unsubscribe=One-Click"
    assert message["Auto-Submitted"] == "auto-generated"
    assert await trial.column("provider", email.address) == trial.name
    assert await trial.column("provider_id", email.address)


async def the_most_copies_do_not_stop_an_email(trial):
    copies = [trial.address() for _ in range(50)]
    email = await trial.sent(cc=copies)
    has_room = trial.name not in ("ses", "postmark")  # They take 50 recipients in all.
    assert list(email.recipients[1:]) == (copies if has_room else copies[:49])
    skips = await trial.app.column("select reason from tocsin.skips")
    assert skips == ([] if has_room else ["copy_refused"])


async def throttling_costs_no_attempt(trial):
    trial.stand_in.inject(trial.fault("throttled"), times=1)
    assert await trial.column("attempts", (await trial.sent()).address) == 1


async def an_outage_is_retried(trial):
    trial.stand_in.inject(trial.fault("unavailable"), times=1)
    assert await trial.column("attempts", (await trial.sent()).address) == 2


async def a_refused_sender_holds_only_its_own_mail(trial):
    await trial.app.call("set_workspace", "new", {"email_from": "hi@new.example"})
    held = await trial.enqueue(workspace="new")
    is_held = "select error like 'sender_refused%' from tocsin.delivery_status where address = $1"
    await trial.app.until(is_held, held)
    await trial.sent()
    assert trial.arrivals(held) == []

    trial.stand_in.domains.add("new.example")
    assert await trial.ending(held) == ("sent", None)
    assert await trial.column("attempts", held) == 1


async def one_bad_recipient_fails_alone(trial):
    readers = good, bad, other = [trial.address() for _ in range(3)]
    if trial.name == "smtp":
        trial.stand_in.inject(Error("no_such_user"), address=bad)
    else:
        trial.stand_in.invalid_recipients.add(bad)
    async with trial.app.transaction() as app:
        for to in readers:
            await app.call("enqueue", "plain", {"to": to})
    assert [(await trial.ending(to))[0] for to in readers] == ["sent", "failed", "sent"]
    assert [len(trial.arrivals(to)) for to in readers] == [1, 0, 1]
    assert await trial.suppressed(good, other) == [None, None]


async def a_lost_reply_sends_once_or_at_most_three_times(trial):
    trial.stand_in.inject(LoseReply(), times=3, address=(to := trial.address()))
    status, error = await trial.ending(await trial.enqueue(to))
    if trial.name == "resend":  # Only it has an idempotency key.
        assert (status, len(trial.arrivals(to))) == ("sent", 1)
        return
    assert (status, error.partition(":")[0]) == ("failed", "outcome_unknown")
    ids = [each.message["Message-ID"] for each in trial.arrivals(to)]
    assert (len(ids), len(set(ids))) == (3, 3 if trial.name == "ses" else 1)  # SES sets its own.


async def a_delivery_is_recorded_once(trial):
    email = await trial.sent()
    assert await trial.post(trial.report("deferred", email)) == 200
    assert await trial.column("delivered_at", email.address) is None

    hook = trial.report("delivered", email)
    assert await trial.post(hook) == 200
    first = await trial.column("delivered_at", email.address)
    assert first is not None
    assert await trial.post(hook) == 200
    assert await trial.column("delivered_at", email.address) == first
    assert await trial.ending(email.address) == ("sent", None)
    if trial.reporter.name != "resend":  # There, tracking is a setting of the domain.
        assert not (trial.reporter.relayed(email) if trial.name == "smtp" else email).is_tracked


async def a_forged_report_changes_nothing(trial):
    email = await trial.sent()
    genuine = trial.report("bounced", email)
    forged = [
        trial.report("bounced", email, by=getattr(trial.impostors, trial.reporter.name)),
        evolve(genuine, body=b"{}", headers={"content-type": "application/json"}),
    ]
    if trial.reporter.name != "postmark":  # It has a password, and signs nothing.
        other = await trial.sent()
        seen = trial.report("complained", other)
        assert await trial.post(seen) == 200
        body = seen.body.replace(other.address.encode(), email.address.encode())
        forged.append(evolve(seen, body=body))
    assert [await trial.post(each) for each in forged] == [401] * len(forged)
    assert await trial.ending(email.address) == ("sent", None)
    assert await trial.suppressed(email.address) == [None]


async def a_bounce_fails_its_recipient_and_suppresses_that_address_alone(trial):
    copies = gone, annoyed, fine = [trial.address() for _ in range(3)]
    to = (email := await trial.sent(cc=copies)).address
    assert await trial.post(trial.report("bounced", email, gone)) == 200
    assert await trial.post(trial.report("complained", email, annoyed)) == 200
    assert await trial.ending(to) == ("sent", None)
    assert await trial.suppressed(to, *copies) == [None, "bounce", "complaint", None]

    hook = trial.report("bounced", email)
    assert [await trial.post(hook), await trial.post(hook)] == [200, 200]
    assert await trial.ending(to) == ("failed", "bounced")
    assert await trial.suppressed(to, fine) == ["bounce", None]
    feedback = [await trial.feedback(each) for each in (to, *copies)]
    assert feedback == [[("bounced", None)], [("bounced", None)], [("complained", None)], []]
    drops = "select count(*) from tocsin.delivery_attempts where delivery_id = $1 and error > ''"
    assert await trial.app.value(drops, await trial.column("id", to)) == 1


async def another_failure_keeps_the_address_and_may_follow_a_retry(trial):
    to, earlier = await trial.enqueue(), []
    for copies in 1, 2:
        assert await trial.ending(to) == ("sent", None)
        assert len(trial.arrivals(to)) == copies
        for hook in earlier:  # A repeat of this is no news of the retry.
            assert (await trial.post(hook), await trial.ending(to)) == (200, ("sent", None))
        earlier.append(trial.report("rejected", trial.arrivals(to)[-1]))
        assert await trial.post(earlier[-1]) == 200
        assert (await trial.ending(to))[0] == "failed"
        if copies == 1:
            only = Filter(event=await trial.column("event_id", to))
            await retry_deliveries(trial.database, only, dry_run=False)
    assert await trial.suppressed(to) == [None]


async def a_report_that_overtakes_the_reply_is_not_lost(trial, *, is_tagged=True):
    trial.stand_in.inject(hang := Hang(accept_first=True), address=(to := trial.address()))
    await trial.enqueue(to)
    [email] = await trial.stand_in.wait_for(lambda each: each.address == to)
    known = email if is_tagged else evolve(email, metadata={})
    status = await trial.post(hook := trial.report("bounced", known))
    hang.release()
    await trial.ending(to)
    if status == 503:  # The provider is asked to call again.
        status = await trial.post(hook)
    await trial.sent()  # By now the late reply has had its chance to undo it.
    assert (status, await trial.ending(to)) == (200, ("failed", "bounced"))


async def a_report_with_only_the_id_from_the_smtp_reply_finds_its_email(trial):
    email = await trial.sent()
    own_id = (await trial.column("provider_id", email.address)).split()[-1]
    known = evolve(trial.reporter.relayed(email), id=own_id, metadata={})
    assert await trial.post(trial.reporter.report("bounced", known)) == 200
    assert await trial.ending(email.address) == ("failed", "bounced")


async def a_reply_comes_back_once(trial):
    email = received(await trial.sent(kind="question"))
    to = email.message["Reply-To"].addresses[0].addr_spec
    mime = f"From: {email.address}\r\nMessage-ID: <re.{email.address}>\r\n\r\nYes.\r\n".encode()
    assert [await trial.post(trial.reporter.inbound(mime, to)) for _ in range(2)] == [200, 200]
    assert await trial.feedback(email.address) == [("replied", "Yes.")]


SENDING = [
    refused_credentials_pause_it_and_cost_no_attempt,  # First, since SMTP logs in only once.
    every_part_of_an_envelope_arrives,
    plain_mail_can_be_unsubscribed_from_and_names_its_provider,
    the_most_copies_do_not_stop_an_email,
    one_bad_recipient_fails_alone,
    an_outage_is_retried,
    a_refused_sender_holds_only_its_own_mail,
]
REPORTS = [
    a_delivery_is_recorded_once,
    a_forged_report_changes_nothing,
    a_bounce_fails_its_recipient_and_suppresses_that_address_alone,
    another_failure_keeps_the_address_and_may_follow_a_retry,
    a_report_that_overtakes_the_reply_is_not_lost,
]
# These leave the account slowed down.
SETBACKS = [throttling_costs_no_attempt, a_lost_reply_sends_once_or_at_most_three_times]


@pytest.mark.parametrize("name", NAMES)
async def test_a_provider_conforms(app, database, sandbox, daemons, tmp_path, name):
    stand_in = getattr(sandbox, name)
    stand_in.domains, stand_in.rate = {"example.org"}, 1000
    email = sandbox.configuration(email=name)["email"]
    reporters = [getattr(sandbox, each) for each in (WEBHOOK_KEYS if name == "smtp" else [name])]
    for each in reporters if name == "smtp" else ():
        email[each.name] = {key: each.settings[key] for key in WEBHOOK_KEYS[each.name]}
    daemons.settings["email"] = (
        email | QUICK["email"] | {"reply_address": "r+{token}@in.example.org"}
    )
    daemon = await daemons.start(HTTP, catalog=CATALOG)

    async with open_sandbox(tmp_path / "impostors") as impostors:
        trial = Trial(app, database, daemon, stand_in, impostors)
        for case in SENDING:
            await case(trial)
        if name == "smtp":
            # Each service's own trial shows what its reports do. Here they must find their email.
            for trial.reporter in reporters:
                await a_delivery_is_recorded_once(trial)
            trial.reporter = sandbox.ses
            await a_report_with_only_the_id_from_the_smtp_reply_finds_its_email(trial)
            # Mailgun's server gives no id, so it is the hardest to follow.
            trial.reporter, stand_in.accepts_with = sandbox.mailgun, "Great success"
        else:
            await a_reply_comes_back_once(trial)
        for case in REPORTS:
            await case(trial)
        if name == "ses":  # As when it reports for an identity, with no configuration set.
            await a_report_that_overtakes_the_reply_is_not_lost(trial, is_tagged=False)
        for case in SETBACKS:
            await case(trial)
    assert impostors.ses.requests == []
    assert [each.name for each in sandbox.stand_ins if each.accepted] == [name]


async def test_doctor_checks_each_provider_and_sends_nothing(app, sandbox, daemons):
    email = {name: sandbox.configuration(email=name)["email"][name] for name in NAMES}
    config = daemons.configure(HTTP | {"email": email})

    async def verdicts():
        lines = (await tocsin("doctor", "--config", config, check=False)).stdout.splitlines()
        words = [line.split() for line in lines]
        return {
            each[1].strip(":"): each[0]
            for each in words
            if each[1:] and each[1].strip(":") in NAMES
        }

    assert await verdicts() == dict.fromkeys(NAMES, "ok")
    for name in NAMES:
        setattr(getattr(sandbox, name), SECRETS.get(name, "api_key"), "another")
    assert await verdicts() == dict.fromkeys(NAMES, "FAIL")
    assert [each.name for each in sandbox.stand_ins if each.accepted] == []
