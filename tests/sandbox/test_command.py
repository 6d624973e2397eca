import json
import re
import signal
import ssl
import subprocess
import sys
import tomllib
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import takewhile
from pathlib import Path

import httpx
import pytest
from standardwebhooks.webhooks import Webhook

RUN = Path(__file__).parents[2] / "run.py"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_prints_its_settings_and_traffic_and_stops_on_a_signal(stop):
    arguments = [sys.executable, RUN, "sandbox", "--config", "unused.toml"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        try:
            intro = ""
            while (line := process.stdout.readline()) and not line.startswith("Listening"):
                intro += line
            toml, sql = intro.split("\n-- ")
            ca_file = Path(tomllib.loads(toml)["outbound"]["ca_file"])
            hook = json.loads(re.search(r"set_webhook\('sandbox', '(.*)'\)", sql)[1])
            now, body = datetime.now(UTC), '{"title":\n"Hi"}'
            headers = {
                "content-type": "application/json",
                "webhook-id": "a",
                "webhook-timestamp": str(int(now.timestamp())),
                "webhook-signature": Webhook(hook["secret"]).sign("a", now, body),
            }
            context = ssl.create_default_context(cafile=ca_file)
            with httpx.Client(verify=context, trust_env=False, headers=headers) as client:
                client.post(hook["url"], content=body)
                client.post(hook["url"], content="{}")
        finally:
            process.send_signal(stop)
        accepted, refused = process.stdout.read().splitlines()
    assert process.returncode == 0
    assert re.search(r'webhooks accepted .* \{"title":\\n"Hi"\}$', accepted)
    assert re.search(r"webhooks refused .* 401 bad_signature", refused)
    assert not ca_file.exists()


def test_it_reports_on_mail_to_the_port_that_it_is_given():
    calls = []

    class Daemon(BaseHTTPRequestHandler):
        def do_POST(self):
            calls.append(
                (self.path, json.loads(self.rfile.read(int(self.headers["content-length"]))))
            )
            self.send_response_only(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Daemon) as daemon:
        daemon.timeout = 30
        options = ["--email", "postmark", "--report-to", str(daemon.server_port)]
        arguments = [sys.executable, RUN, "sandbox", *options]
        with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
            try:
                intro = "".join(takewhile(lambda line: not line.startswith("-- "), process.stdout))
                settings = tomllib.loads(intro)
                postmark = settings["email"]["postmark"]
                httpx.post(
                    f"{postmark['base_url']}/email",
                    json={"From": "a@example.org", "To": "bounce@example.net", "TextBody": "Hi"},
                    headers={
                        "x-postmark-server-token": postmark["server_token"],
                        "accept": "application/json",
                    },
                    verify=ssl.create_default_context(cafile=settings["outbound"]["ca_file"]),
                    trust_env=False,
                )
                daemon.handle_request()
            finally:
                process.terminate()
    [(path, report)] = calls
    assert (path, report["Type"], process.returncode) == ("/v1/hooks/postmark", "HardBounce", 0)
