"""The routes behind the demo's page."""

import socket

import httpx
import pytest

from tests.demo.running import PATIENCE, running_demo


@pytest.fixture(scope="module")
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        yield taken.getsockname()[1]


@pytest.fixture(scope="module")
def demo(taken_port):
    with running_demo(f"--port={taken_port}") as demo:
        yield demo


@pytest.fixture(scope="module")
def site(demo):
    with httpx.Client(base_url=demo.address(), trust_env=False, timeout=PATIENCE) as client:
        yield client


def test_a_port_that_is_taken_gives_way_to_a_free_one(site, taken_port):
    assert site.base_url.port != taken_port
    assert "default-src 'self'" in site.get("/").headers["content-security-policy"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "elsewhere.example", "Origin": "http://elsewhere.example"},
    ],
)
def test_other_sites_can_neither_read_nor_act(site, headers):
    before = site.get("/demo/state").json()["messages"]
    assert site.get("/demo/state", headers=headers).status_code == 403
    assert site.get("/demo/ada/token", headers=headers).status_code == 403
    assert site.post("/demo/ada/post", json={"text": "Hi"}, headers=headers).status_code == 403
    assert site.get("/demo/state").json()["messages"] == before


def test_the_console_opens_with_the_password_that_is_printed(demo, site):
    password = demo.process.stdout.readline().split()[-1]
    assert site.get("/console").status_code == 401
    assert "Overview" in site.get("/console", auth=("me", password)).text


def test_a_link_from_another_site_opens_the_page(site):
    assert site.get("/", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("nobody/post", {"text": "Hi"}, 404, "the users are"),
        ("ada/shout", {}, 404, "no such action"),
        ("ada/post", {"text": " \r\n"}, 422, "1 to 2,000"),
        ("ada/post", {"text": "\u200b\ufe0f"}, 422, "one that shows"),
        ("ada/post", {"text": "x" * 2001}, 422, "1 to 2,000"),
        ("ada/post", {"text": "x" * 70_000}, 413, "limit"),
        ("ada/post", {"text": "a\0"}, 422, "NUL"),
        ("ada/reply", {"message": 999, "text": "Hi"}, 404, "gone"),
        ("ada/reply", {"message": "1", "text": "Hi"}, 422, "number"),
        ("ada/retract", {"message": 2**70}, 422, "number"),
        ("ben/edit", {"message": 1, "text": "Hi"}, 404, "somebody else"),
        ("ben/retract", {"message": 1}, 404, "somebody else"),
        ("ben/react", {"message": 1, "reaction": "x"}, 422, "the reactions are"),
    ],
)
def test_bad_input_is_refused_with_its_cause_and_changes_nothing(site, path, body, status, cause):
    before = site.get("/demo/state").json()["messages"]
    response = site.post(f"/demo/{path}", json=body)
    assert response.status_code == status
    assert cause in response.json()["detail"]
    assert site.get("/demo/state").json()["messages"] == before
