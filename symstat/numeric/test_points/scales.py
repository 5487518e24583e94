"""The scales that the constants in a request define, at which test points are placed."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

import sympy as sp

# The default test points already cover scales up to this, and down to its reciprocal.
_MAX_MODERATE_SCALE = 10
# The square of a larger scale may overflow a float.
_MAX_SCALE = 1e100


def list_scales(formulas: Iterable[sp.Basic], max_scale: float = _MAX_SCALE) -> list[float]:
    """Return the distinct magnitudes of the constants in `formulas`, in order of appearance.

    Those above `max_scale` or below its reciprocal are omitted.
    """
    magnitudes = dict.fromkeys(m for formula in formulas for m in _collect_magnitudes(formula))
    return [m for m in magnitudes if 1 / max_scale <= m <= max_scale]


def list_extreme_scales(formulas: Iterable[sp.Basic], max_scale: float = _MAX_SCALE) -> list[float]:
    """Return the scales from `list_scales` that the default test points do not reach."""
    return [s for s in list_scales(formulas, max_scale) if max(s, 1 / s) > _MAX_MODERATE_SCALE]


@lru_cache(maxsize=8192)
def _collect_magnitudes(expr: sp.Basic) -> tuple[float, ...]:
    """Unlike `atoms`, this visits a subexpression once however often `expr` repeats it."""
    magnitudes = [m for argument in expr.args for m in _collect_magnitudes(argument)]
    if expr.is_number and not expr.has(sp.Integral, sp.Sum, sp.Product) and expr.is_real:
        # `float` raises for a function that SymPy cannot evaluate.
        with suppress(TypeError):
            magnitudes.append(abs(float(expr)))
    return tuple(dict.fromkeys(magnitudes))
