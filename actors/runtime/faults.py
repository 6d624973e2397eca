"""Names an exception that nothing expected, which is a fault of Tocsin's or of its installation."""

import time
import traceback

import structlog

log = structlog.get_logger()

# Begins the error of an event or a delivery that met one.
INTERNAL_ERROR = "internal_error"
FAULT_IN_WORDS = "a fault in Tocsin: "
FAULT_ADVICE = "reinstall or upgrade Tocsin, and report the fault if it stays"
OUR_PACKAGES = ("actors", "commands", "storage", "supervision")
# A fault that every message meets would otherwise fill the log.
LOG_AGAIN_AFTER = 60

_logged_at: dict[str, float] = {}


def describe_fault(error: BaseException) -> str:
    """Its type, and the last place in our code. Its message may quote a secret, so is left out."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        module = frame.f_globals.get("__name__", "")
        if module.partition(".")[0] in OUR_PACKAGES:
            place = f" in {module}.{frame.f_code.co_name}, line {line}"
    return type(error).__name__ + place


def fault_with_message(error: BaseException) -> str:
    """For a command, whose samples hold no secret and whose user has no log to read."""
    return f"{FAULT_IN_WORDS}{describe_fault(error)}: {error}"


def log_fault(error: BaseException, **context: object) -> str:
    """Logs its traceback, and describes it."""
    fault, now = describe_fault(error), time.monotonic()
    if fault not in _logged_at or now - _logged_at[fault] >= LOG_AGAIN_AFTER:
        _logged_at[fault] = now
        log.error("internal error", fault=fault, exc_info=error, **context)
    return fault
