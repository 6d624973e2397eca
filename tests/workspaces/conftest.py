import pytest_trio

from tests.support.api import Client, api
from tests.support.batches import HTTP

__all__ = ["api", "served"]


@pytest_trio.trio_fixture
async def served(daemons):
    """A client of a whole daemon, where `api` has only the HTTP server."""
    async with Client((await daemons.start(HTTP)).url) as client:
        yield client
