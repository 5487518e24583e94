"""Running a job in a child process, because only a process can be killed reliably.

The child sends the page after each result, so derived results survive its termination. This module
is imported before the child can start, so it imports little.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import IO, TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

from symstat.errors import InputError

if TYPE_CHECKING:
    from pathlib import Path

    from symstat.render.page import Page

# The minimum timeout for starting Python and reading the model.
READING_SECONDS = 15.0
_GRACE_SECONDS = 0.3
_READ_FAILURE_MESSAGE = "the model could not be read"
_CHILD_COMMAND = (sys.executable, "-P", "-m", "symstat.runtime.worker_process")
_CHILD_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # one thread is faster on small arrays
    "PYTHONHASHSEED": "0",  # fixes the order in which SymPy searches
    "SYMPY_CACHE_SIZE": "20000",  # one derivation overflows the default of 1000
}


class Report(NamedTuple):
    """The current page, the names of the pending results, and any new requested values."""

    page: Page
    pending: tuple[str, ...]
    values: dict[str, Any]
    is_drawing: bool

    @property
    def is_complete(self) -> bool:
        return not (self.pending or self.is_drawing)


# None marks the end of the stream.
Message: TypeAlias = Report | Exception | None


def receive_reports(messages: queue.SimpleQueue[Message], timeout: float) -> Iterator[Report]:
    """Yield reports up to a complete one, the end of the stream or the timeout. Raise any error.

    The timeout starts at the first report, which says that the model has been read.
    """
    expiry_time, is_first = time.monotonic() + max(timeout, READING_SECONDS), True
    while time.monotonic() < expiry_time:
        try:
            # Short waits, because on Windows a long one does not see Ctrl-C.
            message = messages.get(timeout=0.1)
        except queue.Empty:
            continue
        if message is None:
            return
        if isinstance(message, Exception):
            raise message
        if is_first:
            expiry_time, is_first = time.monotonic() + timeout + _GRACE_SECONDS, False
        yield message
        if message.is_complete:
            return


class ProcessClient:
    """A client of a child process that runs jobs in sequence, and is replaced only on a timeout.

    `handler` is "module:class". The child calls one instance of it with the arguments of each job,
    and sends the reports that the call yields.
    """

    def __init__(self, handler: str, working_directory: Path | None = None) -> None:
        self._handler, self.working_directory = handler, working_directory
        self._child: _ChildProcess | None = None
        self._lock, self._closed = threading.Lock(), False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """Close the client. Any thread may do so, which ends a run in another thread
        immediately.
        """
        self._closed = True
        self._stop()

    def run_job(
        self, arguments: tuple[Any, ...], timeout: float, on_report: Callable[[Report], None]
    ) -> Page:
        """Return the last page that the handler reported for `arguments` within `timeout`."""
        child = self.start()
        child.send_job((arguments, timeout))
        latest: Report | None = None
        expiry_time = time.monotonic() + max(timeout, READING_SECONDS)
        for latest in receive_reports(child.messages, timeout):
            on_report(latest)
        if not (latest and latest.is_complete):
            self._stop()
        if latest:
            return latest.page
        if time.monotonic() < expiry_time:
            raise InputError(f"{_READ_FAILURE_MESSAGE}: internal error in the worker process")
        raise InputError(
            f"{_READ_FAILURE_MESSAGE} in the time allowed: simplify it, or raise --timeout"
        )

    def start(self) -> _ChildProcess:
        """Start the child if none is running. `run_job` does so too, but an early start saves
        time.
        """
        with self._lock:
            if self._closed:
                raise InputError("the run was stopped")
            self._child = self._child or _ChildProcess(self._handler, self.working_directory)
            return self._child

    def _stop(self) -> None:
        with self._lock:
            if self._child:
                self._child.stop()
            self._child = None


class _ChildProcess:
    """The worker process, and the messages received from it."""

    def __init__(self, handler: str, working_directory: Path | None) -> None:
        self._process = subprocess.Popen(
            (*_CHILD_COMMAND, handler),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _CHILD_ENVIRONMENT,
            cwd=working_directory,
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout
        # The pipe stays open between requests: the child treats end of file as its parent's exit.
        self._jobs = self._process.stdin
        self.messages: queue.SimpleQueue[Message] = queue.SimpleQueue()
        threading.Thread(
            target=self._receive_messages, args=[self._process.stdout], daemon=True
        ).start()

    def _receive_messages(self, stream: IO[bytes]) -> None:
        with stream, contextlib.suppress(EOFError, pickle.UnpicklingError):
            unpickler = pickle.Unpickler(stream)
            while True:
                self.messages.put(unpickler.load())
        self.messages.put(None)

    def send_job(self, job: object) -> None:
        # The job is pickled twice, so that the child's reader thread never imports anything.
        with contextlib.suppress(BrokenPipeError):
            pickle.dump(pickle.dumps(job), self._jobs)
            self._jobs.flush()

    def stop(self) -> None:
        stop_with_descendants(self._process.pid)
        self._process.wait()
        with contextlib.suppress(BrokenPipeError):
            self._jobs.close()


def stop_with_descendants(pid: int) -> None:
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            os.kill(pid, signal.SIGTERM)
        else:
            os.killpg(pid, signal.SIGKILL)
