"""The time limit of a request, which long loops check between iterations."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_deadline_time: ContextVar[float] = ContextVar("deadline", default=math.inf)


class DeadlineExceededError(Exception):
    """The deadline has passed. It propagates through every rule, and proves nothing."""


class ComputationAbortedError(Exception):
    """One open-ended call exceeded its time limit, or failed. The next rule is tried."""


class SizeLimitError(ComputationAbortedError):
    """A computation was not started because it would exceed a time or memory limit.

    The message names the computation.
    """


@contextmanager
def set_deadline(seconds: float) -> Iterator[None]:
    """Set the deadline `seconds` from now, or keep an enclosing deadline if that is earlier."""
    token = _deadline_time.set(min(_deadline_time.get(), time.monotonic() + seconds))
    try:
        yield
    finally:
        _deadline_time.reset(token)


def get_remaining_seconds() -> float:
    return _deadline_time.get() - time.monotonic()


def check_deadline() -> None:
    if get_remaining_seconds() <= 0:
        raise DeadlineExceededError
