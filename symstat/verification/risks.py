"""Check inequalities between risks on a grid of feasible points."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import sympy as sp

from symstat.algebra.assumptions import Assumptions, Bounds
from symstat.algebra.intervals import split_into_intervals
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.numeric.evaluation.evaluate import evaluate, evaluate_precisely, satisfies_conditions
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.values import Array, Point
from symstat.verification.trial_evaluation import describe_point

_GRID_FRACTIONS = np.array([1e-6, 1e-4, *np.arange(1, 100) / 100, 1 - 1e-4, 1 - 1e-6])
_CROSSING_SIZES = (1, 2, 5, 41)
_DISTANCES = np.array([1e-6, 1e-9, 1e-12])


def _vary_symbol(symbol: sp.Symbol, values: Point, assumptions: Assumptions) -> Point:
    """Return `values` with `symbol` set to a grid over its entire range."""
    components = split_into_intervals(symbol, assumptions) or (assumptions.compute_bounds(symbol),)
    grids = (_create_grid(bounds, values) for bounds in components)
    line = np.concatenate([np.round(grid) if symbol.is_integer else grid for grid in grids])
    applicable_conditions = (
        condition for condition in assumptions.conditions if condition.has(symbol)
    )
    allowed = np.isfinite(line) & satisfies_conditions(
        applicable_conditions, values | {symbol: line}
    )
    return values | {symbol: line[allowed]}


def _create_grid(bounds: Bounds, values: Point) -> Array:
    low, high = (float(evaluate(endpoint, values)) for endpoint in (bounds.low, bounds.high))
    if low == high:
        return np.array([low])
    odds = _GRID_FRACTIONS / (1 - _GRID_FRACTIONS)
    if np.isfinite(low):
        line = low + ((high - low) * _GRID_FRACTIONS if np.isfinite(high) else odds)
    else:
        line = high - odds if np.isfinite(high) else odds - 1 / odds
    # The midpoint comes first, because it gives the simplest example.
    return np.round(line[np.argsort(np.abs(_GRID_FRACTIONS - 0.5), kind="stable")], 6)


def _choose_points(assumptions: Assumptions, *formulas: sp.Expr) -> list[Point]:
    test_points = choose_test_points(assumptions, count=4, n=4, relevant_formulas=formulas)
    if not test_points:
        raise DeclinedError("no values were found at which to compare the risks")
    return test_points


def find_point_where_larger(
    left: sp.Expr,
    right: sp.Expr,
    assumptions: Assumptions,
    fixed_values: Mapping[sp.Symbol, int] | None = None,
) -> Point | None:
    """Return values at which `left` exceeds `right`, confirmed to thirty digits, or None."""
    symbols = sorted((left - right).free_symbols, key=lambda s: (bool(s.is_integer), s.name))
    fixed_values = fixed_values or {}
    for test_point in _choose_points(assumptions, left, right):
        values = {**test_point, **fixed_values}
        for symbol in [s for s in symbols if s not in fixed_values] or [sp.Dummy(real=True)]:
            grid_values = _vary_symbol(symbol, values, assumptions)
            differences = evaluate(left - right, grid_values) * np.ones_like(grid_values[symbol])
            for k in np.flatnonzero(differences > 0)[:3]:
                point = values | {
                    symbol: int(grid_values[symbol][k])
                    if symbol.is_integer
                    else float(grid_values[symbol][k])
                }
                if evaluate_precisely(left - right, point) > 1e-20 * abs(
                    evaluate_precisely(left, point)
                ):
                    return {s: point[s] for s in symbols} or point
    return None


def is_positive_exactly_between(
    difference: sp.Expr, parameter: sp.Symbol, low: sp.Expr, high: sp.Expr, assumptions: Assumptions
) -> bool:
    """Return whether, on a grid of `parameter` at small and large sizes, `difference` is positive
    between `low` and `high` and nowhere else.
    """
    for size in _CROSSING_SIZES:
        points = choose_test_points(assumptions, count=4, n=size, relevant_formulas=[difference])
        for values in points:
            grid = _vary_symbol(parameter, values, assumptions)
            line, differences = grid[parameter], evaluate(difference, grid)
            lower, upper = (float(evaluate(bound, values)) for bound in (low, high))
            is_decided = ~(np.isclose(line, lower) | np.isclose(line, upper))
            is_inside = (lower < line) & (line < upper)
            if np.isnan([lower, upper]).any() or ((differences > 0) != is_inside)[is_decided].any():
                return False
        if not points:
            return False
    return True


def check_least_risk(
    others: Sequence[sp.Expr], least_risk: sp.Expr, assumptions: Assumptions
) -> Check:
    for other in others:
        if point := find_point_where_larger(least_risk, other, assumptions):
            raise RefutedError("its risk is the larger {}", describe_point(point))
    return Check("numeric", make_sentence("its risk is nowhere the larger, on a grid of values"))


def check_optimal_constant(
    risk: sp.Expr, constant: sp.Symbol, best: sp.Expr, assumptions: Assumptions
) -> Check:
    for alternative in (constant, best * sp.Rational(1001, 1000), best * sp.Rational(999, 1000)):
        if point := find_point_where_larger(
            risk.subs(constant, best), risk.subs(constant, alternative), assumptions
        ):
            raise RefutedError("another constant does better {}", describe_point(point))
    return Check("numeric", make_sentence("no other constant does better, on a grid of values"))


def check_supremum(
    risk: sp.Expr, parameter: sp.Symbol, supremum: sp.Expr, assumptions: Assumptions
) -> Check:
    for values in _choose_points(assumptions, risk, supremum):
        risks: Array = evaluate(risk, _vary_symbol(parameter, values, assumptions))
        claimed = float(evaluate(supremum, values))
        if not claimed * 0.99 <= np.nanmax(risks) <= claimed * (1 + 1e-6):
            raise RefutedError("the largest risk on a grid is not that {}", describe_point(values))
    return Check("numeric", make_sentence("it is the largest risk on a fine grid of values"))


def check_unbounded(
    risk: sp.Expr, parameter: sp.Symbol, endpoint: sp.Expr, side: int, assumptions: Assumptions
) -> Check:
    """Check that `risk` increases along allowed values that approach `endpoint` from `side`."""
    for values in _choose_points(assumptions, risk):
        limit = float(evaluate(endpoint, values))
        path = (
            -side / _DISTANCES if np.isinf(limit) else limit + side * _DISTANCES * (abs(limit) or 1)
        )
        path_values = values | {parameter: np.round(path) if parameter.is_integer else path}
        is_allowed = np.all(
            satisfies_conditions(
                (c for c in assumptions.conditions if c.has(parameter)), path_values
            )
        )
        first, *_, last = risks = evaluate(risk, path_values)
        if not is_allowed or (np.diff(risks) < 0).any() or last < 1.1 * first:
            raise RefutedError(
                "the risk does not grow toward that endpoint {}", describe_point(values)
            )
    return Check(
        "numeric", make_sentence("the risk grows along allowed values that approach that limit")
    )
