"""Every documented refusal, served by a stand-in, and what becomes of the email."""

import pytest

from commands.sandbox.faults import Answer, Reset, html_page, redirect
from tests.email.outbox import deliver, health, verdicts


def error(status, name, message="No.", **headers):
    return Answer(status, {"statusCode": status, "name": name, "message": message}, headers)


FROZEN, FREE = True, False
RESEND = [
    (error(400, "validation_error"), "drop", FREE),
    (error(400, "invalid_idempotency_key"), "drop", FREE),
    (error(400, "validation_error", "API key is invalid"), "paused", FREE),
    (error(401, "missing_api_key"), "paused", FREE),
    (error(401, "restricted_api_key"), "paused", FREE),
    (error(401, "validation_error"), "paused", FREE),
    (error(403, "validation_error", "The a.test domain is not verified."), "paused", FREE),
    (error(403, "invalid_api_key"), "paused", FREE),
    (error(403, "restricted_api_key"), "paused", FREE),
    (error(403, "suspended_api_key"), "paused", FREE),
    (error(403, "invalid_permission"), "paused", FREE),
    (error(403, "email_above_quota"), "paused", FREE),
    (Answer(403, "error code: 1010"), "paused", FREE),
    (error(404, "not_found"), "paused", FREE),
    (error(405, "method_not_allowed"), "paused", FREE),
    (redirect("/elsewhere"), "paused", FREE),
    (error(409, "concurrent_idempotent_requests"), "retry", FROZEN),
    (error(409, "resource_locked"), "retry", FROZEN),
    (error(409, "invalid_idempotent_request"), "drop", FROZEN),
    (html_page(413), "drop", FREE),
    (error(422, "missing_required_field"), "drop", FREE),
    (error(422, "missing_required_parameter"), "drop", FREE),
    (error(422, "invalid_parameter"), "drop", FREE),
    (error(422, "invalid_attachment"), "drop", FREE),
    (error(422, "validation_error"), "drop", FREE),
    (error(422, "invalid_from_address"), "paused", FREE),
    (error(422, "invalid_access"), "paused", FREE),
    (error(422, "invalid_region"), "paused", FREE),
    (error(429, "rate_limit_exceeded"), "deferred", FREE),
    (Answer(429, headers={"ratelimit-reset": "nan", "ratelimit-limit": "-1"}), "deferred", FREE),
    (error(429, "daily_quota_exceeded"), "paused", FREE),
    (error(429, "monthly_quota_exceeded"), "paused", FREE),
    (error(451, "security_error"), "drop", FREE),
    (error(500, "application_error"), "retry", FROZEN),
    (error(500, "internal_server_error", "\0"), "retry", FROZEN),
    (error(503, "service_unavailable"), "retry", FROZEN),
    (Answer(500, {"name": [], "message": {}}), "retry", FROZEN),
    (html_page(502), "retry", FROZEN),
    (html_page(200), "retry", FROZEN),
    (Answer(200, {"data": []}), "sent", FROZEN),
    (Answer(200, {"errors": [{"index": 0, "message": "Invalid `to` field."}]}), "drop", FREE),
    (Answer(200, {"errors": [{"index": 0, "message": "Invalid `from` field."}]}), "paused", FREE),
]

SMTP = [
    ("GREETING", Answer(421, "4.3.2 Busy"), "retry"),
    ("GREETING", Answer(554, "5.3.2 No service"), "paused"),
    ("GREETING", Reset(), "retry"),
    ("AUTH", Answer(454, "4.7.0 Try later"), "retry"),
    ("AUTH", Answer(534, "5.7.9 Too weak"), "paused"),
    ("AUTH", Answer(535, "5.7.8 Invalid"), "paused"),
    ("AUTH", Answer(538, "5.7.11 Encrypt first"), "paused"),
    ("MAIL", Answer(421, "4.3.2 Closing"), "retry"),
    ("MAIL", Answer(451, "4.3.0 Later"), "retry"),
    ("MAIL", Answer(530, "5.7.0 Log in"), "paused"),
    ("MAIL", Answer(550, "5.1.1 Who are you?"), "paused"),
    ("RCPT", Answer(450, "4.2.0 Greylisted"), "retry"),
    ("RCPT", Answer(452, "4.5.3 Too many recipients"), "retry"),
    ("RCPT", Answer(552, "5.5.3 Too many recipients"), "retry"),
    ("RCPT", Answer(552, "Too many recipients"), "retry"),
    ("RCPT", Answer(530, "5.7.0 Log in"), "paused"),
    ("RCPT", Answer(554, "5.7.1 Relay access denied"), "drop"),
    ("RCPT", Answer(550, "5.1.1 <a@b.test>: Sender address rejected: unknown"), "paused"),
    ("RCPT", Answer(550, "5.1.1 No such user"), "gone"),
    ("RCPT", Answer(550, "5.1.2 No such domain"), "gone"),
    ("RCPT", Answer(553, "5.1.3 Bad syntax"), "gone"),
    ("RCPT", Answer(551, "5.1.6 Moved"), "gone"),
    ("RCPT", Answer(550, "5.1.10 Null MX\n5.1.10 See the manual"), "gone"),
    ("RCPT", Answer(550, "5.1.11 Something else"), "drop"),
    ("RCPT", Answer(550, "5.7.1 Blocked, see rule 5.1.1"), "drop"),
    ("RCPT", Answer(550, b"Non \xe9\0"), "drop"),
    ("RCPT", Answer(552, "5.2.2 Mailbox full"), "drop"),
    ("RCPT", Reset(), "retry"),
    ("DATA", Answer(421, "4.3.2 Closing"), "retry"),
    ("DATA", Answer(451, "4.3.0 Later"), "retry"),
    ("DATA", Answer(550, "5.1.1 No such user"), "drop"),
    ("DATA", Answer(552, "5.3.4 Too large"), "drop"),
    ("DATA", Answer(554, "5.7.1 Spam"), "drop"),
    ("DATA", Answer(554, "Message rejected: Email address is not verified."), "drop"),
    ("DATA", Reset(), "retry"),
]

UNVERIFIED = (
    "Message rejected: Email address is not verified. "
    "The following identities failed the check in region US-EAST-1: "
)
DENIED = (
    "Access denied: User `arn:aws:iam::123456789012:user/mail' is not authorized to perform "
    "`ses:SendRawEmail' on resource `arn:aws:ses:us-east-1:123456789012:identity/{}'"
)
STOREDRV = "STOREDRV.Submission.Exception:"
# From notifications@example.org to ada@example.org. Each is tried after RCPT and after the message.
COMMERCIAL = [
    (554, DENIED.format("example.org"), "paused"),
    (554, DENIED.format("notifications@example.org"), "paused"),
    (554, "Access denied", "paused"),
    (554, DENIED.format("ada@example.org"), "drop"),
    (554, UNVERIFIED + "notifications@example.org", "paused"),
    (554, UNVERIFIED + "ada@example.org, Acme <Notifications@Example.org>.", "paused"),
    (554, UNVERIFIED + "ada@example.org", "drop"),
    (554, UNVERIFIED + "no-notifications@example.org, notifications@example.org.uk", "drop"),
    (554, "Message rejected: Sending paused for this account.", "paused"),
    (454, "Throttling failure: Daily message quota exceeded.", "paused"),
    (454, "Throttling failure: Maximum sending rate exceeded.", "deferred"),
    (554, f"5.2.0 {STOREDRV}SubmissionQuotaExceededException; Failed to process", "paused"),
    (554, f"5.2.2 mailbox full; {STOREDRV}QuotaExceededException", "paused"),
    (432, "4.3.2 STOREDRV.ClientSubmit; sender thread limit exceeded", "deferred"),
    (550, "5.7.60 SMTP; Client does not have permissions to send as this sender", "paused"),
    (554, f"5.2.252 {STOREDRV}SendAsDeniedException", "paused"),
    (550, "5.4.5 Daily user sending limit exceeded.\n5.4.5 See the manual", "paused"),
    (550, "5.7.1 Daily SMTP relay sending limit exceeded for this customer.\n5.7.1 See", "paused"),
    (550, "5.7.1 Daily SMTP relay limit exceeded for user. - gsmtp", "paused"),
    (550, "5.7.0 Mail relay denied [192.0.2.1]. Invalid credentials for relay", "paused"),
    (450, "4.2.1 Peak SMTP relay limit exceeded for customer. - gsmtp", "deferred"),
    (421, "4.7.0 Too many concurrent SMTP connections", "deferred"),
    # These only resemble them.
    (554, "5.7.1 Recipient address rejected: Access denied", "drop"),
    (550, "5.4.1 Access denied", "drop"),
    (554, "5.2.2 <ada@example.org>: mailbox full", "drop"),
    (452, "4.2.2 Quota exceeded", "retry"),
    (450, "4.2.1 This mailbox is rate limited", "retry"),
]
SMTP += [
    *[
        (stage, Answer(code, text), verdict)
        for code, text, verdict in COMMERCIAL
        for stage in ("RCPT", "DATA")
    ],
    ("RCPT", Answer(554, "5.2.2 Mailbox full"), "drop"),
    ("DATA", Answer(554, "5.2.2 Mailbox full"), "paused"),
    ("GREETING", Answer(421, "Too many connections"), "deferred"),
    ("AUTH", Answer(432, "4.3.2 Concurrent connections limit exceeded"), "deferred"),
    ("AUTH", Answer(432, "4.7.12 A password transition is needed"), "retry"),
    ("MAIL", Answer(454, "Throttling failure: Daily message quota exceeded."), "paused"),
    ("MAIL", Answer(454, "Throttling failure: Maximum sending rate exceeded."), "deferred"),
]


async def storable(app, outcome):
    words = f"{outcome.reason} {outcome.reply}"
    return await app.value("select $1::text", words) == words


async def test_resend(outbox, sandbox, app):
    for fault, verdict, stays_frozen in RESEND:
        sandbox.resend.inject(fault, times=1)
        async with outbox.dispatcher("resend") as dispatcher:
            (outcome,) = await deliver(dispatcher, batch := await outbox.add("ada"))
        (again,) = await outbox.reclaim(*batch)
        assert (outcome.verdict, bool(again.target.batch_key)) == (verdict, stays_frozen), fault
        assert bool(health(dispatcher, "resend").advice) == ("451" in str(outcome.reason)), fault
        assert (health(dispatcher, "resend").state == "paused") == (verdict == "paused"), fault
        assert await storable(app, outcome), fault


async def test_smtp(outbox, sandbox, app):
    for stage, fault, verdict in SMTP:
        sandbox.smtp.inject(fault, stage=stage)
        async with outbox.dispatcher("smtp") as dispatcher:
            (outcome,) = await deliver(dispatcher, await outbox.add("ada"))
            sandbox.smtp.clear_faults()
            assert outcome.verdict == verdict, (stage, fault)
            assert await storable(app, outcome), fault
            assert (health(dispatcher, "smtp").state == "paused") == (verdict == "paused"), fault
            assert outcome.may_have_arrived == ((stage, fault) == ("DATA", Reset())), fault
            if verdict not in ("paused", "deferred"):
                assert await verdicts(dispatcher, await outbox.add("bob")) == ["sent"], fault


@pytest.mark.parametrize(
    ("code", "text", "advice"),
    [
        (554, "5.7.1 <ada@example.org>: Relay access denied", "email.smtp.url"),
        (550, "relay not permitted", "email.smtp.url"),
        (554, UNVERIFIED + "ada@example.org", "sandbox"),
        (554, "5.7.1 Spam", None),
    ],
)
async def test_a_refusal_that_may_be_a_setting_is_pointed_out(outbox, sandbox, code, text, advice):
    sandbox.smtp.inject(Answer(code, text), stage="RCPT")
    async with outbox.dispatcher("smtp") as dispatcher:
        assert await verdicts(dispatcher, await outbox.add("ada")) == ["drop"]
    warning = health(dispatcher, "smtp").warning
    assert advice in warning if advice else warning is None


@pytest.mark.parametrize(
    ("status", "name", "asked", "wait"),
    [
        (503, "service_unavailable", 120, 120),
        (429, "rate_limit_exceeded", 7, 7),
        (429, "daily_quota_exceeded", 600, 600),
        (429, "monthly_quota_exceeded", 2_000_000, 3600),
    ],
)
async def test_retry_after_is_passed_on(outbox, sandbox, status, name, asked, wait):
    sandbox.resend.inject(error(status, name, **{"retry-after": str(asked)}))
    async with outbox.dispatcher("resend") as dispatcher:
        (outcome,) = await deliver(dispatcher, await outbox.add("ada"))
    assert outcome.retry_after == pytest.approx(wait, rel=0.1)
