"""Vectorized derivatives without a closed form, such as a Bessel function's in its order."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import sympy as sp

from symstat.algebra.functions import Cdf, Quantile
from symstat.algebra.sample import Summary
from symstat.numeric.values import Array

_OFFSETS = (-3, -2, -1, 1, 2, 3)
# Central differences of the sixth order, and what they add to those of the fourth.
_WEIGHTS = np.array([-1, 9, -45, 45, -9, 1]) / 60
_CORRECTION = _WEIGHTS - np.array([0, 1, -8, 8, -1, 0]) / 12
_STEP = 2e-3


def is_simple_derivative(expr: sp.Basic) -> bool:
    """Return whether `expr` is a first derivative of a function with full float precision."""
    inexact_nodes = (sp.Derivative, sp.Integral, sp.Sum, sp.Product, Summary, Cdf, Quantile)
    return bool(
        isinstance(expr, sp.Derivative)
        and expr.derivative_count == 1
        and not expr.expr.has(*inexact_nodes)
    )


def differentiate_log(
    signed_log: Callable[[Array], tuple[Array, Array, Array]], point: Array
) -> tuple[Array, Array]:
    """Return the derivative of log |F| and its error bound, from F's sign, log and rounding error.

    The logarithm of a special function varies slowly even where the function is steep.
    """
    step = _STEP * np.clip(np.abs(point), 0.25, 4)
    nearby = (part for k in _OFFSETS for part in signed_log(point + k * step))
    parts = np.stack(np.broadcast_arrays(*nearby), axis=-1)
    signs, logs, errors = (parts[..., k::3] for k in range(3))
    logs = logs - logs[..., :1]
    # Each further order of differences gains about the square of the step.
    error = np.abs(logs @ _CORRECTION) / 50 + errors @ np.abs(_WEIGHTS) / 10
    has_constant_sign = (signs == signs[..., :1]).all(axis=-1)
    return logs @ _WEIGHTS / step, np.where(has_constant_sign, error / step, np.inf)
