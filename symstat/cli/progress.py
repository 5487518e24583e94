"""A progress line on the terminal that names the pending result."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence

import click

_PROGRESS_DELAY_SECONDS = 1.5
_CLEAR_LINE = "\r\x1b[K"


@contextlib.contextmanager
def display_progress() -> Iterator[Callable[[Sequence[str]], None]]:
    """Display a progress line, and yield a callback that takes the names of the pending results."""
    status, done, start = "reading the model", threading.Event(), time.monotonic()

    def update_status(pending: Sequence[str]) -> None:
        nonlocal status
        if pending:
            name = "".join(c for c in pending[0][:40] if c.isprintable())
            status = f"deriving {name}, {len(pending)} to go"

    def update_line() -> None:
        done.wait(_PROGRESS_DELAY_SECONDS)
        while not done.is_set():
            elapsed = time.monotonic() - start
            click.echo(f"{_CLEAR_LINE}{status} ({elapsed:.0f} s)", err=True, nl=False)
            if done.wait(0.25):
                click.echo(_CLEAR_LINE, err=True, nl=False)

    refresh_thread = threading.Thread(target=update_line, daemon=True)
    if sys.stderr is not None and sys.stderr.isatty():
        refresh_thread.start()
    try:
        yield update_status
    finally:
        done.set()
        if refresh_thread.is_alive():
            refresh_thread.join()
