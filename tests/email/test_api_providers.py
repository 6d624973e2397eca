"""What is particular to SES, Postmark, SendGrid or Mailgun. The rest is in test_conformance.py."""

import email.policy
import json
from email.message import EmailMessage

import pytest
from attrs import evolve

from actors.delivery.provider import NotReady
from actors.delivery.tracking import Fate, Report
from actors.media.email.providers import webhooks
from actors.media.email.replies.inbound import InboundEmail
from commands.sandbox import Answer, Error, html_page
from commands.sandbox.email.service import Hook, form
from storage.records import Verdict
from supervision.settings import SettingError
from tests.email.accounts import LETTER, account, read, send

FOUR = ["ses", "postmark", "sendgrid", "mailgun"]
PAUSED, RETRY, DROP, GONE = Verdict.PAUSED, Verdict.RETRY, Verdict.DROP, Verdict.GONE
REPLY_ADDRESS = "reply+abc@in.example.org"


def ses_error(status, code, message):
    return Answer(status, {"message": message}, {"x-amzn-ErrorType": code})


def unverified(identity):
    words = "Email address is not verified. The following identities failed the check in region"
    return ses_error(400, "MessageRejected", f"{words} EU-WEST-1: {identity}")


# Each answer, its verdict, and whether the email may have arrived all the same.
ANSWERS = [
    (Error("quota"), PAUSED, False),
    (Error("not_found"), PAUSED, False),
    (Answer(301), PAUSED, False),
    (Error("malformed"), DROP, False),
    (Error("throttled"), Verdict.DEFERRED, False),
    (Error("unavailable"), RETRY, False),
    (Answer(500), RETRY, True),
    (html_page(504), RETRY, True),
    (html_page(200), RETRY, True),
]
OWN_ANSWERS = {
    "ses": [
        (Error("sending_paused"), PAUSED),
        (Error("expired_token"), PAUSED),
        (ses_error(400, "ThrottlingException", "Rate exceeded"), Verdict.DEFERRED),
        (unverified("Acme <news@example.org>"), PAUSED),
        (unverified("example.org"), PAUSED),
        (unverified("bad.news@example.org"), DROP),
    ],
    "postmark": [
        (Error("unknown_stream"), PAUSED),
        (Error("pending_approval"), PAUSED),
        (Error("maintenance"), RETRY),
        (Answer(422, {"ErrorCode": 300, "Message": "Invalid 'From' address"}), PAUSED),
        (Answer(422, {"ErrorCode": 300, "Message": "Invalid 'Cc' address"}), DROP),
        (Answer(200, {"MessageID": "a"}), Verdict.SENT),
    ],
    "sendgrid": [(Error("forbidden"), PAUSED), (Answer(202), Verdict.SENT)],
    "mailgun": [(Answer(400, {"message": "Sandbox subdomains are for test purposes"}), PAUSED)],
}


@pytest.mark.parametrize("name", FOUR)
async def test_what_each_answer_leads_to(sandbox, name):
    async with account(sandbox, name) as provider:
        for answer, verdict, may_have_arrived in ANSWERS + [(*x, False) for x in OWN_ANSWERS[name]]:
            getattr(sandbox, name).inject(answer, times=1)
            outcome = await send(provider)
            assert (outcome.verdict, outcome.may_have_arrived) == (verdict, may_have_arrived), (
                answer
            )

        [secret, *_] = provider.secrets
        getattr(sandbox, name).inject(Answer(429, f"no {secret}\0", {"retry-after": "7"}), times=1)
        outcome = await send(provider)
        assert (outcome.reply, outcome.retry_after) == ("no …", 7)


async def test_mailgun_says_in_words_how_long_to_wait(sandbox):
    sandbox.mailgun.inject(Answer(429, {"message": "Limit reached, try again after 90 seconds"}))
    async with account(sandbox, "mailgun") as mailgun:
        assert (await send(mailgun)).retry_after == 90


async def test_only_the_main_recipient_being_inactive_at_postmark_fails_an_email(sandbox):
    sandbox.postmark.inactive = {"gone@example.net"}
    cases = [("gone", []), ("gone", ["bo"]), ("ada", ["gone"]), ("one", ["gone"])]
    async with account(sandbox, "postmark") as postmark:
        verdicts = []
        for to, copies in cases:
            cc = [f"{each}@example.net" for each in copies]
            outcome = await send(postmark, evolve(LETTER, to=f"{to}@example.net", cc=cc))
            verdicts.append(outcome.verdict)
    assert verdicts == [GONE, GONE, Verdict.SENT, Verdict.SENT]


async def test_an_email_over_the_providers_limit_is_not_uploaded(sandbox):
    async with account(sandbox, "postmark") as postmark:
        with pytest.raises(NotReady) as refusal:
            await send(postmark, evolve(LETTER, text="a" * 10 * 2**20))
    assert refusal.value.outcome.reason == "attachments_too_large"
    assert sandbox.postmark.requests == []


async def test_the_check_names_what_would_stop_or_track_mail(sandbox):
    sandbox.ses.is_in_production, sandbox.postmark.tracks_opens = False, True
    sandbox.sendgrid.scopes, sandbox.mailgun.domain = ["stats.read"], "mg.example.org"
    for name, changes, is_ok, words in [
        ("ses", {}, True, "production access"),
        ("postmark", {}, True, "open tracking"),
        ("sendgrid", {}, False, "Mail Send"),
        ("mailgun", {"domain": "example.org"}, False, "domain and region"),
    ]:
        async with account(sandbox, name, **changes) as provider:
            finding = await provider.check()
        assert (finding.ok, words in finding.fix) == (is_ok, True), finding


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("ses", "region", "example.com/"),
        ("ses", "access_key_id", None),
        ("ses", "topic_arns", ["mail"]),
        ("postmark", "server_token", "a\r\nb"),
        ("sendgrid", "webhook_public_key", "SG.key"),
        ("mailgun", "domain", "a.org/../b"),
        ("mailgun", "region", "europe"),
    ],
)
async def test_a_wrong_setting_is_named(sandbox, name, key, value):
    with pytest.raises(SettingError) as error:
        async with account(sandbox, name, **{key: value}):
            pass
    assert error.value.key == key


async def test_keys_are_taken_as_they_are_pasted(sandbox):
    key = sandbox.sendgrid.settings["webhook_public_key"]
    pem = f"-----BEGIN PUBLIC KEY-----\n{key[:64]}\n{key[64:]}\n-----END PUBLIC KEY-----\n"
    pasted = {"api_key": f" {sandbox.sendgrid.api_key}\n", "webhook_public_key": pem}
    async with account(sandbox, "sendgrid", **pasted) as sendgrid:
        await send(sendgrid)
        [report] = await read(
            sendgrid, sandbox.sendgrid.report("bounced", *sandbox.sendgrid.accepted)
        )
    assert (report.fate, report.reference) == (Fate.BOUNCED, LETTER.reference)


async def test_sendgrid_sends_many_events_at_once_and_may_take_a_day(sandbox):
    reasons = "Bounced Address", "Unsubscribed Address"
    events = [{"event": "dropped", "email": LETTER.to, "reason": each} for each in reasons]
    events += [{"event": "open"}, 7, {"event": ["bounce"]}]
    async with account(sandbox, "sendgrid") as sendgrid:
        reports = await read(sendgrid, sandbox.sendgrid.hook(events, age=86_400))
        assert [each.fate for each in reports] == [Fate.BOUNCED, Fate.FAILED]
        assert await read(sendgrid, sandbox.sendgrid.hook(events, age=4 * 86_400)) == 401


async def test_mailgun_may_take_eight_hours(sandbox):
    event = {"event": "complained", "recipient": LETTER.to}
    async with account(sandbox, "mailgun") as mailgun:
        _, report = await read(mailgun, sandbox.mailgun.hook(event, age=8 * 3600))
        assert report == Report(Fate.COMPLAINED, LETTER.to)
        assert await read(mailgun, sandbox.mailgun.hook(event, age=10 * 3600)) == 401


def reply(*, with_file):
    message = EmailMessage(email.policy.SMTP)
    message["From"], message["To"] = "Zoë <zoe@example.net>", "help@example.org"
    message["Subject"], message["Message-ID"] = "Re: Thé", "<2@example.net>"
    message["Authentication-Results"] = "mx.example.org; dmarc=pass"
    message.set_content("Voilà: 1+1=2, 100%.\n", charset="iso-8859-1", cte="quoted-printable")
    if with_file:
        message.add_attachment(bytes(range(256)), "image", "png", filename="café.png")
    return message.as_bytes()


def facts_of(raw):
    message = email.message_from_bytes(raw, policy=email.policy.default)
    return (
        message["From"].addresses[0].addr_spec,
        [message[name] for name in ("Subject", "Message-ID", "Authentication-Results")],
        message.get_body().get_content().strip(),
        [
            (x.get_filename(), x.get_content_type(), x.get_content())
            for x in message.iter_attachments()
        ],
    )


@pytest.mark.parametrize("name", ["resend", *FOUR])
async def test_inbound_mail_is_handed_on_as_mime_in_whichever_form_it_comes(sandbox, name):
    stand_in = getattr(sandbox, name)
    async with account(sandbox, name) as provider:
        *_, whole = await read(provider, stand_in.inbound(reply(with_file=False), REPLY_ADDRESS))
        assert whole == InboundEmail(reply(with_file=False), [REPLY_ADDRESS])
        for with_file in (False, True) if name != "resend" else ():
            mime = reply(with_file=with_file)
            *_, parts = await read(provider, stand_in.inbound(mime, REPLY_ADDRESS, raw=False))
            assert (facts_of(parts.raw), parts.recipients) == (facts_of(mime), [REPLY_ADDRESS])


async def test_resend_is_asked_to_call_again_while_the_key_cannot_read_mail(sandbox):
    sandbox.resend.sending_only = True
    async with account(sandbox, "resend") as resend:
        assert await read(resend, sandbox.resend.inbound(reply(with_file=False), "a@b.org")) == 503


async def test_a_call_past_the_limits_is_refused(sandbox):
    many_fields = form({f"field{number}": "" for number in range(webhooks.MOST_FORM_FIELDS + 1)})
    many_values = Hook(json.dumps([0] * (webhooks.MOST_JSON_VALUES + 1)).encode(), {})
    no_boundary = Hook(b"a", {"content-type": "multipart/form-data"})
    async with account(sandbox, "mailgun") as mailgun:
        hooks = many_fields, many_values, Hook(b"[" * 100_000, {}), no_boundary
        assert [await read(mailgun, each) for each in hooks] == [413, 413, 400, 400]
