"""Monotonicity of an expression in a symbol, and the extrema that follow from it."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symstat.algebra.assumptions import Assumptions, Bounds
from symstat.algebra.derivative import compute_derivative
from symstat.algebra.functions import Indicator
from symstat.algebra.intervals import split_into_intervals
from symstat.algebra.limits import compute_limit
from symstat.algebra.simplify import simplify

_INEQUALITIES = (sp.Lt, sp.Le, sp.Gt, sp.Ge)


def find_monotonic_direction(
    expr: sp.Expr, symbol: sp.Symbol, assumptions: Assumptions
) -> int | None:
    """Return 1 if `expr` is proved continuous and increasing in `symbol`, and −1 if decreasing.

    Return 0 if its derivative is 0, and None if undetermined.
    """
    if expr.has(sp.floor, sp.ceiling, sp.sign, sp.Piecewise, sp.Max, sp.Min):
        return None
    if any(symbol in jump.free_symbols for jump in expr.atoms(Indicator)):
        return None
    interior = _drop_disconnecting_conditions(symbol, assumptions).make_strict()
    denominators = [power.base for power in expr.atoms(sp.Pow) if power.exp.is_negative]
    denominators += [sp.cos(*tangent.args) for tangent in expr.atoms(sp.tan)]
    if not all(interior.find_sign(base) for base in denominators if symbol in base.free_symbols):
        return None
    first_derivative = compute_derivative(expr, symbol)
    if first_derivative == 0:
        return 0
    for should_simplify in (False, True):
        signs = interior.compute_signs(
            simplify(first_derivative, interior) if should_simplify else first_derivative
        )
        # Only beside a breakpoint can the derivative vanish on an interval, as for x + |x|.
        breakpoints = (
            absolute_value.args[0]
            for absolute_value in expr.atoms(sp.Abs)
            if absolute_value.has(symbol)
        )
        if len(signs - {0}) == 1 and (0 not in signs or all(map(interior.find_sign, breakpoints))):
            return max(signs, key=abs)
    return None


def _drop_disconnecting_conditions(symbol: sp.Symbol, assumptions: Assumptions) -> Assumptions:
    """Return `assumptions` without any nonlinear condition that may disconnect the values of
    `symbol`.

    The sign of a derivative on two intervals says nothing about the change between them.
    """
    nonlinear = [
        c
        for c in assumptions.conditions
        if isinstance(c, _INEQUALITIES)
        and symbol in c.free_symbols
        and compute_derivative(c.lhs - c.rhs, symbol).has(symbol)
    ]
    if not nonlinear or len(split_into_intervals(symbol, assumptions) or ()) == 1:
        return assumptions
    kept = Assumptions(tuple(c for c in assumptions.conditions if c not in nonlinear))
    return kept.add_conditions(
        *(c for c in nonlinear if find_monotonic_direction(c.lhs - c.rhs, symbol, kept))
    )


def evaluate_at_endpoints(
    expr: sp.Expr, symbol: sp.Symbol, bounds: Bounds, assumptions: Assumptions
) -> list[sp.Expr | None]:
    """Return the limits of `expr` at both endpoints from within `bounds`; None if not found."""
    if bounds.low == bounds.high:
        return [expr.subs(symbol, bounds.low)] * 2
    return [
        compute_limit(expr, symbol, bounds.low, "+", assumptions),
        compute_limit(expr, symbol, bounds.high, "-", assumptions),
    ]


def find_extremum(
    expr: sp.Expr, side: int, symbols: Sequence[sp.Symbol], assumptions: Assumptions
) -> sp.Expr | None:
    """Return the supremum (`side` 1) or infimum (−1) over `symbols`, if monotone in each."""
    free_symbols = [symbol for symbol in symbols if expr.has(symbol)]
    if not free_symbols:
        return expr
    symbol = free_symbols[0]
    trend = find_monotonic_direction(expr, symbol, assumptions)
    if trend is None:
        return _find_even_extremum(expr, side, symbol, free_symbols, assumptions)
    others = [s for s in symbols if s != symbol]
    endpoint = _get_endpoint(symbol, trend * side, assumptions)
    limit_value = compute_limit(
        expr, symbol, endpoint, "-" if trend * side > 0 else "+", assumptions
    )
    if limit_value is None or limit_value.is_infinite:
        return limit_value
    return find_extremum(limit_value, side, others, _eliminate_symbol(symbol, assumptions))


def _get_endpoint(symbol: sp.Symbol, side: int, assumptions: Assumptions) -> sp.Expr:
    bounds = assumptions.compute_bounds(symbol)
    return bounds.high if side > 0 else bounds.low


def _eliminate_symbol(symbol: sp.Symbol, assumptions: Assumptions) -> Assumptions:
    """Return the assumptions on the other symbols after `symbol` is eliminated."""
    bounds = assumptions.compute_bounds(symbol)
    lows = bounds.low.args if isinstance(bounds.low, sp.Max) else (bounds.low,)
    highs = bounds.high.args if isinstance(bounds.high, sp.Min) else (bounds.high,)
    implied = (
        sp.Le(low, high, evaluate=False)
        for low in lows
        for high in highs
        if not (low.is_infinite or high.is_infinite or (high - low).is_number)
    )
    return assumptions.drop_conditions_on(symbol).add_conditions(*implied)


def _find_even_extremum(
    expr: sp.Expr,
    side: int,
    symbol: sp.Symbol,
    symbols: Sequence[sp.Symbol],
    assumptions: Assumptions,
) -> sp.Expr | None:
    """Return the extremum of an even function of an unconstrained real `symbol`."""
    if any(c.has(symbol) for c in assumptions.conditions) or expr.subs(symbol, -symbol) != expr:
        return None
    magnitude = sp.Dummy(positive=True)
    return find_extremum(expr.subs(symbol, magnitude), side, [magnitude, *symbols], assumptions)
