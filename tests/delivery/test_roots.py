"""`outbound.ca_file` adds to Mozilla's roots, for HTTP and SMTP alike."""

import certifi
import httpx
import pytest

from actors.media.email.providers.smtp.server import Server, tls_context
from actors.transport.client import Transport
from commands.sandbox.serving.network import Authority
from supervision.bridge import in_asyncio
from tests.support.dispatchers import outbound
from tests.support.sandbox import sandbox  # noqa: F401

# ruff: noqa: F811


@pytest.mark.parametrize("signer", ["a public authority", "the operator's"])
async def test_a_server_is_trusted_whichever_signed_it(sandbox, tmp_path, monkeypatch, signer):
    other = Authority(tmp_path / "other").ca_file
    public, own = (sandbox.ca_file, other)[:: -1 if signer == "the operator's" else 1]
    monkeypatch.setattr(certifi, "where", lambda: str(public))
    saved = tmp_path / "saved on Windows.pem"
    saved.write_text(own.read_text().strip(), encoding="utf-8-sig", newline="\r\n")

    async with Transport(outbound(sandbox, ca_file=saved), guarded=True).connect() as transport:
        await transport.handle_async_request(httpx.Request("POST", sandbox.webhooks.url))
    assert len(sandbox.webhooks.requests) == 1

    async def log_in():
        server = Server.parse(sandbox.smtp.url_for("smtps"))
        async with server.client(tls_context(saved), "example.org", 10) as client:
            return client.is_connected

    assert await in_asyncio(log_in)
