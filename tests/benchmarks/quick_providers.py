"""One process that stands in for every provider, and does no more than count what it is sent.

The sandbox's stand-ins check each message, which would take longer than sending it.
"""

import asyncio
import itertools
import json
import re
import sys
import tempfile
import time
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web

from commands.sandbox.serving.network import HOST, Authority
from tests.benchmarks.processes import until
from tests.benchmarks.report import expect
from tests.support.daemon import ROOT

ROUND_TRIP = 0.05
# Every address, name, number and chat id in a trial has its person's number after this.
MARK = 1555
_PERSON = re.compile(rb"%d(\d{7})" % MARK)
_SMTP_REPLIES = {
    b"EHLO": b"250-here\r\n250-8BITMIME\r\n250 AUTH PLAIN\r\n",
    b"AUTH": b"235 Welcome\r\n",
    b"DATA": b"354 Go on\r\n",
    b"QUIT": b"221 Goodbye\r\n",
}


class QuickProviders:
    """The benchmark's side of the process."""

    def __init__(self, process, ca_file, https_port, smtp_port):
        self._process = process
        self.ca_file = ca_file
        self.url = f"https://{HOST}:{https_port}"
        self.smtp_port = smtp_port
        self.smtp_url = f"smtps://bench:password@{HOST}:{smtp_port}"

    async def ask(self, question):
        self._process.stdin.write(f"{question}\n".encode())
        return json.loads(await self._process.stdout.readline())

    async def received(self, count, watch=lambda: None):
        """Waits for one message to each person. Gives the last one's time, and the CPU seconds."""

        async def have_arrived():
            watch()
            return await self.ask("count") >= count

        await until(f"{count} messages", have_arrived, every=0.1)
        messages, people, last_at, cpu_seconds = await self.ask("end")
        expect("messages, and the people who got them", (messages, people), (count, count))
        return last_at, cpu_seconds


@asynccontextmanager
async def quick_providers():
    pipe = asyncio.subprocess.PIPE
    with tempfile.TemporaryDirectory() as directory:
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-m", __name__, directory, stdin=pipe, stdout=pipe, cwd=ROOT
        )
        try:
            yield QuickProviders(process, *json.loads(await process.stdout.readline()))
        finally:
            process.kill()
            await process.wait()


class _Arrivals:
    def __init__(self):
        self.people = Counter()
        self._last_at, self._cpu_before = None, time.process_time()

    def note(self, *texts):
        self.people.update(_PERSON.search(text)[1] for text in texts)
        self._last_at = time.time()

    def end(self):
        cpu_seconds = time.process_time() - self._cpu_before
        found = self.people.total(), len(self.people), self._last_at, cpu_seconds
        self.__init__()
        return found


class _SmtpSession(asyncio.Protocol):
    """For a client that waits for each reply."""

    def __init__(self, arrivals):
        self._arrivals, self._read, self._to, self._is_in_data = arrivals, b"", None, False

    def connection_made(self, transport):
        self._write = transport.write
        self._write(b"220 Ready\r\n")

    def data_received(self, data):
        self._read += data
        if not self._read.endswith(b"\r\n.\r\n" if self._is_in_data else b"\r\n"):
            return
        if self._is_in_data:
            self._arrivals.note(self._to)
        verb = None if self._is_in_data else self._read[:4].upper()
        if verb == b"RCPT":
            self._to = self._read
        self._read, self._is_in_data = b"", verb == b"DATA"
        self._write(_SMTP_REPLIES.get(verb, b"250 OK\r\n"))


def _http_server(arrivals):
    ids = itertools.count(1)

    async def answer(request):
        body, number = await request.content.read(), next(ids)
        if request.path.endswith("/batch"):
            recipients = re.findall(rb'"to":\["[^"]+', body)
            arrivals.note(*recipients)
            reply = {"data": [{"id": f"{number}-{at}"} for at in range(len(recipients))]}
        else:
            arrivals.note(body)
            # Each provider finds its own field here.
            reply = dict.fromkeys(("id", "MessageId", "MessageID", "sid", "ts"), str(number))
            reply |= {"ok": True, "ErrorCode": 0, "channel": "D1", "result": {"message_id": number}}
        await asyncio.sleep(ROUND_TRIP)
        return web.json_response(reply, headers={"x-message-id": str(number)})

    return web.Server(answer, access_log=None)


async def _serve(directory):
    loop, authority, arrivals = asyncio.get_running_loop(), Authority(directory), _Arrivals()
    servers = [
        await loop.create_server(protocol, HOST, 0, ssl=authority.server_context(), backlog=1024)
        for protocol in (_http_server(arrivals), lambda: _SmtpSession(arrivals))
    ]
    ports = [server.sockets[0].getsockname()[1] for server in servers]
    print(json.dumps([str(authority.ca_file), *ports]), flush=True)
    while question := (await asyncio.to_thread(sys.stdin.readline)).strip():
        answer = arrivals.end() if question == "end" else arrivals.people.total()
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    asyncio.run(_serve(Path(sys.argv[1])))
