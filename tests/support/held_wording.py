"""The real `tocsin`, in which the template of a batch of three takes as long as a test says.

It makes the file `held` in the folder $HELD_IN, and goes on once the file `released` is there.
"""

import os
import threading
import time
from pathlib import Path

from actors.batches import wording
from actors.rules import effort
from commands.cli.main import main

HELD_WORDING = ("-m", "tests.support.held_wording")


def _hold(real):
    folder = Path(os.environ["HELD_IN"])

    def batch_envelope(catalog, key, payloads, size, *rest):
        while size == 3 and not (folder / "released").exists():
            (folder / "held").touch()
            effort.check()  # On the event loop it spins, until this moves it to a thread.
            if threading.current_thread() is not threading.main_thread():
                time.sleep(0.02)
        return real(catalog, key, payloads, size, *rest)

    return batch_envelope


if __name__ == "__main__":
    wording.batch_envelope = _hold(wording.batch_envelope)
    main()
