"""Two of Tocsin's routes as one would write them on aiohttp and asyncpg, with the same SQL."""

import hmac
import json
import sys

import asyncpg
import jwt
from aiohttp import web

GIVEN = json.loads(sys.argv[1])
ENQUEUE = "select enqueue($1, $2::jsonb -> 'payload')"
REVOKED_AT = "select max(revoked_at) from token_revocations where user_hash = short_hash($1)"
POOL = web.AppKey("pool", asyncpg.Pool)


def bearer(request):
    return request.headers["Authorization"].removeprefix("Bearer ")


async def healthz(request):
    return web.json_response({"status": "ok"})


async def enqueue(request):
    if not hmac.compare_digest(bearer(request), GIVEN["api_key"]):
        raise web.HTTPUnauthorized
    text = await request.text()
    kind = json.loads(text)["kind"]
    event = await request.app[POOL].fetchval(ENQUEUE, kind, text)
    return web.json_response({"id": event}, status=202)


async def inbox(request):
    user = jwt.decode(bearer(request), GIVEN["user_token_secret"], ["HS256"])["sub"]
    async with request.app[POOL].acquire() as connection:
        if await connection.fetchval(REVOKED_AT, user):
            raise web.HTTPUnauthorized
        unfiltered = None, None, None, False, False
        row = await connection.fetchrow(
            GIVEN["listing"], user, None, 2**63 - 1, 50, True, *unfiltered
        )
    items = ",".join(f"{entry[1][:-1]},{entry[4][1:]}" for entry in row["entries"])
    page = f'{{"items":[{items}],"unread":{row["unread"]},"cursor":"{row["snapshot"]}"}}'
    return web.json_response(text=page)


async def make_app():
    async def keep_session(connection):
        """The pool's own reset would cost each request another round trip."""

    app = web.Application()
    app[POOL] = await asyncpg.create_pool(
        GIVEN["url"], server_settings=GIVEN["settings"], reset=keep_session
    )
    app.router.add_get("/healthz", healthz)
    app.router.add_post("/v1/events", enqueue)
    app.router.add_get("/v1/me/inbox", inbox)
    return app


web.run_app(make_app(), host="127.0.0.1", port=GIVEN["port"], access_log=None, print=None)
