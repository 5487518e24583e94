"""Deriving the sections of a course in parallel, with one worker process for each core."""

from __future__ import annotations

import os
import queue
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from symstat.api.process_worker import ProcessWorker
from symstat.documents.course import Course, CourseSection
from symstat.errors import prefix_errors
from symstat.render.page import Page

_MAX_WORKERS = 8


def derive_pages(
    course: Course, on_progress: Callable[[Sequence[str]], None] = lambda pending: None
) -> dict[int, Page]:
    """Return the page of each section that has a request. Raise the first error in section
    order.
    """
    sections = [section for section in course.sections if section.request]
    worker_count = max(1, min(_count_cores(), _MAX_WORKERS, len(sections)))
    idle_workers: queue.SimpleQueue[ProcessWorker] = queue.SimpleQueue()

    def derive_page(section: CourseSection) -> Page:
        assert section.request is not None
        worker = idle_workers.get()
        try:
            with prefix_errors(section.location or section.title):
                return worker.run(
                    section.request, figures=section.figures, theorems=section.theorems
                )
        finally:
            idle_workers.put(worker)

    pages = {}
    # On exit the workers are stopped first, so that no thread stays blocked on one.
    with ThreadPoolExecutor(worker_count) as threads, ExitStack() as stack:
        for _ in range(worker_count):
            idle_workers.put(stack.enter_context(ProcessWorker(course.directory)))
        stack.callback(threads.shutdown, wait=False, cancel_futures=True)
        futures = [threads.submit(derive_page, section) for section in sections]
        for index, (section, future) in enumerate(zip(sections, futures, strict=True)):
            on_progress([later.title or f"section {later.number}" for later in sections[index:]])
            pages[section.number] = future.result()
    return pages


def _count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
