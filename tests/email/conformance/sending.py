"""What a provider must do with mail, and with each kind of refusal."""

import base64
import json
import random
from contextlib import contextmanager
from email.header import decode_header, make_header

import botocore.session
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.validate import validate_parameters
from icalendar import Calendar

from commands.sandbox import Error, LoseReply
from tests.email.conformance.trial import received

AUTHOR = 'Ève "E", <eve@example.com>'
FILES = {"chart.png": b"\x89PNG\r\n.\r\n", "résumé.pdf": random.Random(1).randbytes(700_000)}
SECRETS = {"ses": "secret_access_key", "postmark": "server_token", "smtp": "password"}


@contextmanager
def revoked(stand_in):
    secret = getattr(stand_in, key := SECRETS.get(stand_in.name, "api_key"))
    setattr(stand_in, key, "another")
    yield
    setattr(stand_in, key, secret)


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


SENDING = [
    refused_credentials_pause_it_and_cost_no_attempt,  # First, since SMTP logs in only once.
    every_part_of_an_envelope_arrives,
    plain_mail_can_be_unsubscribed_from_and_names_its_provider,
    the_most_copies_do_not_stop_an_email,
    one_bad_recipient_fails_alone,
    an_outage_is_retried,
    a_refused_sender_holds_only_its_own_mail,
]
# These leave the account slowed down.
SETBACKS = [throttling_costs_no_attempt, a_lost_reply_sends_once_or_at_most_three_times]
