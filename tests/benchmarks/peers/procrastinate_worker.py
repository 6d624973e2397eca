"""Procrastinate, with an async task that sends through pywebpush."""

import asyncio
import json
import sys
import time

import procrastinate

from tests.benchmarks.peers.pywebpush_loop import open_sender

CONNECTIONS = 10


async def main(job):
    connector = procrastinate.PsycopgConnector(
        conninfo=job["database_url"], min_size=CONNECTIONS, max_size=CONNECTIONS
    )
    app = procrastinate.App(connector=connector)
    everyone, size = job["subscriptions"], job["per_job"]

    async with app.open_async(), open_sender(job, sign_once=True) as send:

        @app.task(name="push")
        async def push(subscriptions, payload):
            await asyncio.gather(*(send(each, payload) for each in subscriptions))

        await app.schema_manager.apply_schema_async()
        await push.batch_defer_async(
            *(
                {"subscriptions": everyone[start : start + size], "payload": job["payload"]}
                for start in range(0, len(everyone), size)
            )
        )
        await connector.execute_query_async("analyze")  # As autovacuum would have, in real use.
        print(time.time())
        # At least two, so that the next job is fetched while the last one ends.
        await app.run_worker_async(concurrency=max(2, job["in_flight"] // size), wait=False)


if __name__ == "__main__":
    asyncio.run(main(json.load(sys.stdin)))
