"""The stand-ins for SES, Postmark, SendGrid and Mailgun, held against the providers' own SDKs."""

import base64
import json
from email.message import EmailMessage
from email.policy import SMTP

import botocore.session
import pytest
import trio
from botocore.config import Config
from botocore.exceptions import ClientError
from mailgun.security import SecurityGuard
from sendgrid.helpers import mail as sendgrid_mail
from sendgrid.helpers.eventwebhook import EventWebhook

from commands.sandbox import Request
from commands.sandbox.email.ses import sign

SENDER, READER = "news@example.org", "ada@example.net"


def mime():
    message = EmailMessage(SMTP)
    message["From"], message["To"], message["Subject"] = SENDER, READER, "Hello"
    message["Date"], message["Message-ID"] = "Thu, 01 Jan 2026 00:00:00 +0000", "<1@example.org>"
    message.set_content("Some news.")
    return message.as_bytes()


async def test_ses_takes_what_botocore_sends_and_refuses_in_words_that_it_reads(sandbox):
    ses, session = sandbox.ses, botocore.session.Session()

    def send(secret, to):
        client = session.create_client(
            "sesv2",
            region_name=ses.region,
            endpoint_url=ses.url,
            verify=str(sandbox.ca_file),
            aws_access_key_id=ses.access_key_id,
            aws_secret_access_key=secret,
            config=Config(retries={"total_max_attempts": 1}, proxies={}),
        )
        try:
            content = {"Raw": {"Data": mime()}}
            return client.send_email(Content=content, Destination={"ToAddresses": [to]})[
                "MessageId"
            ]
        except ClientError as error:
            return error.response["Error"]["Code"]
        finally:
            client.close()

    tries = [(ses.secret_access_key, READER), ("wrong", READER), (ses.secret_access_key, "é@a.org")]
    answers = [await trio.to_thread.run_sync(send, *each) for each in tries]

    [email] = ses.accepted
    assert answers == [email.id, "InvalidSignatureException", "BadRequestException"]
    assert (email.address, email.text, email.is_tracked) == (READER, "Some news.\n", True)


def test_the_signature_of_a_known_request():
    headers = {
        "content-type": "application/json",
        "host": "email.eu-west-1.amazonaws.com",
        "x-amz-date": "20260101T000000Z",
    }
    request = Request(target="/v2/email/outbound-emails", headers=headers, body=b"{}")
    signature = sign(request, "secret", "20260101/eu-west-1/ses/aws4_request", ";".join(headers))
    assert signature == "7843d79829f1f50abf0e756d27973ba1ed9f3b884539f2e52bef68c8d0f83dcd"


async def post_to_sendgrid(client, sendgrid, **changes):
    body = sendgrid_mail.Mail(SENDER, READER, "Hello", "Some news.", "<p>Some news.</p>").get()
    headers = {"authorization": f"Bearer {sendgrid.api_key}"}
    return await client.post(f"{sendgrid.url}/v3/mail/send", json=body | changes, headers=headers)


async def test_sendgrid_takes_what_its_sdk_builds_and_signs_as_its_sdk_expects(sandbox, client):
    sendgrid = sandbox.sendgrid
    assert (await post_to_sendgrid(client, sendgrid)).status_code == 202
    [email] = sendgrid.accepted
    assert (email.text, email.is_tracked) == ("Some news.", True)

    for key, hook in [
        ("webhook_public_key", sendgrid.report("bounced", email)),
        ("inbound_public_key", sendgrid.inbound(mime(), "reply@example.org")),
    ]:
        given = [
            hook.headers[f"x-twilio-email-event-webhook-{x}"] for x in ("signature", "timestamp")
        ]
        assert EventWebhook(sendgrid.settings[key]).verify_signature(hook.body.decode(), *given)


@pytest.mark.parametrize(
    "changes",
    [
        {"headers": {"Reply-To": READER}},
        {"attachments": []},
        {"attachments": [{"filename": "a.csv", "content": "YQ==", "type": "text/csv; a=b"}]},
        {"content": [{"type": "text/html", "value": "a"}, {"type": "text/plain", "value": "a"}]},
        {"content": [{"type": "text/calendar; charset=UTF-8; method=REQUEST", "value": "a"}]},
        {"content": [{"type": "text/plain", "value": ""}]},
        {"replyTo": {"email": READER}},
    ],
)
async def test_sendgrid_refuses(sandbox, client, changes):
    assert (await post_to_sendgrid(client, sandbox.sendgrid, **changes)).status_code == 400


async def test_mailgun_wants_a_file_and_signs_as_its_sdk_expects(sandbox, client):
    mailgun = sandbox.mailgun
    url, login = f"{mailgun.url}/v3/example.org/messages.mime", ("api", mailgun.api_key)
    answers = [
        await client.post(url, auth=login, data={"to": READER}, files={"message": (name, mime())})
        for name in (None, "message.eml")
    ]
    assert [each.status_code for each in answers] == [400, 200]

    signature = json.loads(mailgun.report("bounced", *mailgun.accepted).body)["signature"]
    assert SecurityGuard.verify_webhook(mailgun.webhook_signing_key, **signature)


async def test_postmark_refuses_what_it_does_not_know(sandbox, client):
    postmark = sandbox.postmark
    postmark.inactive.add("gone@example.net")
    headers = {"x-postmark-server-token": postmark.server_token, "accept": "application/json"}
    picture = {
        "Name": "a.png",
        "ContentType": "image/png",
        "Content": base64.b64encode(b"a").decode(),
    }
    good = {"From": SENDER, "To": READER, "Subject": "Hello", "TextBody": "Some news."}
    for code, changes in [
        (0, {"Attachments": [picture | {"ContentID": "cid:a"}]}),
        (403, {"Attachments": [picture | {"ContentID": "a"}]}),
        (403, {"To": [READER]}),
        (403, {"Metadata": {"a" * 21: "b"}}),
        (400, {"From": "news@example.com"}),
        (406, {"To": "gone@example.net"}),
        (1235, {"MessageStream": "other"}),
    ]:
        answer = await client.post(f"{postmark.url}/email", json=good | changes, headers=headers)
        assert answer.json()["ErrorCode"] == code, changes
