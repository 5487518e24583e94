"""Which parameter some known functions of the parameters determine."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import permutations

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.equations import find_roots
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.algebra.simplify import compute_cost, simplify

MAX_FUNCTIONAL_COST = 30
_MAX_PAIRED_VALUES = 5


def find_determined_parameter(
    values: Sequence[sp.Expr], unknown: Sequence[sp.Symbol], assumptions: Assumptions
) -> tuple[sp.Symbol, tuple[sp.Expr, ...]] | None:
    """Return a parameter that one or two of `values` determine, with those values, or None."""
    candidates = [
        v
        for v in dict.fromkeys(values)
        if v.has(*unknown) and compute_cost(v) <= MAX_FUNCTIONAL_COST
    ]
    if result := _determine_angle(candidates, unknown, assumptions):
        return result
    candidates += [radius for radius in _iter_squared_radii(values) if radius.has(*unknown)]
    # Finding the sign of a long trigonometric expression is slow, and the sign is rarely constant.
    candidates = [
        v
        for v in candidates
        if not v.has(sp.sin, sp.cos) or compute_cost(v) <= MAX_FUNCTIONAL_COST / 4
    ]
    for value in candidates:
        if theta := _find_sole_parameter(value, unknown, assumptions):
            return theta, (value,)
    for first, second in permutations(sorted(candidates, key=compute_cost)[:_MAX_PAIRED_VALUES], 2):
        parameters = tuple(theta for theta in unknown if first.has(theta) or second.has(theta))
        if len(parameters) <= 2 and (
            theta := _determine_by_elimination(first, second, parameters, assumptions)
        ):
            return theta, (first, second)
    return None


@lru_cache(maxsize=256)
def _determine_by_elimination(
    first: sp.Expr, second: sp.Expr, unknown: tuple[sp.Symbol, ...], assumptions: Assumptions
) -> sp.Symbol | None:
    """Return the parameter that `second` determines once `first` is solved for the other, or
    None.
    """
    for pivot in (theta for theta in unknown if first.has(theta) and second.has(theta)):
        signs = {1: {"positive": True}, -1: {"negative": True}}.get(
            assumptions.find_sign(first) or 0, {}
        )
        if not _is_one_to_one(first, pivot, assumptions):
            continue
        solved = find_roots(first - sp.Dummy(real=True, **signs), pivot, assumptions)
        if solved and len(solved) == 1:
            remaining_assumptions = assumptions.drop_conditions_on(pivot)
            if theta := _find_sole_parameter(
                simplify(second.subs(pivot, solved[0]), remaining_assumptions),
                unknown,
                remaining_assumptions,
            ):
                return theta
    return None


def _iter_squared_radii(values: Sequence[sp.Expr]) -> Iterator[sp.Expr]:
    """Yield r² wherever r·cos θ and r·sin θ are both among `values`."""
    for value in values:
        for cosine in sp.ordered(value.atoms(sp.cos)):
            if value / cosine * sp.sin(*cosine.args) in values:
                yield (value / cosine) ** 2


def _determine_angle(
    values: Sequence[sp.Expr], unknown: Sequence[sp.Symbol], assumptions: Assumptions
) -> tuple[sp.Symbol, tuple[sp.Expr, ...]] | None:
    """Return an angle θ within one period that r·cos θ and r·sin θ determine, for r of constant
    sign.
    """
    for theta in unknown:
        for first, second in permutations(values, 2):
            radius, bounds = first / sp.cos(theta), assumptions.compute_bounds(theta)
            if (
                radius == second / sp.sin(theta)
                and not radius.has(theta)
                and assumptions.find_sign(radius)
            ):
                slack = 2 * sp.pi - (bounds.high - bounds.low)
                closed = bounds.low_closed and bounds.high_closed
                if slack.is_finite and (
                    assumptions.is_positive if closed else assumptions.is_nonnegative
                )(slack):
                    return theta, (first, second)
    return None


def _find_sole_parameter(
    value: sp.Expr, unknown: Sequence[sp.Symbol], assumptions: Assumptions
) -> sp.Symbol | None:
    present = [theta for theta in unknown if value.has(theta)]
    return (
        present[0] if len(present) == 1 and _is_one_to_one(value, present[0], assumptions) else None
    )


def _is_one_to_one(value: sp.Expr, theta: sp.Symbol, assumptions: Assumptions) -> bool:
    """Return whether `value` is strictly monotone in `theta` for all other values, boundaries
    included.
    """
    if isinstance(value, sp.Pow) and value.exp == -1:
        return _is_one_to_one(value.base, theta, assumptions)
    factor, varying = value.as_independent(theta, as_Add=True)[1].as_independent(
        theta, as_Add=False
    )
    if not assumptions.is_nonzero(factor):
        return False
    if varying != value and (varying.free_symbols == {theta} or varying.is_Pow):
        return _is_one_to_one(varying, theta, assumptions)
    if varying.free_symbols == {theta}:
        return bool(find_monotonic_direction(varying, theta, assumptions))
    derivative = simplify(varying.diff(theta), assumptions)
    return bool(find_monotonic_direction(varying, theta, assumptions)) and assumptions.is_nonzero(
        derivative
    )
