"""Comparing the values of matrix formulas on instances."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import sympy as sp

from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, Verification, make_sentence
from symstat.models.model import StatisticalModel
from symstat.numeric.matrix.instances import MatrixInstance, draw_instances
from symstat.numeric.values import Array


def require_close(
    actual: Array, expected: Array, reference: str, error: Array = 0.0, tolerance: float = 1e-6
) -> None:
    """Raise unless `actual` has the shape and value of `expected`. A scalar 0 fits any shape."""
    if not (np.isfinite(expected).all() and np.isfinite(error).all()):
        raise DeclinedError(f"{reference} could not be evaluated")
    is_zero = np.ndim(actual) == 0 and actual == 0
    if not is_zero and np.shape(actual) != np.shape(expected):
        raise RefutedError(f"the formula and {reference} have different shapes")
    bound = error + tolerance * np.max(np.abs(expected)) + 1e-9
    if not (np.abs(actual - expected) <= bound).all():
        raise RefutedError(f"the formula differs from {reference}")


def evaluate_formula(instance: MatrixInstance, formula: sp.Basic) -> Array:
    """Return `formula` on `instance`. One whose factors do not conform is refuted."""
    try:
        return instance.evaluate(formula)
    except ValueError:
        raise RefutedError("the shapes in the formula do not conform") from None


def make_instance_check(description: str, kind: Verification = "numeric") -> Check:
    return Check(kind, make_sentence(f"{description}, in two sets of unequal dimensions"))


def check_matrices_equal(
    first: sp.Basic, second: sp.Basic, model: StatisticalModel, conditions: Iterable[sp.Basic] = ()
) -> Check:
    """Check that two formulas of any shape, which may contain the data, have the same value."""
    for instance in draw_instances(model, conditions, [first, second]):
        expected = instance.evaluate(second) * 1.0
        actual = evaluate_formula(instance, first) * 1.0
        require_close(actual, expected + 0 * actual if second == 0 else expected, "its definition")
    return make_instance_check("agrees with its definition on random samples")


def are_equal_on_instances(
    first: sp.Basic, second: sp.Basic, model: StatisticalModel, conditions: Iterable[sp.Basic] = ()
) -> bool:
    try:
        check_matrices_equal(first, second, model, conditions)
    except RefutedError:
        return False
    return True
