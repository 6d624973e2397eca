"""Inbound email, from the mail server's call to the stored reply."""

import asyncio
import base64
import json
import random
import tempfile
import time
from email import message_from_bytes, policy
from email.message import EmailMessage
from email.utils import make_msgid
from functools import partial
from pathlib import Path

import aiohttp

from tests.benchmarks.attachments import stand_ins
from tests.benchmarks.population import TEXT, Population
from tests.benchmarks.processes import free_port
from tests.benchmarks.report import Result, expect, rate
from tests.support.api import API_KEY, AS_SERVER

CLIENTS = 4
# The number of replies, by the size of each one's file.
REPLIES = {0: 200, 5_000_000: 4}
CATALOG = """
[[kinds.ticket.email]]
address = "to"
replies = true
subject = "Your visit"
text = "Does Thursday work?"
"""


async def replies(rig):
    """Replies that four clients post to /v1/replies, against a loop with no HTTP and no checks,
    which reads each with Python's `email` and commits its words and files as JSON.
    """
    port, results = free_port(), []
    with tempfile.TemporaryDirectory() as directory:
        async with stand_ins(Path(directory)) as (sandbox, _):
            settings = sandbox.configuration(email="resend")
            settings["email"]["reply_address"] = "reply+{token}@in.example.org"
            settings["http"] = {"listen": f"127.0.0.1:{port}", "api_key": API_KEY}
            async with rig.trial(Population(), CATALOG, **settings) as trial:
                await trial.connection.execute("create table plain_replies (data jsonb)")
                await trial.enqueue("ticket", {"to": "ana@example.org"}, 1)
                await trial.fanned_out(0)
                await trial.delivered(1)
                for size, count in REPLIES.items():
                    count = rig.scaled(count)
                    reply = _reply(sandbox.resend.accepted[-1].json["reply_to"], size)
                    ours, plain = await rig.in_turns(
                        partial(_post, port, reply, count),
                        partial(_read_and_insert, trial.connection, reply, count),
                    )
                    figures = rate("Tocsin", count, ours), rate("the loop", count, plain)
                    title = f"with a file of {size / 1e6:g} MB" if size else "of text and HTML"
                    results.append(Result(f"{count} replies {title}", *figures))
    return results


def _reply(to, file_size):
    message = EmailMessage(policy.SMTP)
    message["From"], message["To"], message["Subject"] = "ana@example.org", to, "Re: Your visit"
    text = f"{TEXT}\n\nOn 2 May 2030, Acme <help@example.org> wrote:\n" + f"> {TEXT}\n" * 10
    message.set_content(text)
    message.add_alternative(f"<pre>{text}</pre>", subtype="html")
    if file_size:
        message.add_attachment(random.randbytes(file_size), "image", "jpeg", filename="photo.jpg")
    return message.as_bytes()


async def _post(port, reply, count):
    async def client(numbers):
        for _ in numbers:
            raw = f"Message-ID: {make_msgid(domain='example.org')}\r\n".encode() + reply
            async with session.post("/v1/replies", data=raw) as response:
                expect("the answer", await response.json(), {"status": "accepted", "reason": None})

    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}", headers=AS_SERVER) as session:
        started, numbers = time.perf_counter(), iter(range(count))
        await asyncio.gather(*(client(numbers) for _ in range(CLIENTS)))
        return time.perf_counter() - started


async def _read_and_insert(connection, reply, count):
    started = time.perf_counter()
    for _ in range(count):
        message = message_from_bytes(reply, policy=policy.default)
        data = {
            "subject": message["subject"],
            "text": message.get_body(["plain"]).get_content(),
            "files": [
                base64.b64encode(f.get_content()).decode() for f in message.iter_attachments()
            ],
        }
        await connection.execute("insert into plain_replies values ($1)", json.dumps(data))
    return time.perf_counter() - started
