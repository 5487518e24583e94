"""Executing a request in this process, checking the deadline between steps."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from symstat.algebra.deadline import DeadlineExceededError, set_deadline
from symstat.api.planning import build_plan, iter_results
from symstat.api.requests import Request
from symstat.builder.declaration import Declaration
from symstat.engine.result import Plan, Result
from symstat.engine.solver import Solver
from symstat.errors import InputError
from symstat.render.page_builder import PageBuilder
from symstat.runtime.worker_client import READING_SECONDS, Report


def execute_request(
    request: Request,
    solver: Solver,
    with_values: bool,
    page_options: Mapping[str, Any],
) -> Iterator[Report]:
    """Yield a report once the model is read, one after each result, and one with any figures."""
    try:
        with set_deadline(max(request.timeout, READING_SECONDS)):
            plan = build_plan(request)
    except DeadlineExceededError:
        raise InputError("the model could not be read in the time allowed") from None
    except MemoryError:
        raise InputError("there is not enough memory to read the model and its data") from None
    page_builder = PageBuilder(plan, **page_options)
    pending = [question.name for topic in plan.topics for question in topic.questions]
    is_drawing = bool(page_builder.page.figures)
    yield Report(page_builder.page, tuple(pending), {}, is_drawing)
    with set_deadline(request.timeout):
        for result in iter_results(plan, solver):
            page_builder.add_result(result)
            pending.remove(result.question.name)
            values = _export_value(result, plan) if with_values else {}
            yield Report(page_builder.page, tuple(pending), values, is_drawing)
        if is_drawing:
            page_builder.compute_figures()
            yield Report(page_builder.page, tuple(pending), {}, is_drawing=False)


def _export_value(result: Result, plan: Plan) -> dict[str, Any]:
    """Return `result` by name, as Python callers get it. The command line never imports this."""
    from symstat.api.values import convert_to_value

    return {result.question.name: convert_to_value(result, plan.model)}


class RequestHandler:
    """Runs the requests of a worker process. Each has a new solver, except in a class."""

    def __init__(self) -> None:
        self._solver = Solver()
        self._declaration: Declaration | None = None

    def __call__(
        self, request: Request, with_values: bool, page_options: Mapping[str, Any]
    ) -> Iterator[Report]:
        # The answers of a class share the derivation that they are graded against.
        if request.command != "check" or request.declaration != self._declaration:
            self._solver, self._declaration = Solver(), request.declaration
        return execute_request(request, self._solver, with_values, page_options)
