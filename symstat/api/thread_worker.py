"""Running requests in a thread, for the Python API."""

from __future__ import annotations

import threading
from collections.abc import Generator, Mapping
from typing import Any

from symstat.api.class_grading import grade_class, is_class_request
from symstat.api.execution import execute_request
from symstat.api.requests import Request
from symstat.engine.solver import Solver
from symstat.numeric.evaluation.special_functions import borrow_context
from symstat.runtime.worker_client import Report
from symstat.runtime.worker_thread import run_in_thread

# A solver memoizes every goal, with its data, so it is replaced after this number of calls.
_MAX_SOLVER_CALLS = 20


class ThreadWorker:
    """Runs one request at a time. Consecutive requests share a solver, and so their steps."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._solver, self._call_count = Solver(), 0

    def collect_reports(self, request: Request, page_options: Mapping[str, Any]) -> list[Report]:
        """Return the reports that were made within the request's timeout."""
        with self._lock:
            if self._call_count >= _MAX_SOLVER_CALLS:
                self._solver, self._call_count = Solver(), 0
            self._call_count += 1
            if is_class_request(request):
                return list(grade_class(request, lambda r: self._run_request(r, page_options)))
            return self._run_request(request, page_options)

    def _run_request(self, request: Request, page_options: Mapping[str, Any]) -> list[Report]:
        solver = self._solver

        def generate_reports() -> Generator[Report, None, None]:
            with borrow_context():
                yield from execute_request(request, solver, True, page_options)

        def discard_solver() -> None:
            self._solver = Solver()

        return run_in_thread(generate_reports(), request.timeout, on_abandon=discard_solver)
