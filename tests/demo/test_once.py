"""`tocsin demo --once`, and how the demo starts and ends."""

import signal
import socket
import time
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from commands.demo import script
from commands.demo.cast import zone_at_night
from commands.demo.stage import open_stage
from commands.demo.story import tell_story
from commands.sandbox import Error
from storage.connection.programs import OVERRIDE
from tests.demo.running import PATIENCE, running_demo

STORY = [
    "Ada writes: Release 2.4 is ready for review.",
    "inbox Cleo, Dara (channel_message)",
    "APNs Cleo: “Ada in #launch”",
    "Slack Cleo: “Ada in #launch”",
    "Webhook channel_message, signed",
    "held Dara: push waits for quiet hours to end",
    "skipped Ada (self), Ben (mentions_only)",
    "FCM Ben: “Cleo mentioned you in #launch”",
    "Telegram Ben: “Cleo mentioned you in #launch”",
    "APNs Cleo: “Ben used one of your highlight words in #launch”",
    "Web Push Ada: “Cleo replied to a thread in #launch”",
    "Web Push Ada: “Ben reacted with 🎉 in #launch”",
    "skipped Ben (self), Cleo (category_off)",
    "inbox Ada (invoice.paid)",
    "Web Push Ada: “Invoice 1042 has been paid”",
    "Email Ada: “Northwind paid invoice 1042”",
    "Ada answers by email: Thanks! Could you send me the receipt?",
    "Webhook tocsin.replied, signed",
    "5 customers order from Ada at once",
    "Web Push Ada: “5 new orders”",
    "Email Ada: “5 orders to ship”",
    "row Ada: “5 new orders”",
    "Web Push Dara: “4 notifications during your quiet hours”",
    "Email Ben: “Unread: Cleo mentioned you in #launch”",
    "Release 2.5 is ready.",
    "$ tocsin explain 1 --user ben",
    "Web Push 7 decrypted, VAPID signature verified",
    "Email 4 API key and message verified",
    "WhatsApp 1 sender, template and variables verified",
]


def test_it_tells_the_story_and_ignores_the_users_own_setup(tmp_path):
    (tmp_path / "tocsin.toml").write_text("not even TOML")
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        place = f"127.0.0.1:{theirs.getsockname()[1]}"
        environ = {
            "HOME": str(tmp_path),
            "DATABASE_URL": f"postgresql://app@{place}/app",
            "TOCSIN_DATABASE_URL": f"postgresql://app@{place}/app",
            "TOCSIN_EMAIL__RESEND__BASE_URL": f"http://{place}",
            "TOCSIN_EMAIL__SMTP__URL": f"smtp+plain://{place}",
            "VAPID_PRIVATE_KEY": "not a key",
            "PGTARGETSESSIONATTRS": "standby",
            "https_proxy": f"http://{place}",
        }
        with running_demo("--once", environ=environ, cwd=tmp_path) as demo:
            status, output, errors = demo.finish()
            assert (status, errors, demo.leftovers()) == (0, "", [])
        theirs.setblocking(False)
        with pytest.raises(BlockingIOError):
            theirs.accept()

    lines = (" ".join(line.split()) for line in output.splitlines())
    assert [wanted for wanted in STORY if wanted not in lines] == [], output  # In this order.
    assert "[mentions_only]" in output
    assert max(map(len, output.splitlines())) <= 80
    assert [path.name for path in tmp_path.iterdir()] == ["tocsin.toml"]


async def test_a_push_that_does_not_arrive_fails_it_and_is_not_printed(
    database_url, tmp_path_factory, monkeypatch, capsys
):
    monkeypatch.setattr(script, "PATIENCE", 5)
    async with open_stage(tmp_path_factory.mktemp("d"), database_url) as stage:
        stage.sandbox.apns.inject(Error("PayloadTooLarge"))
        with pytest.RaisesGroup(
            pytest.RaisesExc(script.DidNotArrive, match=r"lacks: cleo ios\n.*PayloadTooLarge"),
            flatten_subgroups=True,
        ) as failure:
            await tell_story(stage)
    assert failure.value.exceptions[0].exit_code == 1
    assert "APNs" not in capsys.readouterr().out


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_page_and_leaves_nothing(how):
    with running_demo("--port=0") as demo:
        demo.address()
        assert demo.leftovers()
        demo.process.send_signal(how)
        status, _, errors = demo.finish()
        assert (status, errors, demo.leftovers()) == (0, "", [])


def test_ctrl_c_while_the_database_is_being_made_leaves_nothing():
    with running_demo("--once") as demo:
        deadline = time.monotonic() + PATIENCE
        while not list(demo.temporary.glob("tocsin-demo-*/owner.lock")):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        demo.process.send_signal(signal.SIGINT)
        status, _, errors = demo.finish()
        assert (status, errors.strip(), demo.leftovers()) == (1, "Aborted!", [])


def test_without_postgresql_it_says_so(tmp_path):
    with running_demo("--once", environ={OVERRIDE: str(tmp_path)}) as demo:
        status, _, errors = demo.finish()
        assert (status, demo.leftovers()) == (1, [])
    assert errors.startswith("Error: ")
    assert str(tmp_path) in errors


@given(st.datetimes(datetime(2025, 1, 1), datetime(2045, 1, 1), timezones=st.just(UTC)))  # noqa: DTZ001
def test_whenever_it_is_run_the_sleeper_has_hours_of_night_ahead(now):
    assert now.astimezone(ZoneInfo(zone_at_night(now))).hour in (22, 23, 0, 1, 2, 3)
