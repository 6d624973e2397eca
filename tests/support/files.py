"""An application's file store, from which a daemon fetches attachments."""

from contextlib import asynccontextmanager

import pytest_trio
import trio

from commands.sandbox import Answer
from commands.sandbox.serving.https import HttpsStandIn


class FileStore(HttpsStandIn):
    name = "files"
    errors = {"not_found": Answer(404, "no such file"), "not_allowed": Answer(405, "GET only")}  # noqa: RUF012
    protocols = ("http/1.1",)

    def __init__(self):
        super().__init__()
        self.files = {}

    def put(self, name, content):
        """Returns the file's entry in a payload's attachments."""
        self.files[f"/{name}"] = content
        return self.entry(name)

    def entry(self, name):
        return {"filename": name, "url": f"{self.url}/{name}?signature=s3cret"}

    def addresses(self, request):
        return (request.path,)

    def handle(self, request):
        if request.method != "GET" or request.body:
            raise self.error("not_allowed")
        if request.path not in self.files:
            raise self.error("not_found")
        return Answer(200, self.files[request.path])


@asynccontextmanager
async def open_file_store(sandbox):
    async with trio.open_nursery() as nursery:
        store = FileStore()
        await store.start(nursery, sandbox.authority)
        yield store
        nursery.cancel_scope.cancel()


@pytest_trio.trio_fixture
async def store(sandbox):
    async with open_file_store(sandbox) as running:
        yield running
