"""The certificate authorities that every outbound connection trusts."""

import atexit
import fcntl
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile

import certifi


@cache
def roots_file(ca_file: Path | None) -> Path:
    """Mozilla's roots, and those of `ca_file`, in one file that lasts as long as the process.

    libcurl takes only one file. Given them in memory, it would parse them for every connection.
    """
    mozillas = Path(certifi.where())
    if ca_file is None:
        return mozillas
    both = NamedTemporaryFile(prefix="tocsin-roots-", suffix=".pem")  # noqa: SIM115
    atexit.register(both.close)
    fcntl.flock(both, fcntl.LOCK_SH)  # Asks systemd-tmpfiles not to remove it as it ages.
    # OpenSSL skips a byte order mark only at the start of a file.
    both.write(ca_file.read_bytes() + b"\n" + mozillas.read_bytes())
    both.flush()
    return Path(both.name)
