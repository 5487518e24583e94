"""Running a job in a thread, so that the caller returns at the timeout.

A thread cannot be killed. One that overruns is abandoned, and ends at its next deadline check.
"""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Generator
from contextlib import closing

from symstat.errors import InputError
from symstat.runtime.worker_client import Message, Report, receive_reports


def run_in_thread(
    job: Generator[Report, None, None], timeout: float, on_abandon: Callable[[], None]
) -> list[Report]:
    """Return what `job` yields within `timeout`. Call `on_abandon` if it is then still running."""
    messages: queue.SimpleQueue[Message] = queue.SimpleQueue()
    abandoned = threading.Event()

    def send_reports() -> None:
        try:
            with closing(job):
                for report in job:
                    messages.put(report)
                    if abandoned.is_set():
                        break
        except Exception as error:  # noqa: BLE001
            messages.put(error)
        finally:
            messages.put(None)

    thread = threading.Thread(target=send_reports, name="symstat", daemon=True)
    thread.start()
    try:
        received = list(receive_reports(messages, timeout))
    finally:
        abandoned.set()
        thread.join(0.1)
        if thread.is_alive():
            on_abandon()
    if not received:
        raise InputError("the model could not be read in the time allowed")
    return received
