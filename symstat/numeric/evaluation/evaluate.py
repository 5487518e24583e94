"""Evaluation of an expression on numbers or arrays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from symstat.numeric.evaluation.float import FloatEvaluator
from symstat.numeric.evaluation.log import LogEvaluator
from symstat.numeric.evaluation.mpmath import MpmathEvaluator
from symstat.numeric.evaluation.operators import evaluate_operator
from symstat.numeric.evaluation.special_functions import get_mp_context
from symstat.numeric.values import Array, Data, UnevaluableError, Values, add_sample_sizes

__all__ = [
    "UnevaluableError",
    "create_float_evaluator",
    "create_mpmath_evaluator",
    "evaluate",
    "evaluate_log",
    "evaluate_precisely",
    "satisfies_conditions",
]


def create_float_evaluator(values: Values, data: Data | None = None) -> FloatEvaluator:
    """Return an evaluator that shares its cache between expressions at the same `values`."""
    return FloatEvaluator(evaluate_operator, values, data)


def create_mpmath_evaluator(
    values: Values, data: Data | None = None, known: Mapping[sp.Basic, Any] | None = None
) -> MpmathEvaluator:
    """Return an evaluator at the context's precision. `known` has values of subexpressions."""
    return MpmathEvaluator(evaluate_operator, values, data, known)


def evaluate(expr: sp.Basic, values: Values, data: Data | None = None) -> Array:
    """Return `expr` as an array, with nan where it is not real. A condition gives booleans.

    The last axis of `data` is the observation; its other axes broadcast with `values`. A matrix,
    tuple or list puts its own axes first.
    """
    if isinstance(expr, sp.MatrixBase):
        entries = evaluate(tuple(expr), values, data)
        return entries.reshape(*expr.shape, *entries.shape[1:])
    if isinstance(expr, sp.Tuple | tuple | list):
        return np.array(np.broadcast_arrays(*(evaluate(part, values, data) for part in expr)))
    if isinstance(expr, int | float):
        return np.asarray(expr)
    values = add_sample_sizes(expr, values, data)
    try:
        with np.errstate(all="ignore", over="raise", under="raise"):
            return np.asarray(create_float_evaluator(values, data)(expr))
    except FloatingPointError:
        with np.errstate(all="ignore"):
            return np.asarray(_evaluate_out_of_range(expr, create_float_evaluator(values, data)))


def evaluate_precisely(
    expr: sp.Basic, values: Values, data: Data | None = None, digits: int = 30
) -> Any:
    """Return `expr` at one point and one sample as an `mpmath.mpf`, or nan if it is not real.

    `digits` is the working precision. Integrals, infinite sums and distribution functions have
    float precision.
    """
    with get_mp_context().workdps(digits):
        value = create_mpmath_evaluator(add_sample_sizes(expr, values, data), data).evaluate_real(
            expr
        )
    return mpmath.mp.make_mpf(value._mpf_)


def satisfies_conditions(conditions: Iterable[sp.Basic], values: Values) -> Array:
    """Return where `values` have their symbols' signs and meet the `conditions` they determine."""
    satisfied = [evaluate(c, values) for c in conditions if c.free_symbols <= set(values)]
    satisfied += [v > 0 if s.is_positive else v >= 0 for s, v in values.items() if s.is_nonnegative]
    return reduce(np.logical_and, satisfied, np.True_)


def evaluate_log(expr: sp.Expr, values: Values, data: Data) -> Array:
    """Return the log of `expr`, which fits a float even for the likelihood of a large sample."""
    with np.errstate(all="ignore"):
        float_value = np.log(evaluate(expr, values, data))
        if np.all(moderate := np.abs(float_value) < 600):
            return float_value
        scaled = LogEvaluator(create_float_evaluator(add_sample_sizes(expr, values, data), data))(
            expr
        )
    log = np.where(scaled.sign < 0, np.nan, scaled.log)
    return np.where(moderate | ~(scaled.error < 1e-6), float_value, log)


def _evaluate_out_of_range(expr: sp.Basic, floats: FloatEvaluator) -> Array:
    """Evaluate `expr` when a subexpression, such as a factorial, overflows or underflows."""
    float_value = floats(expr)
    if not isinstance(expr, sp.Expr):
        return float_value
    scaled = LogEvaluator(floats)(expr)
    value = scaled.value
    close = np.abs(float_value - value) <= 4 * (scaled.error + 1e-15) * np.abs(value)
    return np.where(close | ~(scaled.error < 1e-3), float_value, value)
