"""SES's credentials, and the messages of SNS."""

import json
import sys
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from attrs import evolve

from actors.delivery.tracking import Fate
from actors.media.email.providers.sns import Topics
from commands.sandbox import Error
from commands.sandbox.email.sns import CERTIFICATE_PATH
from storage.records import Verdict
from supervision.settings import SettingError
from tests.email.accounts import LETTER, account, read, send

NO_KEYS = {"access_key_id": None, "secret_access_key": None}


class Metadata(BaseHTTPRequestHandler):
    """Stands for an instance's metadata service, and gives new credentials each time."""

    def do_PUT(self):
        self.answer("session")

    def do_GET(self):
        if self.headers["x-aws-ec2-metadata-token"] != "session":
            return self.send_error(401)
        if self.path == "/latest/meta-data/iam/security-credentials/":
            return self.answer("mailer")
        self.server.count += 1
        key, secret, token = (f"{each}{self.server.count}" for each in ("ASIA", "secret", "token"))
        self.server.role_keys[key] = secret, token
        expires = f"{datetime.now(UTC) + timedelta(hours=6):%Y-%m-%dT%H:%M:%SZ}"
        keys = {"AccessKeyId": key, "SecretAccessKey": secret, "Token": token}
        return self.answer(json.dumps(keys | {"Code": "Success", "Expiration": expires}))

    def answer(self, text):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def metadata(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Metadata) as server:
        server.count, server.role_keys = 0, {}
        url = f"http://127.0.0.1:{server.server_port}"
        with monkeypatch.context() as environment:
            environment.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", url)
            environment.setenv("AWS_EC2_METADATA_DISABLED", "false")
            environment.setenv("AWS_METADATA_SERVICE_TIMEOUT", "20")
            environment.setenv("no_proxy", "*")
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            yield server
        server.shutdown()


async def test_a_roles_credentials_are_kept_until_they_are_refused(sandbox, metadata):
    sandbox.ses.role_keys = metadata.role_keys
    async with account(sandbox, "ses", **NO_KEYS) as ses:
        verdicts = [(await send(ses)).verdict for _ in range(2)]
        metadata.role_keys.clear()
        verdicts += [(await send(ses)).verdict for _ in range(2)]
    assert verdicts == [Verdict.SENT, Verdict.SENT, Verdict.PAUSED, Verdict.SENT]
    tokens = [each.headers["x-amz-security-token"] for each in sandbox.ses.accepted]
    assert tokens == ["token1", "token1", "token2"]


async def test_a_workspace_never_has_the_machines_role(sandbox, metadata):
    with pytest.raises(SettingError, match="access_key_id"):
        async with account(sandbox, "ses", workspace="acme", **NO_KEYS):
            pass
    async with account(sandbox, "ses", workspace="acme", region=None, **NO_KEYS) as ses:
        assert (
            await read(ses, sandbox.ses.inbound(b"From: a@b.org\n\n", "a@b.org", raw=False)) == 503
        )
    assert metadata.count == 0


async def test_without_credentials_or_botocore_it_pauses_and_says_which(sandbox, monkeypatch):
    async with account(sandbox, "ses", **NO_KEYS) as ses:
        outcome = await send(ses)
    assert (outcome.verdict, outcome.reason) == (Verdict.PAUSED, "no_credentials")

    monkeypatch.setitem(sys.modules, "botocore.auth", None)
    async with account(sandbox, "ses") as ses:
        finding = await ses.check()
    assert (finding.ok, "tocsin[ses]" in finding.fix) == (False, True)
    assert sandbox.ses.requests == []


async def test_a_key_that_may_only_send_passes_the_check(sandbox):
    sandbox.ses.inject(Error("access_denied"))
    async with account(sandbox, "ses") as ses:
        finding = await ses.check()
    assert (finding.ok, finding.fix) == (True, None)


@pytest.mark.parametrize("version", ["1", "2"])
async def test_a_subscription_is_confirmed_and_the_certificate_fetched_once(sandbox, version):
    topic = sandbox.ses.topic
    topic.signature_version = version
    async with account(sandbox, "ses") as ses:
        assert await read(ses, topic.invite()) == []
        assert (
            await read(ses, topic.publish("Successfully validated SNS topic.", Subject="é")) == []
        )
        await send(ses)
        [report] = await read(ses, sandbox.ses.report("bounced", *sandbox.ses.accepted))
    assert (report.fate, report.address, report.reference) == (
        Fate.BOUNCED,
        LETTER.to,
        LETTER.reference,
    )
    assert topic.is_confirmed
    assert [each.path for each in sandbox.ses.requests].count(CERTIFICATE_PATH) == 1


async def test_only_our_topics_count_and_only_their_host_is_called(sandbox):
    topic, elsewhere = sandbox.ses.topic, sandbox.webhooks.url
    another = topic.arn.replace("123456789012", "210987654321")
    signed = topic.invite()
    async with account(sandbox, "ses") as ses:
        for hook in [
            topic.invite(TopicArn=another),
            topic.invite(SigningCertURL=elsewhere + CERTIFICATE_PATH),
            topic.invite(SigningCertURL=f"{sandbox.ses.url}@{elsewhere[8:]}{CERTIFICATE_PATH}"),
            topic.invite(SigningCertURL=f"{sandbox.ses.url}/other.pem"),
            topic.invite(SubscribeURL=f"{elsewhere}/?Action=ConfirmSubscription"),
            topic.invite(SignatureVersion="3"),
            topic.invite(Timestamp="2020-01-01T00:00:00.000Z"),
            evolve(signed, body=signed.body.replace(b"You have", b"We have")),
        ]:
            assert await read(ses, hook) == 401
    assert (topic.is_confirmed, sandbox.webhooks.connections) == (False, 0)


class Unplugged:
    """Notes the URLs that would be fetched, and fetches none."""

    def __init__(self):
        self.asked = []

    async def get(self, url):
        self.asked.append(url)
        raise ConnectionError


@pytest.mark.parametrize(
    ("url", "is_fetched"),
    [
        ("https://sns.eu-west-1.amazonaws.com/SimpleNotificationService-01.pem", True),
        ("http://sns.eu-west-1.amazonaws.com/a.pem", False),
        ("https://sns.us-east-1.amazonaws.com/a.pem", False),
        ("https://sns.s3-eu-west-1.amazonaws.com/a.pem", False),
        ("https://sns.eu-west-1.amazonaws.com.example.com/a.pem", False),
        ("https://sns.eu-west-1.amazonaws.com/?Action=ListTopics&a.pem", False),
    ],
)
async def test_a_certificate_must_be_at_the_host_of_its_topics_region(sandbox, url, is_fetched):
    topics = Topics([sandbox.ses.topic.arn], network := Unplugged(), stand_in=None)
    with pytest.raises(Exception, match=None if is_fetched else "not at the host"):
        await topics.open(sandbox.ses.topic.publish("{}", SigningCertURL=url).body)
    assert network.asked == [url] * is_fetched


async def test_sns_is_asked_to_call_again_if_its_certificate_cannot_be_fetched(sandbox):
    sandbox.ses.inject(Error("unavailable"), times=1)
    hook = sandbox.ses.inbound(b"From: a@example.net\r\n\r\n", "a@example.org", dmarc="FAIL")
    async with account(sandbox, "ses") as ses:
        assert await read(ses, hook) == 503
        [mail] = await read(ses, hook)
    assert mail.failed_dmarc


@pytest.mark.parametrize(
    "event",
    [
        {"eventType": "Complaint", "complaint": {"complaintFeedbackType": "not-spam"}},
        {"eventType": "Bounce", "bounce": {"bounceType": "Transient"}},  # An out-of-office reply.
    ],
)
async def test_a_notice_that_is_no_failure_is_ignored(sandbox, event):
    readers = [{"emailAddress": LETTER.to}]
    event[event["eventType"].lower()] |= {
        "complainedRecipients": readers,
        "bouncedRecipients": readers,
    }
    async with account(sandbox, "ses") as ses:
        assert await read(ses, sandbox.ses.topic.publish(json.dumps(event))) == []
