"""The script of a worker that is given emails, and answers with their words and files.

For an email that it cannot read, the answer is the reason. If one takes too long, the system
ends the worker with SIGPROF.
"""

import signal

from actors.rules.replies.body import TooComplex, read_body
from supervision.serving import serve

# Of processor time, so a busy machine refuses nothing.
MOST_SECONDS = 5


def answer(raw: bytes) -> object:
    try:
        return read_body(raw)
    except (TooComplex, RecursionError):
        return "too_complex"
    except Exception:  # Python's header parser raises all sorts of errors on damaged mail.
        return "unreadable"


def _answer_in_time(raw: bytes) -> object:
    signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
    try:
        return answer(raw)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


if __name__ == "__main__":
    serve(_answer_in_time)
