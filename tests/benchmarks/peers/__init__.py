"""Other ways to send the same pushes. Each is a program that reads a job from standard input and
prints the time at which it began, so that neither its start-up nor its TLS handshakes count.
"""

import json
import shutil
import sys
from pathlib import Path

from tests.benchmarks.population import TEXT, URL, Population
from tests.benchmarks.processes import output_of
from tests.benchmarks.report import expect
from tests.benchmarks.rig import CACHE, SUBJECT, connected
from tests.support.daemon import ROOT, clean_environment

HERE = Path(__file__).parent
IN_FLIGHT = 100
# What Tocsin's own pushes hold.
NOTIFICATION = {
    "title": "ana in #general",
    "body": TEXT,
    "tag": "tocsin-1000",
    "data": {
        "id": 1000,
        "event_id": 1,
        "user_id": "member-0001000",
        "type": "channel_message",
        "url": URL,
    },
}


def has_node():
    return bool(shutil.which("node") and shutil.which("npm"))


async def pywebpush(rig, users, *, sign_once=False):
    command = [sys.executable, "-m", "tests.benchmarks.peers.pywebpush_loop"]
    return await _time(rig, users, command, {"sign_once": sign_once})


async def procrastinate(rig, users, *, per_job):
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--target=."]
    packages = await _installed("python", "requirements.txt", [*pip, "-r", "requirements.txt"])
    command = [sys.executable, "-m", "tests.benchmarks.peers.procrastinate_worker"]
    async with rig.database() as url, connected(url) as connection:
        job = {"database_url": url, "per_job": per_job}
        took = await _time(rig, users, command, job, PYTHONPATH=str(packages))
        done = "select count(*) from procrastinate_jobs where status = 'succeeded'"
        expect("Procrastinate's jobs", await connection.fetchval(done), -(-len(users) // per_job))
    return took


async def node(rig, users):
    npm = ["npm", "install", "--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund"]
    packages = await _installed("node", "package.json", npm)
    script = shutil.copy(HERE / "web_push.mjs", packages)  # Imports are found from where it lies.
    return await _time(rig, users, ["node", script], {})


async def _time(rig, users, command, job, **environment):
    service = rig.push_service
    job = job | {
        "subscriptions": Population().subscriptions(service.origin, users),
        "warm_up": Population(service="warm-up").subscriptions(service.origin, ["ana"])[0],
        "payload": json.dumps({"notification": NOTIFICATION}, separators=(",", ":")),
        "origin": service.origin,
        "ca_file": str(service.ca_file),
        "subject": SUBJECT,
        "private_key": rig.private_key,
        "public_key": rig.public_key,
        "in_flight": IN_FLIGHT,
        "ttl": 86_400,
    }
    service.forget()
    started = await output_of(
        *command, given=json.dumps(job).encode(), cwd=ROOT, env=clean_environment(**environment)
    )
    await service.wait_for(len(users))
    return max(service.accepted(users, "HTTP/1.1").values()) - float(started)


async def _installed(name, pins, command):
    directory, wanted = CACHE / name, (HERE / pins).read_text()
    stamp = directory / "installed"
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"  installing the peers' {pins} in {directory}", file=sys.stderr)
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir()
        (directory / pins).write_text(wanted)
        await output_of(*command, cwd=directory)
        stamp.write_text(wanted)
    return directory
