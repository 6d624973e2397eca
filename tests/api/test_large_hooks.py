"""Anyone may send a hook a large body, so those that are held at once have a limit."""

import trio

from actors.api import bodies
from tests.support.api import serving

LARGE = b"a" * 200_000


async def test_a_large_body_is_asked_to_come_again_while_others_fill_the_room(
    database_url, monkeypatch
):
    monkeypatch.setattr(bodies, "MOST_UNVERIFIED_BYTES", len(LARGE) * 3 // 2)
    is_held, may_end = trio.Event(), trio.Event()

    async def receive(call):
        if call.query == "hold":
            is_held.set()
            await may_end.wait()

    async def post(body, query=""):
        return (await api.post(f"/v1/hooks/mailgun?{query}", content=body)).status_code

    async with serving(database_url, receivers={"mailgun": receive}) as api:
        with trio.fail_after(30):
            async with trio.open_nursery() as nursery:
                nursery.start_soon(post, LARGE, "hold")
                await is_held.wait()
                assert [await post(LARGE), await post(b"small")] == [503, 200]
                may_end.set()
        assert await post(LARGE) == 200
