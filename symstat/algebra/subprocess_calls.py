"""Open-ended SymPy calls, run in a child process because only a process can be killed."""

from __future__ import annotations

import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any

from symstat.algebra.deadline import ComputationAbortedError, check_deadline, get_remaining_seconds

_STARTUP_SECONDS = 1.0


def call_in_subprocess(function: Callable[..., Any], *args: Any, seconds: float = 3) -> Any:
    """Call a picklable `function` in a child process, with a time limit of `seconds`.

    Raises `ComputationAbortedError` if it fails or times out.
    """
    check_deadline()
    timeout = min(seconds + _STARTUP_SECONDS, get_remaining_seconds())
    command = [sys.executable, "-P", "-m", __name__, str(timeout)]
    # SymPy's searches follow the order of sets, so a fixed seed keeps their answers the same.
    environment = os.environ | {"PYTHONHASHSEED": "0", "PYTHONPATH": os.pathsep.join(sys.path)}
    call = pickle.dumps((function, args))
    # OSError: the process could not be started, as at a limit on processes or memory.
    with contextlib.suppress(subprocess.SubprocessError, OSError):
        process = subprocess.run(
            command, input=call, capture_output=True, timeout=timeout, check=True, env=environment
        )
        return pickle.loads(process.stdout)
    check_deadline()
    raise ComputationAbortedError


def _run_pickled_call(timeout: float) -> None:
    # The child also enforces the timeout itself, in case its parent was killed.
    timer = threading.Timer(timeout + 1, os._exit, [1])
    timer.daemon = True
    timer.start()
    function, args = pickle.load(sys.stdin.buffer)
    with contextlib.redirect_stdout(sys.stderr):
        value = function(*args)
    pickle.dump(value, sys.stdout.buffer)


if __name__ == "__main__":
    _run_pickled_call(float(sys.argv[1]))
