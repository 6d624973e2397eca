"""The `tocsin` command. A wheel holds this file as `_tocsin`, a name that no application has."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    if sys.argv[1:2] == ["run"]:  # Before the slow imports. Once it can, the daemon reloads on it.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    _look_in_pythonpath_last()
    _forget_a_closed_home()
    if not os.access("/tmp", os.W_OK):  # In a read-only container, which still has this.
        os.environ.setdefault("TMPDIR", "/dev/shm")
    from commands.cli.main import main as tocsin

    tocsin()


def _look_in_pythonpath_last() -> None:
    """It is often the application's, whose own `storage` or `commands` would hide ours."""
    inherited = os.environ.get("PYTHONPATH", "")
    theirs = {Path(each).resolve() for each in inherited.split(os.pathsep) if inherited}
    theirs.discard(Path(__file__).parent.resolve())
    sys.path.sort(key=lambda each: Path(each).resolve() in theirs)


def _forget_a_closed_home() -> None:
    """After a change of user it may still be root's, where the driver would look for keys."""
    try:
        Path(os.environ.get("HOME", "/"), ".postgresql").stat()
    except PermissionError:
        os.environ.pop("HOME", None)
    except OSError:
        pass


if __name__ == "__main__":
    main()
