"""Finding a complex point at which a formula fails to be analytic."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.deadline import check_deadline
from symstat.algebra.functions import Phi
from symstat.numeric.evaluation.evaluate import create_mpmath_evaluator
from symstat.numeric.evaluation.special_functions import MPMATH_ERRORS, get_mp_context
from symstat.numeric.values import Point

_STARTS = np.array([
    0.3 + 0.9j, -0.8 + 0.3j, 1.1 + 2.9j, -2.2 + 2.1j, 0.2 + 7j, 3 + 0.1j, 0.05 + 0.1j,
    0.1 + 4.5j, 0.1 + 12j, 0.1 + 20j, 0.1 + 35j, -2 + 4j, 4 + 4j,
])  # fmt: skip
_MAX_STEPS = 30
_MAX_ROOT = 1e3
_CIRCLE_NODE_COUNT = 8


def is_singular_where_zero(
    expr: sp.Expr, zero: sp.Expr, symbol: sp.Symbol, probes: Sequence[Point]
) -> bool:
    """Return whether `expr` is singular at a complex root of `zero` that depends on the probe.

    On a small circle, an analytic function of `symbol` has no term in 1/z.
    """
    mp = get_mp_context()
    if zero.has(sp.besselk):
        # It is slow at complex arguments, and a search seldom ends at a zero.
        return False

    def build_complex_function(formula: sp.Expr, probe: Point) -> Callable[[Any], Any]:
        # mpmath's own Φ takes only real arguments.
        complex_form = formula.replace(Phi, lambda z: sp.erfc(-z / sp.sqrt(2)) / 2)
        return lambda z: create_mpmath_evaluator({**probe, symbol: z})(complex_form)

    with mp.workdps(30):
        for start in _STARTS + float(probes[-1][symbol]) / 3:
            root = _find_complex_root(build_complex_function(zero, probes[-1]), complex(start))
            if root is None or abs(build_complex_function(zero, probes[0])(root)) < 1e-12:
                continue
            unit_roots = [
                mp.expjpi(mp.mpf(2 * k + 0.5) / _CIRCLE_NODE_COUNT)
                for k in range(_CIRCLE_NODE_COUNT)
            ]
            circle_values = [
                build_complex_function(expr, probes[-1])(root + abs(root) * unit_root / 1e4)
                for unit_root in unit_roots
            ]
            residue = mp.fsum(
                value * unit_root
                for value, unit_root in zip(circle_values, unit_roots, strict=True)
            )
            if abs(residue) > 1e-22 * max(map(abs, circle_values)):
                return True
    return False


def _find_complex_root(function: Callable[[Any], Any], start: complex) -> Any:
    """Return a nonzero root of moderate size that the secant method reaches, or None."""
    mp = get_mp_context()

    def evaluate_bounded(z: Any) -> Any:
        check_deadline()
        if not (abs(z) < _MAX_ROOT and mp.isfinite(value := function(z))):
            raise OverflowError
        return value

    try:
        root = mp.findroot(
            evaluate_bounded, (start, start * 1.01), maxsteps=_MAX_STEPS, tol=1e-14, verify=False
        )
        # A function that only decays is as small at a neighboring point as at the last iterate.
        is_root = abs(function(root)) < 1e-9 * abs(function(root * 1.001))
    except MPMATH_ERRORS:
        return None
    return root if is_root and abs(root) > 1e-9 else None
