"""The script that reads one email from its input, and prints its words and files as JSON.

For an email that it cannot read, it prints the reason as a JSON string. If it takes too long, the
system ends it with SIGXCPU.
"""

import json
import resource
import sys

from actors.rules.replies.body import TooComplex, read_body

# Of processor time, so a busy machine refuses nothing.
MOST_SECONDS = 5


def answer(raw: bytes) -> object:
    try:
        return read_body(raw)
    except (TooComplex, RecursionError):
        return "too_complex"
    except Exception:  # Python's header parser raises all sorts of errors on damaged mail.
        return "unreadable"


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS + 1))
    sys.stdout.write(json.dumps(answer(sys.stdin.buffer.read())))
