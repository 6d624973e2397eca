"""Child processes that take jobs off the event loop: started on demand, and let go when idle.

A worker is a script that calls `serve`. On the socket that is its standard input, it reads jobs and
writes an answer to each, in order, as `marshal` data after its length. It first writes one unasked,
to say that it is ready. It exits at the end of its input, and so whenever this process ends.
"""

import marshal
import math
import os
import socket
import subprocess
import sys
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import structlog
import trio
from attrs import define, field

from supervision.serving import LENGTH

log = structlog.get_logger()

# Seconds without a job, after which a worker is let go.
LONGEST_IDLE = 10.0
# Seconds that it may take to start, or to answer, before it is taken to be stuck.
LONGEST_SILENCE = 5.0
# Seconds after a failure in which no other is started.
REST = 2.0
# Another is started when each has this many jobs: one in hand, and the rest waiting.
BUSY = 3
LARGEST_READ = 256 * 1024
# Has glibc give back each large block that is freed. It would otherwise keep those of up to 32 MB.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**20)}

_FAILURES = (OSError, EOFError, trio.BrokenResourceError, trio.TooSlowError)


class WorkerFailed(Exception):
    """The worker ended during this job. `exit_code` is None if it could not be started."""

    def __init__(self, exit_code: int | None) -> None:
        super().__init__(exit_code)
        self.exit_code = exit_code


class Workers:
    def __init__(self, script: Path, most: int, longest_silence: float | None = None) -> None:
        self._script = script
        self._longest_silence = longest_silence
        self._most = most
        self._nursery: trio.Nursery | None = None
        self._opened = trio.Event()
        self._workers: list[_Worker] = []
        self._resting_until = -math.inf

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        async with trio.open_nursery() as nursery:
            self._nursery = nursery
            self._opened.set()
            try:
                yield
            finally:
                self._nursery, self._opened = None, trio.Event()
                nursery.cancel_scope.cancel()

    async def ask(self, job: Any) -> Any:
        """For a job that the caller can do itself, and must if the answer is None.

        That comes at once if no worker is ready yet, or when the one that took the job fails.
        """
        has_rested = trio.current_time() >= self._resting_until
        if has_rested and all(len(each.jobs) >= BUSY for each in self._workers):
            self._start_another()
        ready = [each for each in self._workers if each.is_ready]
        return (await _least_busy(ready).ask(job)).answer if ready else None

    async def require(self, job: Any) -> Any:
        """For a job that only a worker may do. It waits for one, and may raise `WorkerFailed`."""
        while True:
            while self._nursery is None:
                await self._opened.wait()
            if all(each.jobs for each in self._staying):
                self._start_another()
            done = await _least_busy(self._staying).ask(job)
            if done.answer is not None:
                return done.answer
            if not done.was_behind_another:
                raise WorkerFailed(done.exit_code)

    @property
    def _staying(self) -> list["_Worker"]:
        return [each for each in self._workers if not each.is_leaving]

    def _start_another(self) -> None:
        if self._nursery and len(self._staying) < self._most:
            self._workers.append(worker := _Worker(self._longest_silence))
            self._nursery.start_soon(self._supervise, worker)

    async def _supervise(self, worker: "_Worker") -> None:
        try:
            await worker.run(self._script)
        except* _FAILURES as errors:
            self._resting_until = trio.current_time() + REST
            cause = worker.last_words or repr(errors.exceptions[0])
            log.warning("worker failed", pid=worker.pid, error=cause)
        finally:
            self._workers.remove(worker)
            for place, job in enumerate(worker.jobs):
                job.was_behind_another = place > 0
                job.ended.set()


def _least_busy(workers: list["_Worker"]) -> "_Worker":
    return min(workers, key=lambda each: len(each.jobs))


@define
class _Job:
    answer: Any = None
    exit_code: int | None = None
    was_behind_another: bool = False  # When its worker ended.
    ended: trio.Event = field(factory=trio.Event)


class _Worker:
    """Jobs are sent ahead, so that it stays busy while the event loop is."""

    def __init__(self, longest_silence: float | None) -> None:
        self.pid: int | None = None
        self.is_ready = self.is_leaving = False
        self._longest_silence = longest_silence
        self.jobs = deque[_Job]()
        self.last_words = ""
        self._unsent, self._to_send = trio.open_memory_channel[bytes](math.inf)
        self._received = bytearray()
        self._patience = trio.CancelScope()

    @property
    def _silence(self) -> float:
        return self._longest_silence or LONGEST_SILENCE

    async def ask(self, question: Any) -> _Job:
        message = marshal.dumps(question)
        self._unsent.send_nowait(LENGTH.pack(len(message)))
        self._unsent.send_nowait(message)
        del message  # It may be large.
        if not self.jobs:
            self._patience.deadline = trio.current_time() + self._silence
        self.jobs.append(job := _Job())
        await job.ended.wait()
        return job

    async def run(self, script: Path) -> None:
        """Returns when it has been idle for long."""
        async with self._process(script) as stream, trio.open_nursery() as nursery:
            nursery.start_soon(self._send_jobs, stream)
            try:
                await self._take_answers(stream)
            finally:
                self.is_ready, self.is_leaving = False, True
                nursery.cancel_scope.cancel()

    @asynccontextmanager
    async def _process(self, script: Path) -> AsyncIterator[trio.SocketStream]:
        ours, theirs = socket.socketpair()
        async with trio.SocketStream(trio.socket.from_stdlib_socket(ours)) as stream:
            with theirs:
                process = await trio.lowlevel.open_process(
                    # It finds libraries where we do, and not among the script's neighbours.
                    [sys.executable, "-P", script],
                    env=os.environ | ALLOCATOR | {"PYTHONPATH": os.pathsep.join(sys.path)},
                    stdin=theirs,
                    stderr=subprocess.PIPE,
                    process_group=0,  # Out of reach of the terminal's Ctrl-C.
                )
            self.pid = process.pid
            try:
                yield stream
            finally:
                process.kill()
                with trio.CancelScope(shield=True):
                    exit_code = await process.wait()
                    assert process.stderr
                    async with process.stderr as stderr:
                        said = (await stderr.receive_some()).decode(errors="replace")
                self.last_words = said.strip().rpartition("\n")[2]
                if self.jobs:
                    self.jobs[0].exit_code = exit_code

    async def _send_jobs(self, stream: trio.SocketStream) -> None:
        while True:
            await stream.send_all(await self._to_send.receive())

    async def _take_answers(self, stream: trio.SocketStream) -> None:
        with trio.fail_after(self._silence):
            await self._receive(stream)
        self.is_ready = True
        log.info("worker started", pid=self.pid)
        while True:
            with trio.move_on_after(self._silence if self.jobs else LONGEST_IDLE) as patience:
                self._patience = patience
                answer = await self._receive(stream)
            if not patience.cancelled_caught:
                self.jobs[0].answer = answer
                self.jobs.popleft().ended.set()
                del answer  # It may be large.
            elif not self.jobs:
                return
            elif trio.current_time() >= patience.deadline:  # Or else the job has only just come.
                raise trio.TooSlowError

    async def _receive(self, stream: trio.SocketStream) -> Any:
        await self._fill(stream, LENGTH.size)
        end = LENGTH.size + LENGTH.unpack_from(self._received)[0]
        await self._fill(stream, end)
        answer = marshal.loads(memoryview(self._received)[LENGTH.size : end])
        del self._received[:end]
        return answer

    async def _fill(self, stream: trio.SocketStream, size: int) -> None:
        while len(self._received) < size:
            if not (more := await stream.receive_some(LARGEST_READ)):
                raise EOFError("it has exited")
            self._received += more
