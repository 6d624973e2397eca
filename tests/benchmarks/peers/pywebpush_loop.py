"""pywebpush, with its key parsed once and one pool of kept-alive connections."""

import asyncio
import json
import ssl
import sys
import time
from contextlib import asynccontextmanager
from functools import partial

import aiohttp
from py_vapid import Vapid
from pywebpush import webpush_async


@asynccontextmanager
async def open_sender(job, *, sign_once):
    """Gives `send(subscription, payload)`, which raises unless the push is accepted."""
    key = Vapid.from_string(job["private_key"])
    claims = {"sub": job["subject"], "aud": job["origin"], "exp": int(time.time()) + 12 * 3600}
    if sign_once:
        credentials = {"headers": key.sign(claims)}
    else:
        credentials = {"vapid_private_key": key, "vapid_claims": claims}
    context = ssl.create_default_context(cafile=job["ca_file"])
    connector = aiohttp.TCPConnector(limit=job["in_flight"], ssl=context)
    async with aiohttp.ClientSession(connector=connector) as session:
        send = partial(webpush_async, aiohttp_session=session, ttl=job["ttl"], **credentials)
        await asyncio.gather(*(send(job["warm_up"], "hello") for _ in range(job["in_flight"])))
        yield send


async def main(job):
    waiting = iter(job["subscriptions"])

    async def work(send):
        for subscription in waiting:
            await send(subscription, job["payload"])

    async with open_sender(job, sign_once=job["sign_once"]) as send:
        print(time.time())
        await asyncio.gather(*(work(send) for _ in range(job["in_flight"])))


if __name__ == "__main__":
    asyncio.run(main(json.load(sys.stdin)))
