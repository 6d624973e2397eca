import io
import json
import logging

import pytest
import structlog

from commands.config.file import ConfigError
from commands.wiring.logs import configure_logging

FORGERY = "hi\n12:00:00 [error    ] forged\r\x1b[2J\u2028\ud800"


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def restore_logging(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    level = logging.root.level
    yield
    logging.root.setLevel(level)
    logging.captureWarnings(False)
    structlog.reset_defaults()


def logged(stream, action, **environ):
    configure_logging(stream, {"NO_COLOR": "1", **environ})
    action()
    return stream.getvalue().splitlines()


def test_json_away_from_a_terminal():
    def log():
        structlog.get_logger().info("sent", count=2, note=FORGERY)
        logging.getLogger("aiohttp.server").warning("slow %s", "client")

    ours, theirs = map(json.loads, logged(io.StringIO(), log))
    assert ours.pop("timestamp").endswith("Z")
    assert ours == {"event": "sent", "level": "info", "count": 2, "note": FORGERY}
    assert (theirs["event"], theirs["logger"]) == ("slow client", "aiohttp.server")


def test_text_cannot_forge_a_line_on_a_terminal():
    def log():
        structlog.get_logger().info("sent", count=2, note=FORGERY, escape="\x1b[2J")
        logging.getLogger("library").warning(FORGERY)

    ours, theirs = logged(Terminal(), log)
    assert "sent" in ours
    assert "count=2" in ours
    assert (ours + theirs).isprintable()


@pytest.mark.parametrize("stream", [io.StringIO, Terminal])
@pytest.mark.parametrize("get_logger", [structlog.get_logger, logging.getLogger])
def test_tracebacks_show_no_local_variables(stream, get_logger):
    def crash(password):
        try:
            raise ValueError(FORGERY)
        except ValueError:
            get_logger().exception("crashed")

    first, *rest = logged(stream(), lambda: crash("hunter" + str(2)))
    assert "ValueError" in first + "".join(rest)
    assert "hunter2" not in first + "".join(rest)
    assert all(line.startswith("  | ") and line.isprintable() for line in rest)


@pytest.mark.parametrize(("level", "count"), [("DEBUG", 3), ("", 2), ("warn", 1), ("error", 0)])
def test_level_never_lets_libraries_log_urls(level, count):
    def log():
        for method in ("debug", "info", "warning"):
            getattr(structlog.get_logger(), method)("event")
        logging.getLogger("httpx").info("POST https://push.example/secret")

    assert len(logged(io.StringIO(), log, TOCSIN_LOG_LEVEL=level)) == count


def test_unknown_level():
    with pytest.raises(ConfigError, match="TOCSIN_LOG_LEVEL must be"):
        configure_logging(io.StringIO(), {"TOCSIN_LOG_LEVEL": "loud"})
