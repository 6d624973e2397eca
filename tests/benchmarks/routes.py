"""The HTTP server's busiest routes, under load from wrk."""

import asyncio
import json
import secrets
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import jwt

from storage.api import inbox
from storage.connection.database import INDEX_PLANS, SETTINGS
from tests.benchmarks.population import TEXT, Population
from tests.benchmarks.processes import cpu_seconds, free_port, output_of, until
from tests.benchmarks.report import Figure, Result, expect
from tests.benchmarks.rig import connected

CLIENTS = 32
SECONDS = 4
# Enough that none of them reaches `http.user_rate`.
PEOPLE = Population(members=1000, service=None)
ROWS_EACH = 20
PEER = Path(__file__).parent / "peers/aiohttp_server.py"
KEYS = {"api_key": secrets.token_hex(32), "user_token_secret": secrets.token_hex(32)}
EVENT = json.dumps({"kind": "notify", "payload": {"user": "ana", "title": "Hi", "body": TEXT}})
TARGETS = {"at_least": 0.75, "aim": 1}
ROUTES = {"GET /healthz": {}, "GET /v1/me/inbox": TARGETS, "POST /v1/events": TARGETS}

FILL_INBOXES = """
with event as (
    insert into tocsin.events (kind, payload, weight, needs_label, size_class, due_at, status,
        finished_at)
    select 'notify', '{}', 1, false, 'direct', now(), 'done', now() from generate_series(1, $2)
    returning id
), content as (
    insert into tocsin.contents (event_id, variant, type, category, title, body)
    select id, 1, 'notify', 'general', 'Hello', $3 from event
)
insert into tocsin.notifications (event_id, variant, user_id)
select id, 1, member from event, unnest($1::text[]) member
"""
SCRIPT = """
local requests, sent = {}, 0
function init()
    for bearer in ("%(bearers)s"):gmatch("%%S+") do
        local headers = { Authorization = "Bearer " .. bearer }
        table.insert(requests, wrk.format("%(method)s", nil, headers, %(body)s))
    end
end
function request()
    sent = sent + 1
    return requests[1 + sent %% #requests]
end
function done(summary)
    local errors = summary.errors
    local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
    print(summary.requests, failed, summary.duration)
end
"""


async def http(rig):
    """32 clients read inboxes of 20 rows, and post events to a drained daemon, beside aiohttp
    and asyncpg, which run the same SQL for each request.
    """
    contenders = await rig.in_turns(partial(_tocsin, rig), partial(_aiohttp, rig))
    results = []
    for route, targets in ROUTES.items():
        rates, costs = [], []
        for name, samples in zip(("Tocsin", "aiohttp"), contenders, strict=True):
            rates.append(Figure(name, [each[route][0] for each in samples], "a second"))
            costs.append(Figure(name, [each[route][1] for each in samples], "µs"))
        results += [Result(route, *rates, **targets), Result(f"{route}, processor time", *costs)]
    return results


async def _tocsin(rig):
    port = free_port()
    async with rig.trial(PEOPLE, http={"listen": f"127.0.0.1:{port}", **KEYS}) as trial:
        await trial.daemon.drain()
        return await _measure(rig, trial.connection, port, trial.daemon.process.pid)


async def _aiohttp(rig):
    async def is_listening():
        expect("the peer's exit status", peer.poll(), None)
        try:
            (await asyncio.open_connection("127.0.0.1", port))[1].close()
        except ConnectionRefusedError:
            return False
        return True

    port = free_port()
    async with rig.database(PEOPLE) as url, connected(url) as connection:
        given = {"url": url, "port": port, "listing": inbox.SQL["listing"]}
        given |= {"settings": SETTINGS | INDEX_PLANS, **KEYS}
        with subprocess.Popen([sys.executable, PEER, json.dumps(given)]) as peer:  # noqa: ASYNC220
            try:
                await until("the peer to listen", is_listening)
                return await _measure(rig, connection, port, peer.pid)
            finally:
                peer.kill()


async def _measure(rig, connection, port, pid):
    """For each route, the requests in a second, and the server's microseconds for each."""
    await connection.execute(FILL_INBOXES, PEOPLE.member_ids, ROWS_EACH, TEXT)
    await connection.execute("vacuum analyze")
    figures = {}
    for route in ROUTES:
        warming, _ = await _load(route, port, 1)
        before = cpu_seconds(pid)
        count, seconds = await _load(route, port, rig.scaled(SECONDS))
        figures[route] = count / seconds, 1e6 * (cpu_seconds(pid) - before) / count
    # wrk does not count the requests that are under way when it stops.
    stored = await connection.fetchval("select count(*) from tocsin.events") - ROWS_EACH
    expect("each event stored once", 0 <= stored - warming - count <= 2 * CLIENTS, True)
    return figures


async def _load(route, port, seconds):
    method, path = route.split()
    bearers = map(_token, PEOPLE.member_ids) if "/me/" in path else [KEYS["api_key"]]
    body = f"[[{EVENT}]]" if method == "POST" else "nil"
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(SCRIPT % {"bearers": " ".join(bearers), "method": method, "body": body})
        script.flush()
        options = "-t1", f"-c{CLIENTS}", f"-d{seconds}", "--timeout=30", f"-s{script.name}"
        output = await output_of("wrk", *options, f"http://127.0.0.1:{port}{path}")
    count, failed, microseconds = map(int, output.split()[-3:])
    expect(f"failures of {route}", failed, 0)
    return count, microseconds / 1e6


def _token(user):
    now = int(time.time())
    return jwt.encode({"sub": user, "iat": now, "exp": now + 3600}, KEYS["user_token_secret"])
