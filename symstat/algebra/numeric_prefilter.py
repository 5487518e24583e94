"""Numeric evaluation at a fixed set of points, to skip the search for a proof that cannot exist.

Results are used only to skip proof attempts. At each point a sample is a first observation and
n − 1 copies of a second, so that a summary needs no data. Unsupported expressions evaluate to NaN.
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from functools import lru_cache, reduce
from typing import Any, TypeAlias

import mpmath
import numpy as np
import sympy as sp

from symstat.algebra.functions import Phi
from symstat.algebra.sample import (
    SampleMax,
    SampleMean,
    SampleMedian,
    SampleMin,
    SampleSum,
    Summary,
)

PointValues: TypeAlias = Any  # a float at each point
Variables: TypeAlias = frozenset[sp.Symbol]

_POINT_COUNT = 256
_NO_VARIABLES: Variables = frozenset()
_CANCELLATION_TOLERANCE = 1e-7
_ALL_NAN = np.full(_POINT_COUNT, np.nan)

_erfc = np.vectorize(math.erfc, otypes=[float])
_gamma = np.vectorize(lambda z: math.gamma(z) if 1e-9 < z < 99 else math.nan, otypes=[float])
_digamma = np.vectorize(lambda z: mpmath.fp.digamma(z) if z > 1e-9 else math.nan, otypes=[float])
# All are continuous, so an expression that takes both signs also has a zero.
_FUNCTIONS: dict[type, Callable[..., PointValues]] = {
    sp.exp: np.exp, sp.log: np.log, sp.Abs: np.abs, sp.sin: np.sin, sp.cos: np.cos,
    sp.atan: np.arctan, sp.sinh: np.sinh, sp.cosh: np.cosh, sp.tanh: np.tanh,
    sp.gamma: _gamma, sp.erfc: _erfc, Phi: lambda z: _erfc(-z / math.sqrt(2)) / 2,
    sp.Max: lambda *args: reduce(np.maximum, args), sp.Min: lambda *args: reduce(np.minimum, args),
    sp.polygamma: lambda order, z: _ALL_NAN if order.any() else _digamma(z),
    sp.Mul: lambda *args: math.prod(args),
    sp.Pow: lambda base, k: np.where((base > 0) | (k > 0), base**k, np.nan),
}  # fmt: skip
# Each summary, from its term at the first and at the second observation, and the sample size.
_SUMMARIES: dict[type, Callable[..., PointValues]] = {
    SampleSum: lambda first, second, n: _add_terms([first, (n - 1) * second]),
    SampleMean: lambda first, second, n: _add_terms([first, (n - 1) * second]) / n,
    SampleMin: lambda first, second, n: np.where(n > 1, np.minimum(first, second), first),
    SampleMax: lambda first, second, n: np.where(n > 1, np.maximum(first, second), first),
    SampleMedian: lambda first, second, n: np.where(n > 2, second, np.nan),
}


def has_sign_change(expr: sp.Expr, conditions: tuple[sp.Basic, ...]) -> bool:
    """Return whether `expr` takes both signs at test points that satisfy `conditions`."""
    if any(isinstance(c, sp.Ne) and c.free_symbols & expr.free_symbols for c in conditions):
        return False
    with np.errstate(all="ignore"):
        variables = frozenset().union(*map(_list_sample_variables, (expr, *conditions)))
        mask = _compute_feasible_mask(conditions, _NO_VARIABLES) & _compute_feasible_mask(
            conditions, variables
        )
        values = _evaluate_at_points(expr, _NO_VARIABLES)[mask]
    return bool((values > 0).any() and (values < 0).any())


def is_possibly_zero(total: sp.Add) -> bool:
    """Return False only if the terms of `total` fail to cancel at some test point."""
    with np.errstate(all="ignore"):
        return bool(np.isnan(_evaluate_at_points(total, _NO_VARIABLES)).all())


@lru_cache(maxsize=4096)
def _list_sample_variables(expr: sp.Basic) -> Variables:
    own = expr.observations.variables if isinstance(expr, Summary) else ()
    return frozenset(own).union(*map(_list_sample_variables, expr.args))


@lru_cache(maxsize=1024)
def _compute_feasible_mask(conditions: tuple[sp.Basic, ...], second: Variables) -> PointValues:
    mask = np.ones(_POINT_COUNT, dtype=bool)
    for condition in conditions:
        if isinstance(condition, sp.Gt | sp.Ge | sp.Lt | sp.Le):
            greater, lesser = (
                _evaluate_at_points(e, second) for e in (condition.gts, condition.lts)
            )
            mask &= greater > lesser
        elif isinstance(condition, sp.Ne):
            left, right = (_evaluate_at_points(side, second) for side in condition.args)
            mask &= abs(left - right) > 0
        else:
            mask[:] = False
    return mask


@lru_cache(maxsize=4096)
def _evaluate_at_points(expr: sp.Basic, second: Variables) -> PointValues:
    """Return `expr` at each point, with the variables in `second` at their second observation."""
    if expr.is_Symbol:
        first = _draw_symbol_values(expr, expr.name)
        if expr not in second:
            return first
        # Equal observations meet the conditions more often, so half of the points keep them.
        return np.where(np.arange(_POINT_COUNT) % 2, first, _draw_symbol_values(expr, f"{expr}'"))
    if expr.is_Number or expr.is_NumberSymbol:
        return np.full(_POINT_COUNT, float(expr))
    if expr.func in _SUMMARIES:
        choices = (_NO_VARIABLES, frozenset(expr.observations.variables))
        terms = (_evaluate_at_points(expr.term, variables) for variables in choices)
        return _SUMMARIES[expr.func](*terms, _evaluate_at_points(expr.observations.size, second))
    if not (expr.is_Add or expr.func in _FUNCTIONS):
        return _ALL_NAN
    arguments = [_evaluate_at_points(argument, second) for argument in expr.args]
    if expr.is_Add:
        return _add_terms(arguments)
    values = _FUNCTIONS[expr.func](*arguments)
    return np.where((abs(values) > 1e-100) & (abs(values) < 1e100), values, np.nan)


def _add_terms(terms: list[PointValues]) -> PointValues:
    """Return the sum of `terms`, or NaN where they cancel."""
    total = sum(terms)
    return np.where(abs(total) > _CANCELLATION_TOLERANCE * sum(map(abs, terms)), total, np.nan)


def _draw_symbol_values(symbol: sp.Symbol, seed: str) -> PointValues:
    """Return values of varied magnitude that satisfy the assumptions of `symbol`."""
    noise = np.frombuffer(random.Random(seed).randbytes(2 * _POINT_COUNT), dtype="<u2")
    magnitude = np.exp(noise / 2**16 * 6 - 3)
    magnitude = np.ceil(magnitude) if symbol.is_integer else magnitude
    if symbol.is_nonnegative or symbol.is_nonpositive:
        return magnitude if symbol.is_nonnegative else -magnitude
    return np.where(noise % 3, magnitude, -magnitude)
