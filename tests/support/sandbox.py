import pytest_trio

from commands.sandbox import open_sandbox


@pytest_trio.trio_fixture
async def sandbox(tmp_path):
    async with open_sandbox(tmp_path / "sandbox") as running:
        yield running
