"""Fitting by the derived EM updates."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import sympy as sp

from symstat.algebra.deadline import check_deadline
from symstat.engine.solver import DeclinedError
from symstat.fitting.initial_values import (
    UnconstrainedTransform,
    choose_starting_points,
    list_variable_columns,
)
from symstat.fitting.likelihood import DataLikelihood, list_endpoints
from symstat.fitting.statistics import DataFormulaEvaluator
from symstat.numeric.values import Array
from symstat.records import record

_START_COUNT = 6
_MAX_ITERATIONS = 5000
_TOLERANCE = 1e-10


@record
class EmRun:
    """The limit `point` of the iteration from `start`, and its log-likelihood."""

    start: tuple[float, ...]
    point: tuple[float, ...]
    loglikelihood: float
    iteration_count: int


def run_em(likelihood: DataLikelihood, updates: Mapping[sp.Symbol, sp.Expr]) -> EmRun:
    """Return the converged run with the highest finite likelihood, among several starts."""
    model = likelihood.model
    endpoints = [list_endpoints(model, theta) for theta in model.parameters]
    bounds = [model.assumptions.compute_bounds(theta) for theta in model.parameters]
    transform = UnconstrainedTransform(
        np.array([float(b.low) if b.low.is_number else -np.inf for b in bounds]),
        np.array([float(b.high) if b.high.is_number else np.inf for b in bounds]),
    )
    columns = list_variable_columns(likelihood.subsample)
    evaluator = DataFormulaEvaluator([updates[t] for t in model.parameters], likelihood.data)
    with np.errstate(all="ignore"):
        starts = choose_starting_points(
            likelihood.evaluate, transform, columns, _START_COUNT, endpoints
        )
        runs = [run for start in starts if (run := _iterate_updates(likelihood, evaluator, start))]
    if not runs:
        raise DeclinedError("EM did not converge within {} iterations", _MAX_ITERATIONS)
    return max(runs, key=lambda run: round(run.loglikelihood, 8))


def _iterate_updates(
    likelihood: DataLikelihood, evaluator: DataFormulaEvaluator, start: Array
) -> EmRun | None:
    point = start
    for count in range(1, _MAX_ITERATIONS + 1):
        check_deadline()
        previous, point = point, evaluator(likelihood.to_values(point)).ravel()
        if not np.isfinite(point).all():
            return None
        if np.allclose(point, previous, _TOLERANCE, _TOLERANCE * 1e-3 * np.abs(start)):
            loglikelihood = likelihood.evaluate_at(point)
            run = EmRun(tuple(start), tuple(point), loglikelihood, count)
            return run if np.isfinite(loglikelihood) else None
    return None
