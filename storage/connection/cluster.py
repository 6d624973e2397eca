"""A private PostgreSQL, for trying Tocsin out, for small installations and for tests.

Its directory holds `data/`, `postgres.log` and `owner.lock`. The only way in is a Unix socket
inside `data/`, which is closed to other users; so there are no passwords.
"""

import contextlib
import fcntl
import hashlib
import os
import pwd
import shutil
import signal
import socket
import stat
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import quote

from storage.connection.programs import ClusterError, check_programs, find_programs

__all__ = ["Cluster", "ClusterError", "running_cluster", "running_url"]

SUPERUSER = "postgres"
DATABASE = "postgres"

_PORT = 5432  # Only a part of the socket's name.
_SOCKET = f".s.PGSQL.{_PORT}"
_LONGEST_SOCKET_PATH = 103  # macOS; Linux allows 107.
_PATIENCE = 120  # Seconds. Crash recovery on a slow disk is the longest wait.
_LOCALE = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"

_SETTINGS = {
    "listen_addresses": "",
    "port": _PORT,
    "unix_socket_directories": ".",  # The data directory, however long its path.
    "unix_socket_permissions": "0700",
    "max_connections": 200,
    "log_checkpoints": "off",
    # Statements and error details quote users' messages.
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
}
_NOT_DURABLE = {"fsync": "off", "full_page_writes": "off"}


class Cluster:
    """A server that this process owns. Get one from `running_cluster`."""

    def __init__(self, directory: Path, *, durable: bool, programs: Path | None) -> None:
        self.directory = directory
        self._data = directory / "data"
        self._log = directory / "postgres.log"
        self._durable = durable
        self._server: subprocess.Popen[bytes] | None = None
        version = self._data / "PG_VERSION"
        major = int(version.read_text()) if version.exists() else None
        self.programs = check_programs(programs, major) if programs else find_programs(major)

    @property
    def url(self) -> str:
        return self.url_for(DATABASE)

    def url_for(self, database: str, user: str = SUPERUSER) -> str:
        return _url(self._data, database, user)

    def start(self) -> None:
        """Returns once the server accepts connections."""
        if self._server and self._server.poll() is None:
            return
        if not self._data.exists():
            self._initialise()
        settings = _SETTINGS | ({} if self._durable else _NOT_DURABLE)
        options = [f"--{name}={value}" for name, value in settings.items()]
        with _opened(self._data) as data:
            self._replace_orphan(data)
            server = self._server = self._spawn("postgres", options, self._data, data)
        _wait_until(lambda: server.poll() is not None or self._is_ready(server.pid))
        if not self._is_ready(server.pid):
            self.crash()
            raise self._failure("PostgreSQL did not start")

    def stop(self) -> None:
        """Disconnects the clients and shuts down cleanly."""
        self._end(signal.SIGINT)

    def crash(self) -> None:
        """Ends the server at once, with no checkpoint: the next `start` runs crash recovery."""
        self._end(signal.SIGQUIT)

    def _end(self, how: signal.Signals) -> None:
        if self._server is None:
            return
        self._server.send_signal(how)
        try:
            self._server.wait(_PATIENCE)
        except subprocess.TimeoutExpired:
            self._server.kill()
            self._server.wait()

    def _initialise(self) -> None:
        # Built aside and then renamed, so that a kill leaves no half-made database.
        for abandoned in self.directory.glob("initdb-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        fresh = Path(tempfile.mkdtemp(prefix="initdb-", dir=self.directory))
        if os.geteuid() == 0:
            user = _unprivileged_user()
            os.chown(fresh, user.pw_uid, user.pw_gid)
        options = [f"--username={SUPERUSER}", "--auth=trust", "--encoding=UTF8"]
        options += [f"--locale={_LOCALE}", *([] if self._durable else ["--no-sync"])]
        with _opened(fresh) as data, self._spawn("initdb", options, fresh, data) as initdb:
            if initdb.wait() != 0:
                raise self._failure("initdb failed")
        fresh.rename(self._data)

    def _replace_orphan(self, data: int) -> None:
        """Stops a server whose owner was killed, and locks `data` for the next one.

        Every server process inherits the locked descriptor. So the lock says whether one is left,
        which a process id cannot: after a reboot it may be anyone's.
        """
        if not _try_lock(data):
            _wait_until(lambda: bool(self._pid_file()) or _try_lock(data))
            if lines := self._pid_file():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(lines[0]), signal.SIGINT)
            if not _wait_until(lambda: _try_lock(data)):
                raise ClusterError(f"an earlier PostgreSQL in {self._data} will not stop: end it")
        if self._pid_file()[4:5] == ["."]:  # Ours; a server started by hand keeps its files.
            (self._data / "postmaster.pid").unlink()
            (self._data / f"{_SOCKET}.lock").unlink(missing_ok=True)

    def _spawn(
        self, program: str, options: list[str], path: Path, descriptor: int
    ) -> subprocess.Popen[bytes]:
        user = group = None
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            owner = os.fstat(descriptor)
            user, group = owner.st_uid, owner.st_gid
            if user == 0:
                name = _unprivileged_user().pw_name
                raise ClusterError(f"{path} belongs to root: run `chown -R {name}: {path}`")
            if sys.platform != "linux":
                raise ClusterError("the private PostgreSQL cannot run as root: use another user")
            # That user may be unable to enter the parent folders. This way it need not.
            path = Path(f"/proc/self/fd/{descriptor}")
        inherited = {name: os.environ.get(name) for name in ("PATH", "LD_LIBRARY_PATH")}
        self._log.touch(mode=0o600)
        with self._log.open("ab") as log:
            try:
                return subprocess.Popen(
                    [self.programs / program, "-D", path, *options],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd="/",
                    env={name: text for name, text in inherited.items() if text}
                    | {"LC_ALL": _LOCALE},
                    pass_fds=[descriptor],
                    user=user,
                    group=group,
                    extra_groups=None if user is None else [],
                    start_new_session=True,  # Ctrl-C is for the daemon, which drains first.
                )
            except PermissionError as error:
                raise ClusterError(
                    f"an unprivileged user cannot run {self.programs / program}: "
                    "install PostgreSQL where every user can read it, or do not run as root"
                ) from error

    def _pid_file(self) -> list[str]:
        try:
            return (self._data / "postmaster.pid").read_text(errors="replace").splitlines()
        except FileNotFoundError:
            return []

    def _is_ready(self, pid: int) -> bool:
        lines = self._pid_file()
        return len(lines) >= 8 and lines[0] == str(pid) and lines[7].strip() == "ready"

    def _failure(self, what: str) -> ClusterError:
        last_lines = self._log.read_text(errors="replace").strip().splitlines()[-5:]
        return ClusterError("\n  ".join([f"{what}; {self._log} ends with:", *last_lines]))


@contextlib.contextmanager
def running_cluster(
    directory: Path, *, durable: bool = True, programs: Path | None = None
) -> Iterator[Cluster]:
    """Runs the cluster in `directory`, making it if need be. `durable=False` turns fsync off."""
    directory = directory.resolve()
    with contextlib.ExitStack() as stack:
        try:
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            owner = stack.enter_context(_opened(directory / "owner.lock", os.O_CREAT))
            if not _try_lock(owner):
                raise ClusterError(
                    f"another Tocsin is running the database in {directory}: "
                    "stop it, or choose another state_dir"
                )
            cluster = Cluster(directory, durable=durable, programs=programs)
            stack.callback(cluster.stop)
            cluster.start()
        except OSError as error:
            raise ClusterError(
                f"cannot keep a database in {directory} ({error.strerror}): "
                "choose another state_dir"
            ) from error
        yield cluster


def running_url(directory: Path) -> str | None:
    """The URL of the cluster in `directory`, if some process is running it now."""
    data = directory.resolve() / "data"
    try:
        (data / _SOCKET).stat()
        with socket.socket(socket.AF_UNIX) as probe:
            probe.connect(str(_socket_directory(data) / _SOCKET))
    except OSError:
        return None
    return _url(data, DATABASE, SUPERUSER)


def _url(data: Path, database: str, user: str) -> str:
    host = quote(os.fsencode(_socket_directory(data)))
    # Clients would take the port from PGPORT. Otherwise leave out an `&` that shells trip on.
    port = f"&port={_PORT}" if "PGPORT" in os.environ else ""
    return f"postgresql://{quote(user, safe='')}@/{quote(database, safe='')}?host={host}{port}"


def _socket_directory(data: Path) -> Path:
    """`data`, or a short link to it if clients cannot use its path. They split hosts at commas."""
    if len(os.fsencode(data / _SOCKET)) <= _LONGEST_SOCKET_PATH and "," not in str(data):
        return data
    links = Path(f"/tmp/tocsin-{os.geteuid()}")  # Not $TMPDIR, which is often long itself.
    links.mkdir(mode=0o700, exist_ok=True)
    found = links.lstat()
    if found.st_uid != os.geteuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077:
        raise ClusterError(f"{links} is open to another user: remove it, or shorten state_dir")
    link = links / hashlib.sha256(os.fsencode(data)).hexdigest()[:16]
    with contextlib.suppress(FileExistsError):
        link.symlink_to(data)
    return link


def _unprivileged_user() -> pwd.struct_passwd:
    for name in ("postgres", "nobody"):
        with contextlib.suppress(KeyError):
            return pwd.getpwnam(name)
    raise ClusterError("PostgreSQL cannot run as root: run `useradd --system postgres`")


@contextlib.contextmanager
def _opened(path: Path, flags: int = 0) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY | flags, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _wait_until(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True
