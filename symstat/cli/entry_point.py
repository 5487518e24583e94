"""The entry point. The worker starts first, and imports SymPy while this process imports click."""

from __future__ import annotations

import gc
import sys

from symstat.api.process_worker import ProcessWorker
from symstat.cli import OTHER_COMMANDS


def main() -> None:
    arguments = sys.argv[1:]
    with ProcessWorker() as worker:
        if (
            arguments[1:]
            and arguments[0] not in OTHER_COMMANDS
            and {"-h", "--help"}.isdisjoint(arguments)
        ):
            worker.start()
        try:
            from symstat.cli.main import main as command

            # On Windows, click would otherwise expand a formula such as a*b as a glob pattern.
            command(prog_name="symstat", obj=worker, windows_expand_args=False)
        except KeyboardInterrupt:
            sys.exit("\nAborted!")
        finally:
            # The process is about to exit, so skip the final garbage collection.
            gc.freeze()
