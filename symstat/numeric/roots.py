"""Roots of a scalar function, by mpmath's solvers in floating point.

A default derivation needs a few roots, and importing `scipy.optimize` would add a quarter to it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache

import mpmath
import numpy as np

from symstat.numeric.values import EPSILON, Array

_MAX_INTERPOLATIONS = 30
_MAX_BISECTIONS = 120


def find_root(function: Callable[[float], Array], low: float, high: float) -> float:
    """Return a point between `low` and `high` at which `function` changes sign, or nan."""
    evaluate = cache(lambda x: float(function(x)))
    bracket = float(low), float(high)
    with np.errstate(all="ignore"):
        first, last = map(evaluate, bracket)
        if first == 0 or last == 0:
            return bracket[first != 0]
        if not np.sign(first) * np.sign(last) < 0:
            return np.nan
        # The solvers apply one absolute tolerance to the bracket and to the function's value.
        tolerance = 4 * EPSILON * min(1.0, max(map(abs, bracket)))
        scale = min(abs(first), abs(last)) / min(1.0, abs(bracket[1] - bracket[0]))
        with suppress(ArithmeticError):
            root = _run_solver(
                "anderson", lambda x: evaluate(x) / scale, bracket, tolerance, _MAX_INTERPOLATIONS
            )
            if min(bracket) <= root <= max(bracket) and _is_sign_change(evaluate, root):
                return root
        # Interpolation stalls at a jump or a pole, and on a function that is nearly flat.
        root = _run_solver(
            "bisect", lambda x: np.sign(evaluate(x)), bracket, 1e-15 * tolerance, _MAX_BISECTIONS
        )
        return np.nan if np.isnan(evaluate(root)) else root


def find_root_near_zero(function: Callable[[float], Array], radii: Iterable[float]) -> float:
    """Return a root between −r and r, for the first of `radii` that brackets one, or nan."""
    roots = (find_root(function, -radius, radius) for radius in radii)
    return next((root for root in roots if not np.isnan(root)), np.nan)


def _run_solver(
    solver: str,
    function: Callable[[float], float],
    bracket: tuple[float, float],
    tolerance: float,
    max_steps: int,
) -> float:
    return float(
        mpmath.fp.findroot(function, bracket, solver, tolerance, verify=False, maxsteps=max_steps)
    )


def _is_sign_change(function: Callable[[float], float], x: float) -> bool:
    if function(x) == 0:
        return True
    below, above = (np.sign(function(x * (1 + side * 64 * EPSILON))) for side in (-1, 1))
    return bool(below * above <= 0)
