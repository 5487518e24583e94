"""Argument and result types of the numerical routines."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal, TypeAlias

import numpy as np
import sympy as sp

from symstat.algebra.deadline import ComputationAbortedError
from symstat.algebra.sample import Observations
from symstat.numeric.weights import count_observations
from symstat.records import record

Array: TypeAlias = Any
Values: TypeAlias = Mapping[sp.Symbol, Any]
Data: TypeAlias = Mapping[sp.Symbol, Any]
Point: TypeAlias = dict[sp.Symbol, Any]
NumericMethod: TypeAlias = Literal["quadrature", "summation", "enumeration", "simulation"]

EPSILON = float(np.finfo(float).eps)


class UnevaluableError(ComputationAbortedError):
    """A formula contains a node that has no numerical value, such as an unbound symbol."""


@record
class NumericEstimate:
    """An integral or mean, a conservative error bound, and the `scale` of the absolute value.

    `diverges` means that the integrand did not decay at an endpoint. `resolution` is the largest
    error, as a fraction of `scale`, at which agreement with this method still counts. A simulation
    that `is_heavy_tailed` has no finite variance, so it cannot refute a value.
    """

    value: float
    error: float
    scale: float
    method: NumericMethod
    diverges: bool = False
    resolution: float = 1e-5
    is_heavy_tailed: bool = False

    def is_consistent_with(self, number: float | None) -> bool | None:
        """Return whether `number` equals this value, or None if the estimate is too imprecise."""
        if self.diverges:
            return False
        if number is None or not np.isfinite([self.value, self.error, self.scale]).all():
            return None
        rounding = 1e-7 * self.scale + 1e-20
        if abs(number - self.value) > self.error + rounding:
            return None if self.is_heavy_tailed else False
        if not self.error <= self.resolution * self.scale + rounding:
            return None
        return bool(np.isfinite(number))


@lru_cache(maxsize=8192)
def _collect_observations(expr: sp.Basic) -> frozenset[Observations]:
    """Unlike `atoms`, this visits a subexpression once however often `expr` repeats it."""
    matches = [expr] if isinstance(expr, Observations) else []
    return frozenset(matches).union(*map(_collect_observations, expr.args))


def add_sample_sizes(expr: sp.Basic, values: Values, data: Data | None) -> Values:
    """Return `values` with the size of each sample of `expr` that `data` contains."""
    if not data:
        return values
    samples = [
        o for o in _collect_observations(expr) if o.size.is_Symbol and o.variables[0] in data
    ]
    return {**{o.size: count_observations(data, o.variables[0]) for o in samples}, **values}
