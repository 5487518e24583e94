"""The worker process: it reads requests from a pipe and writes a stream of reports for each."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import pickle
import queue
import signal
import sys
import threading
from typing import IO

from symstat.errors import InputError
from symstat.runtime.worker_client import READING_SECONDS, stop_with_descendants


def _detach_request_pipe() -> IO[bytes]:
    """Move the request pipe off descriptor 0, and open the null device there.

    On Windows, the DLLs of NumPy and SciPy query descriptor 0 as they load, which deadlocks while
    another thread is blocked reading it.
    """
    request_pipe = os.fdopen(os.dup(0), "rb")
    null_descriptor = os.open(os.devnull, os.O_RDONLY)
    os.dup2(null_descriptor, 0)
    os.close(null_descriptor)
    return request_pipe


def _read_requests(request_pipe: IO[bytes], requests: queue.SimpleQueue[bytes]) -> None:
    """Queue each pickled request. End of file means that the parent has exited: exit too."""
    with request_pipe, contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            requests.put(pickle.load(request_pipe))
    stop_with_descendants(os.getpid())


def _set_kill_timer(seconds: float) -> None:
    """Have the kernel terminate this process after `seconds`; 0 cancels the timer.

    Big-integer arithmetic holds the GIL, so `_read_requests` cannot always see the parent exit.
    """
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_REAL, seconds)


def main() -> None:
    # Importing SymPy allocates many objects and creates no garbage.
    gc.disable()
    report_pipe, sys.stdout = sys.stdout.buffer, sys.stderr
    # One pickler memoizes what it has sent, so a step crosses the pipe once and not in each page.
    pickler = pickle.Pickler(report_pipe)
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    arguments = (_detach_request_pipe(), requests)
    threading.Thread(target=_read_requests, args=arguments, daemon=True).start()

    def send_message(message: object) -> None:
        pickler.dump(message)
        report_pipe.flush()

    module_name, _, class_name = sys.argv[1].partition(":")
    handle_job = getattr(importlib.import_module(module_name), class_name)()
    gc.freeze()
    gc.set_threshold(200_000, 20, 20)
    gc.enable()
    # After an incomplete request the process exits, which tells the parent to stop waiting.
    is_complete = True
    while is_complete:
        job_arguments, timeout = pickle.loads(requests.get())
        _set_kill_timer(2 * (timeout + READING_SECONDS))
        try:
            for report in handle_job(*job_arguments):
                send_message(report)
                is_complete = report.is_complete
        except InputError as error:
            send_message(error)
            is_complete = True
        _set_kill_timer(0)
    os._exit(0)


if __name__ == "__main__":
    main()
