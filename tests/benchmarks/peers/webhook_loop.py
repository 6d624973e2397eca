"""aiohttp, signing each call as Standard Webhooks asks, on one pool of kept-alive connections."""

import asyncio
import json
import ssl
import sys
import time

import aiohttp

from actors.media.webhooks.signing import signed_headers


async def main(job):
    async def work(path, numbers):
        for number in numbers:
            body = job["body"].encode()
            headers = signed_headers([job["secret"]], f"msg_{number}", int(time.time()), body)
            async with session.post(path, data=body, headers=headers) as response:
                await response.read()

    async def send(path, count):
        numbers = iter(range(count))
        await asyncio.gather(*(work(path, numbers) for _ in range(job["in_flight"])))

    context = ssl.create_default_context(cafile=job["ca_file"])
    connector = aiohttp.TCPConnector(limit=job["in_flight"], ssl=context)
    async with aiohttp.ClientSession(job["origin"], connector=connector) as session:
        await send("/warm-up/", job["in_flight"])
        print(time.time())
        await send("/webhook/", job["count"])


if __name__ == "__main__":
    asyncio.run(main(json.load(sys.stdin)))
