"""The values of one symbol that satisfy some conditions, as a union of intervals."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import combinations, pairwise

import sympy as sp

from symstat.algebra.assumptions import Assumptions, Bounds
from symstat.algebra.equations import find_roots
from symstat.algebra.refine import refine_branches
from symstat.algebra.signs import list_symbol_inequalities

_CONTINUOUS_FUNCTIONS = (sp.exp, sp.log, sp.Abs)


@lru_cache(maxsize=1024)
def split_into_intervals(symbol: sp.Symbol, assumptions: Assumptions) -> tuple[Bounds, ...] | None:
    """Return the maximal intervals of `symbol` within `assumptions` in increasing order.

    The endpoints may hold other symbols. An isolated value is a closed interval of length 0, and
    the endpoints for an integer are integers. None means that the set was not determined.
    """
    conditions = [c for c in assumptions.conditions if symbol in c.free_symbols]
    if all(_is_linear_bound(condition, symbol) for condition in conditions):
        bounds = assumptions.compute_bounds(symbol)
        length = bounds.high - bounds.low
        is_point = length == 0 and bounds.low_closed and bounds.high_closed
        return () if length.is_extended_nonpositive and not is_point else (bounds,)
    unknown = sp.Dummy(real=True)
    conditions = [condition.xreplace({symbol: unknown}) for condition in conditions]
    conditions += [
        (sp.Gt if bound.strict else sp.Ge)(bound.difference.xreplace({symbol: unknown}), 0)
        for bound in list_symbol_inequalities(symbol)
    ]
    others = assumptions.drop_conditions_on(symbol)
    cuts = _find_critical_points(conditions, unknown, others)
    if cuts is None:
        return None
    intervals: list[Bounds] = []
    is_adjacent = False
    for cell, value in _list_cells(cuts):
        holds = others.decide(
            sp.And(*(_substitute_in_condition(c, unknown, value) for c in conditions))
        )
        if holds is None:
            return None
        if holds and is_adjacent:
            intervals[-1] = replace(intervals[-1], high=cell.high, high_closed=cell.high_closed)
        elif holds:
            intervals.append(cell)
        is_adjacent = holds
    if not symbol.is_integer:
        return tuple(intervals)
    rounded = map(_round_inward, intervals)
    return tuple(bounds for bounds in rounded if not (bounds.high - bounds.low).is_negative)


def choose_interior_point(low: sp.Expr, high: sp.Expr) -> sp.Expr:
    """Return a value strictly between `low` and `high`, either of which may be infinite."""
    if low.is_infinite:
        return sp.S.Zero if high.is_infinite else high - 1
    return low + 1 if high.is_infinite else (low + high) / 2


def _is_linear_bound(condition: sp.Basic, symbol: sp.Symbol) -> bool:
    if not isinstance(condition, sp.Lt | sp.Le | sp.Gt | sp.Ge):
        return False
    difference = condition.lhs - condition.rhs
    return bool(difference.is_polynomial(symbol) and difference.diff(symbol).is_number)


def _list_cells(cuts: Sequence[sp.Expr]) -> Iterator[tuple[Bounds, sp.Expr]]:
    """Yield each open interval between `cuts` and each cut, in order, with a value in it."""
    for low, high in pairwise([-sp.oo, *cuts, sp.oo]):
        yield Bounds(low, high), choose_interior_point(low, high)
        if not high.is_infinite:
            yield Bounds(high, high, True, True), high


def _substitute_in_condition(condition: sp.Basic, symbol: sp.Symbol, value: sp.Expr) -> sp.Basic:
    """Return `condition` at `value`. A comparison is false where a side is not real."""
    if not condition.is_Relational:
        return condition.func(
            *(_substitute_in_condition(part, symbol, value) for part in condition.args)
        )
    difference = sp.expand((condition.lhs - condition.rhs).subs(symbol, value))
    if difference.is_real is False or difference.has(sp.nan, sp.zoo):
        return sp.false
    return condition.func(difference, 0)


def _find_critical_points(
    conditions: Sequence[sp.Basic], symbol: sp.Symbol, assumptions: Assumptions
) -> list[sp.Expr] | None:
    """Return the sorted zeros, poles and domain endpoints at which a condition can change."""
    comparisons = sp.Tuple(*conditions).atoms(sp.Rel)
    parts = [comparison.lhs - comparison.rhs for comparison in sp.ordered(comparisons)]
    functions = (f for part in parts for f in part.atoms(sp.Function) if f.has(symbol))
    if not all(isinstance(function, _CONTINUOUS_FUNCTIONS) for function in functions):
        return None
    parts += [node.args[0] for part in parts for node in part.atoms(sp.log, sp.Pow)]
    solutions = [find_roots(part, symbol, assumptions) for part in parts if part.has(symbol)]
    zeros = list(dict.fromkeys(zero for part_roots in solutions for zero in part_roots or ()))
    if None in solutions or not all(
        assumptions.find_sign(a - b) for a, b in combinations(zeros, 2)
    ):
        return None
    return sorted(
        zeros, key=lambda zero: sum(assumptions.is_positive(zero - other) for other in zeros)
    )


def _round_inward(bounds: Bounds) -> Bounds:
    low, high = bounds.low, bounds.high
    if not low.is_infinite:
        low = sp.ceiling(low) if bounds.low_closed else sp.floor(low) + 1
    if not high.is_infinite:
        high = sp.floor(high) if bounds.high_closed else sp.ceiling(high) - 1
    return Bounds(low, high, not low.is_infinite, not high.is_infinite)


def clip_to_interval(value: sp.Expr, interval: Bounds, assumptions: Assumptions) -> sp.Expr:
    """Return the point of `interval` that is nearest to `value`."""
    if not interval.low.is_infinite and not assumptions.is_nonnegative(value - interval.low):
        value = sp.Max(value, interval.low)
    if not interval.high.is_infinite and not assumptions.is_nonnegative(interval.high - value):
        value = sp.Min(value, interval.high)
    return refine_branches(value, assumptions)
