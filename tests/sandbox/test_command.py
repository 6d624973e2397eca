import json
import re
import signal
import ssl
import subprocess
import sys
import tomllib
from datetime import UTC, datetime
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
