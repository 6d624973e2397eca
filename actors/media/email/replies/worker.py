"""The script that reads one email from its input, and prints its words and files as JSON.

It prints nothing for an email that is past a limit, and the system ends it if it takes too long.
"""

import json
import resource
import sys
from contextlib import suppress

from actors.rules.replies.body import TooComplex, read_body

# Of processor time. The largest ordinary email takes about two.
MOST_SECONDS = 10

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))
    with suppress(TooComplex, RecursionError):
        sys.stdout.write(json.dumps(read_body(sys.stdin.buffer.read())))
