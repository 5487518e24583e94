"""Running requests in a child process.

This module is imported before the child starts, so it imports little.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from symstat.runtime.worker_client import ProcessClient, Report

if TYPE_CHECKING:
    from pathlib import Path

    from symstat.api.requests import Request
    from symstat.render.page import Page


class ProcessWorker(ProcessClient):
    """Runs one request at a time. Files that it names are relative to `working_directory`."""

    def __init__(self, working_directory: Path | None = None) -> None:
        super().__init__("symstat.api.execution:RequestHandler", working_directory)

    def run(
        self,
        request: Request,
        on_report: Callable[[Report], None] = lambda report: None,
        *,
        with_values: bool = False,
        **page_options: Any,
    ) -> Page:
        """Return the page for `request`. A result that was not derived in time is unsolved."""
        from symstat.api.class_grading import grade_class, is_class_request

        def collect_reports(single_request: Request) -> list[Report]:
            reports: list[Report] = []
            self.run(single_request, reports.append, with_values=with_values, **page_options)
            return reports

        if not is_class_request(request):
            return self.run_job((request, with_values, page_options), request.timeout, on_report)
        for report in grade_class(request, collect_reports, self.working_directory):
            on_report(report)
        return report.page
