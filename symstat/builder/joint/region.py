"""A region given by inequalities, as nested intervals: Fourier–Motzkin elimination."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.equations import find_roots
from symstat.algebra.refine import refine_branches
from symstat.builder.support import round_endpoint
from symstat.models.family import Family
from symstat.records import record

_INEQUALITIES = (sp.Lt, sp.Le, sp.Gt, sp.Ge)
# Whether the bound is a lower one, its value, and whether it is strict.
_Bound = tuple[bool, sp.Expr, bool]


@record
class NestedRegion:
    """Each of `ranges` is a variable's interval, given the variables of the earlier ones.

    Each range is a family with density 1. The region is empty unless `conditions` hold.
    """

    ranges: tuple[Family, ...]
    conditions: tuple[sp.Basic, ...]

    @property
    def endpoints(self) -> list[sp.Expr]:
        return [endpoint for span in self.ranges for endpoint in (span.low, span.high)]


def nest_region(
    support: Sequence[sp.Basic], order: Sequence[sp.Symbol], assumptions: Assumptions
) -> NestedRegion | None:
    """Return `support` with the variables in `order`, or None if an inequality was not solved.

    A variable is discrete if its symbol is an integer.
    """
    remaining, ranges = list(support), list[Family]()
    for x in reversed(order):
        own = [c for c in remaining if c.has(x)]
        remaining = [c for c in remaining if c not in own]
        # A signed symbol satisfies its sign condition, so `support` may omit that.
        bounds: list[_Bound] = [(True, sp.S.Zero, bool(x.is_positive))] * bool(x.is_nonnegative)
        for condition in own:
            others = assumptions.add_conditions(*remaining, *(c for c in own if c != condition))
            if (solved := _solve_inequality(condition, x, others)) is None:
                return None
            bounds += solved
        lows, highs = (
            [
                round_endpoint(value, is_low, is_strict) if x.is_integer else value
                for is_low, value, is_strict in bounds
                if is_low == side
            ]
            for side in (True, False)
        )
        implied = (_make_order_condition(a, b, bool(x.is_integer)) for a in lows for b in highs)
        for condition in implied:
            if not assumptions.add_conditions(*remaining).decide(condition):
                remaining.append(condition)
        outer = assumptions.add_conditions(*remaining)
        low, high = (
            refine_branches(join(*values), outer) if values else default
            for join, values, default in ((sp.Max, lows, -sp.oo), (sp.Min, highs, sp.oo))
        )
        ranges.append(Family.create_smooth(x, sp.S.One, low, high, bool(x.is_integer)))
    return NestedRegion(tuple(reversed(ranges)), tuple(remaining))


def _make_order_condition(low: sp.Expr, high: sp.Expr, is_discrete: bool) -> sp.Basic:
    """Return the condition that the interval from `low` to `high` is not empty."""
    width = (high - low).as_coeff_Mul()
    if width[0] > 0 and width[1].is_Pow and width[1].exp == sp.S.Half:
        low, high = sp.S.Zero, width[1].base
    return (sp.Le if is_discrete else sp.Lt)(low, high, evaluate=False)


def _solve_inequality(
    condition: sp.Basic, x: sp.Symbol, assumptions: Assumptions
) -> list[_Bound] | None:
    """Return the bounds on `x` of a `condition` that is monotone in it, or in |x − a|."""
    if not isinstance(condition, _INEQUALITIES):
        return None
    margin, is_strict = condition.gts - condition.lts, "=" not in condition.rel_op
    for node in sp.ordered(margin.atoms(sp.Abs, sp.Max, sp.Min)):
        placeholder = sp.Dummy(real=True)
        derivative = margin.xreplace({node: placeholder}).diff(placeholder)
        if node.has(x) and derivative.is_number and (derivative > 0) == isinstance(node, sp.Min):
            cases = (node.args[0], -node.args[0]) if isinstance(node, sp.Abs) else node.args
            relation = sp.Gt if is_strict else sp.Ge
            parts = [relation(margin.xreplace({node: c}), 0, evaluate=False) for c in cases]
            solved = [_solve_inequality(part, x, assumptions) for part in parts]
            return None if None in solved else [b for bounds in solved for b in bounds or ()]
    derivative = margin.diff(x)
    if not derivative.has(x):
        sign = assumptions.find_sign(derivative)
        return (
            [(sign > 0, -margin.xreplace({x: sp.S.Zero}) / derivative, is_strict)] if sign else None
        )
    curvature = derivative.diff(x)
    if not curvature.has(x) and assumptions.is_negative(curvature):
        center = sp.expand(-derivative.xreplace({x: sp.S.Zero}) / curvature)
        radius = sp.sqrt(sp.expand(-2 * margin.xreplace({x: center}) / curvature))
        return [(True, center - radius, is_strict), (False, center + radius, is_strict)]
    sign, roots = assumptions.find_sign(derivative), find_roots(margin, x, assumptions)
    return [(sign > 0, roots[0], is_strict)] if sign and roots and len(roots) == 1 else None
