import sys

import trio

from actors.api.routes import events
from supervision.version import VERSION
from tests.support.api import API_KEY, token, write_inbox

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
)


async def test_the_document_and_the_router_agree(api):
    document = (await api.get("/openapi.json")).json()
    assert document["info"]["version"] == VERSION
    names = []
    for path, operations in document["paths"].items():
        allowed = (await api.request("TRACE", path.replace("{", "").replace("}", ""))).headers
        assert set(allowed["allow"].split(", ")) - {"HEAD"} == set(map(str.upper, operations))
        for operation in operations.values():
            names.append(operation["operationId"])
            in_path = [each["name"] for each in operation["parameters"] if each["in"] == "path"]
            assert len(in_path) == path.count("{")
    assert len(set(names)) == len(names) == 81


async def fuzz(api, folder, credential, *selection):
    """The stream is left out, since it never ends."""
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{api.server.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {credential}", "--checks", ",".join(CHECKS)]
    command += ["--seed", "1", "--max-examples", "12", "--phases", "examples,fuzzing"]
    command += ["--exclude-path-regex", "/stream$", "--generation-database", "none", *selection]
    result = await trio.run_process(
        command, cwd=folder, env={"NO_COLOR": "1"}, capture_stdout=True, check=False
    )
    assert result.returncode == 0, result.stdout.decode()


async def test_no_request_of_a_user_breaks_the_document(api, app, tmp_path):
    await write_inbox(app, "ana", data={"any": [1]})
    await fuzz(api, tmp_path, token("ana"), "--include-tag", "user", "--include-tag", "anyone")
    assert await app.value("select count(*) from tocsin.devices") > 0


async def test_no_request_of_a_server_breaks_the_document(api, app, tmp_path, monkeypatch):
    # Nothing fans out here, so each wait would last its whole timeout.
    monkeypatch.setattr(events, "_final_summary", lambda call, id: call.sql("summary", id))
    await fuzz(api, tmp_path, API_KEY, "--include-tag", "server")
    assert await app.value("select count(*) from tocsin.events") > 0
