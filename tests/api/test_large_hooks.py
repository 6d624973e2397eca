"""Anyone may send a hook a large body, so those that are held at once have a limit."""

import errno
import tempfile
from io import BufferedRandom, BytesIO

import pytest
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


async def test_very_large_calls_are_handled_one_at_a_time(database_url):
    sent = [bytes([number]) * (bodies.LARGE_CALL + 1) for number in range(3)]
    handled, is_held, may_end = [], trio.Event(), trio.Event()

    async def receive(call):
        handled.append(call.body)
        if call.body in sent:
            is_held.set()
            await may_end.wait()

    async def post(body):
        assert (await api.post("/v1/hooks/mailgun", content=body)).status_code == 200

    async with serving(database_url, receivers={"mailgun": receive}) as api:
        with trio.fail_after(30):
            async with trio.open_nursery() as nursery:
                for body in sent:
                    nursery.start_soon(post, body)
                await is_held.wait()
                for _ in range(20):  # They carry more than the large ones that wait.
                    await post(LARGE)
                assert sum(body in sent for body in handled) == 1
                may_end.set()
    assert sorted(body for body in handled if body != LARGE) == sent


class FullDisk(BytesIO):
    def write(self, data):
        raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("fault", ["no folder", "full disk"])
async def test_a_large_body_is_asked_to_come_again_if_no_file_can_hold_it(
    database_url, monkeypatch, tmp_path, fault
):
    async def receive(call):
        pass

    async with serving(database_url, receivers={"mailgun": receive}) as api:
        with monkeypatch.context() as patch:
            if fault == "no folder":
                patch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
            else:
                patch.setattr(tempfile, "TemporaryFile", lambda **_: BufferedRandom(FullDisk()))
            refused = await api.post("/v1/hooks/mailgun", content=LARGE)
            assert (await api.post("/v1/hooks/mailgun", content=b"small")).status_code == 200
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "2")
        assert "no temporary file can be written" in refused.json()["detail"]
        assert (await api.post("/v1/hooks/mailgun", content=LARGE)).status_code == 200
