"""The number, vector or matrix that a result takes on the data of a matrix model."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np
import sympy as sp

from symstat.algebra.matrix.nodes import get_shape, is_matrix
from symstat.engine.result import Implicit, Plan, Result
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import make_sentence
from symstat.fitting.matrix.newton import solve_score_equations
from symstat.io.load import DataSet
from symstat.io.matrix_data import find_dimensions
from symstat.models.model import StatisticalModel, Target
from symstat.numeric.matrix.evaluation import evaluate_matrix
from symstat.numeric.values import Array, Point, UnevaluableError
from symstat.theory.mle.estimate import MleSolution
from symstat.verification.matrix.estimation import require_local_maximum

# A value must keep six digits when the data change in their last few bits.
_RELATIVE_NOISE, _MAX_RELATIVE_CHANGE = 1e-15, 1e-6


def collect_data_values(model: StatisticalModel, data: DataSet) -> Point:
    return {**data, **find_dimensions(model, data)}


def evaluate_stably(formula: sp.Basic, values: Point) -> Array:
    """Return `formula` at `values`, or decline if rounding error determines it."""
    generator = np.random.default_rng(0)
    value = evaluate_matrix(formula, values)
    perturbed = {
        symbol: v * (1 + _RELATIVE_NOISE * generator.standard_normal(v.shape))
        if np.ndim(v) and (np.ndim(v) > 1 or (v % 1).any())
        else v
        for symbol, v in values.items()
    }
    if not np.isfinite(value).all():
        raise DeclinedError("the formula has no finite value")
    change = np.abs(evaluate_matrix(formula, perturbed) * 1.0 - value).max()
    if not change <= _MAX_RELATIVE_CHANGE * np.abs(value).max() + 1e-13:
        raise DeclinedError(
            "the formula is too sensitive to rounding error: center or rescale the columns"
        )
    return value


def require_conditions(conditions: tuple[sp.Basic, ...], values: Point) -> None:
    for condition in conditions:
        if condition.free_symbols <= set(values) and not evaluate_matrix(condition, values).all():
            raise DeclinedError("they do not satisfy {}", condition)


def find_maximum(model: StatisticalModel, data: DataSet, solution: MleSolution) -> Point:
    """Return the data with the MLE, which the density confirms as a maximum, or decline."""
    values = collect_data_values(model, data)
    if solution.is_closed_form:
        values |= {
            theta: evaluate_stably(value, values) for theta, value in solution.values.items()
        }
    else:
        values = solve_score_equations(model, data, solution.equations)
    try:
        require_local_maximum(model, values)
    except RefutedError as refuted:
        raise DeclinedError("no maximum was found: {}", refuted.reason) from None
    return values


def attach_array(result: Result, value: Array, formula: sp.Basic) -> Result:
    """Return `result` with `value`, which has the shape of `formula`. A vector is a flat list."""
    if np.ndim(value) == 0:
        return replace(result, number=float(value))
    is_vector = is_matrix(formula) and get_shape(formula)[1] == 1
    return replace(result, numbers=(value[:, 0] if is_vector else value).tolist())


def add_matrix_number(result: Result, plan: Plan) -> Result:
    """Return `result` with its value on the data, if they determine one."""
    assert isinstance(plan.data, DataSet)
    model, formula = plan.model, result.answer
    if result.status not in ("closed", "implicit"):
        return result
    values = collect_data_values(model, plan.data)
    targets = [a.value for a in result.question.arguments if isinstance(a, Target)]
    try:
        with suppress(UnevaluableError), np.errstate(all="ignore"):
            if isinstance(formula, sp.ImmutableMatrix):
                return attach_array(result, np.array(formula, dtype=float), targets[0])
            require_conditions(result.conditions, values)
            if isinstance(formula, Implicit):
                solution = MleSolution({}, model.parameters, formula.equations)
                values = find_maximum(model, plan.data, solution)
                formula = targets[0] if formula.value is None else formula.value
            elif result.step and isinstance(result.step.value, MleSolution):
                find_maximum(model, plan.data, result.step.value)
            if isinstance(formula, sp.Expr) and formula.free_symbols <= set(values):
                return attach_array(result, evaluate_stably(formula, values), formula)
    except DeclinedError as declined:
        return replace(
            result, reason=make_sentence("no number for these data: {}", declined.reason)
        )
    return result


def evaluate_scalar(model: StatisticalModel, data: DataSet, formula: sp.Expr) -> float | None:
    """Return the scalar `formula` on `data`, or None if they do not determine it."""
    with suppress(DeclinedError, UnevaluableError):
        return (
            None
            if is_matrix(formula)
            else float(evaluate_stably(formula, collect_data_values(model, data)))
        )
    return None
