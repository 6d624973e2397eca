"""What pip installs does the main job, with whatever libraries it resolves today."""

import subprocess

import pytest
import trio

from tests.demo.running import running_demo
from tests.support.api import API_KEY, TOKEN_SECRET, Client
from tests.support.daemon import ROOT, clean_environment
from tests.support.installation import PACKAGES
from tests.support.traffic import crowd, message, subscribe

CATALOG = """
[kinds."invoice.paid"]
sample = { user = "ada", total = 1280 }
in_app = [{ user = "user", title = "Paid {{ total | money('EUR') }}", url = "/invoices" }]
email = [{ user = "user", subject = "Paid", markdown = "**Thank you.** [See it](/invoices)" }]
sms = [{ user = "user", text = "Paid" }]
whatsapp = [{ user = "user", template = "HX00000000000000000000000000000000" }]
post = { title = "Paid" }
"""
SETTINGS = {
    "app_url": "https://app.example.org",
    "http": {"listen": "127.0.0.1:0", "api_key": API_KEY, "user_token_secret": TOKEN_SECRET},
}


async def start(daemons, installation, settings, **options):
    return await daemons.start(
        settings, python=installation.python, program=[installation.tocsin], **options
    )


def files_in(root):
    return {
        path.relative_to(root).as_posix()
        for package in PACKAGES
        for path in (root / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def test_the_demo_runs_beside_an_applications_own_packages(installation, tmp_path):
    for name in (*PACKAGES, "run"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").touch()
    environ = {"PYTHONPATH": str(tmp_path)}

    with running_demo(
        "--once", command=[installation.tocsin], environ=environ, cwd=tmp_path
    ) as demo:
        status, output, errors = demo.finish()

    assert (status, errors) == (0, "")
    assert "Northwind paid invoice 1042" in output
    assert "4 notifications during your quiet hours" in output


def test_it_holds_every_file_of_the_four_packages_and_nothing_else(installation):
    assert files_in(installation.libraries) == files_in(ROOT)
    [record] = installation.libraries.glob("tocsin-*.dist-info/RECORD")
    top = {line.split(",")[0].split("/")[0] for line in record.read_text().splitlines()}
    assert top - {"..", "__pycache__", record.parent.name} == {"_tocsin.py", *PACKAGES}


@pytest.mark.parametrize("mailer", ["resend", "smtp"])
async def test_a_message_goes_by_every_medium(installation, app, sandbox, daemons, mailer):
    await app.call("set_user", "ada", {"email": "ada@example.org", "phone": "+14155550123"})
    await subscribe(app, sandbox, "ada")
    for platform, service in (
        ("android", sandbox.fcm),
        ("ios", sandbox.apns),
        ("expo", sandbox.expo),
    ):
        await app.call(
            "register_device", "ada", {"platform": platform, "token": service.register()}
        )
    await app.call("set_contact", "ada", "slack", sandbox.slack_api.team.member().address)
    await app.call("set_contact", "ada", "telegram", sandbox.telegram.chat().address)
    await app.call("set_contact", "ada", "whatsapp", "+14155550123")
    endpoint = sandbox.webhooks.endpoint()
    await app.call("set_webhook", "signed", {"url": endpoint.url, "secret": endpoint.secret})
    for rooms in sandbox.slack, sandbox.discord, sandbox.teams:
        await app.call("set_webhook", rooms.name, {"url": rooms.room().url, "format": rooms.name})
    daemons.settings["email"] = sandbox.configuration(email=mailer)["email"]
    daemon = await start(daemons, installation, SETTINGS, catalog=CATALOG)

    async with Client(daemon.url) as client, client.follow("ada") as stream:
        await app.send("invoice.paid", {"user": "ada", "total": 1280})
        await stream.expect("notification")
    await app.delivered()

    unused = {*sandbox.mail_services, sandbox.smtp} - {getattr(sandbox, mailer)}
    counts = {each.name: len(each.accepted) for each in sandbox.stand_ins if each not in unused}
    assert counts == dict.fromkeys(counts, 1) | {"twilio": 2}  # A text and a WhatsApp message.
    assert await app.column("select title from tocsin.inbox") == ["Paid €1,280.00"]
    [email] = getattr(sandbox, mailer).accepted
    assert 'href="https://app.example.org/invoices"' in email.html
    for name in "status", "doctor":
        command = [installation.tocsin, name, "--config", daemon.config]
        await trio.run_process(command, env=clean_environment())
    assert await daemon.stop() == 0


async def test_ses_without_its_extra_names_it(installation, app, sandbox, daemons):
    config = daemons.configure({"email": sandbox.configuration(email="ses")["email"]})
    command = [installation.tocsin, "doctor", "--config", config]
    done = await trio.run_process(
        command, env=clean_environment(), capture_stdout=True, check=False
    )
    assert (done.returncode, b"tocsin[ses]" in done.stdout) == (1, True)


async def test_a_worker_encrypts_a_broadcast(installation, app, sandbox, daemons):
    await crowd(app, 300)
    for number in range(1, 21):
        await subscribe(app, sandbox, f"u{number:05}")
    daemon = await start(daemons, installation, {"push": {"workers": 1}})
    await app.send("channel_message", message())
    await daemon.wait_for_log("worker started")

    await app.send("channel_message", message(message_id="m2"))
    await app.delivered()

    assert len(sandbox.web_push.accepted) == 40
    assert not daemon.logged("worker failed")


@pytest.mark.parametrize(("caller", "is_raised"), [("actors.media", True), ("library", False)])
def test_a_deprecated_call_of_ours_would_fail_these_tests(installation, caller, is_raised):
    call = "import warnings; warnings.warn('It will go.', DeprecationWarning)"
    script = f"exec({call!r}, {{'__name__': {caller!r}}})"
    done = subprocess.run([installation.python, "-c", script], capture_output=True, text=True)
    assert (done.returncode, "It will go." in done.stderr) == (int(is_raised), is_raised)
