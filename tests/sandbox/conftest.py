import ssl

import httpx
import pytest
import pytest_trio

from tests.support.sandbox import sandbox  # noqa: F401


@pytest.fixture
def http2():
    return True


@pytest_trio.trio_fixture
async def client(sandbox, http2):  # noqa: F811
    context = ssl.create_default_context(cafile=sandbox.ca_file)
    async with httpx.AsyncClient(verify=context, http2=http2, trust_env=False) as client:
        yield client
