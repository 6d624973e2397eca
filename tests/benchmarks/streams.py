"""From a commit to open browsers."""

import asyncio
import json
import secrets
import time
from contextlib import ExitStack
from functools import partial

import jwt

from tests.benchmarks.fanout import time_fanout
from tests.benchmarks.population import Population
from tests.benchmarks.processes import PATIENCE, free_port
from tests.benchmarks.report import Result, expect, milliseconds

STREAMS = 1_000


async def streams(rig):
    """One message to 1,000 members with an event stream open each, from commit to the last one
    received. Each must get its own inbox row. The baseline is the same fan-out with none open.
    """
    people = Population(members=rig.scaled(STREAMS), service=None)
    live, stored = await rig.in_turns(
        partial(_time_streams, rig, people), partial(time_fanout, rig, people)
    )
    figures = milliseconds("on every stream", live), milliseconds("in every inbox", stored)
    return [Result(f"{people.members:,} streams", *figures)]


async def _time_streams(rig, people):
    port, secret = free_port(), secrets.token_hex(32)
    http = {"listen": f"127.0.0.1:{port}", "user_token_secret": secret}
    async with rig.trial(people, http=http) as trial, asyncio.timeout(PATIENCE):
        with ExitStack() as stack:
            readers = {user: await _open(stack, port, secret, user) for user in people.member_ids}
            committed = await trial.send("general")
            received = {
                user: await _next(reader, "notification") for user, reader in readers.items()
            }
            took = time.time() - committed
        await trial.fanned_out(people.members)
        rows = await trial.connection.fetch("select user_id, id from tocsin.inbox")
    wrong = [user for user, row_id in rows if json.loads(received[user])["id"] != row_id]
    expect("streams that got another's row", wrong, [])
    return took


async def _open(stack, port, secret, user):
    """A bare socket, since an HTTP client would take a good part of the time being measured."""
    token = jwt.encode({"sub": user, "exp": int(time.time()) + 3600}, secret)
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    stack.callback(writer.close)
    head = f"GET /v1/me/stream HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n\r\n"
    writer.write(head.encode())
    expect("a stream's status", (await reader.readline()).split()[1:2], [b"200"])
    await _next(reader, "ready")
    return reader


async def _next(reader, event):
    """The data of the next such event. The daemon never splits one between chunks."""
    await reader.readuntil(f"event: {event}\ndata: ".encode())
    return await reader.readline()
