"""Bounds on a symbol: those of a range, and those that an inequality implies."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.equations import find_roots
from symstat.algebra.refine import expand_log
from symstat.algebra.simplify import simplify


def make_bound_conditions(
    x: sp.Symbol, low: sp.Expr, high: sp.Expr, closed: bool = False
) -> tuple[sp.Basic, ...]:
    """Return an inequality on `x` for each of `low` and `high` that is finite."""
    bounds = ((sp.Ge if closed else sp.Gt, low), (sp.Le if closed else sp.Lt, high))
    return tuple(
        relation(x, endpoint, evaluate=False)
        for relation, endpoint in bounds
        if not endpoint.is_infinite
    )


def solve_as_bound(condition: sp.Basic, t: sp.Symbol, assumptions: Assumptions) -> sp.Basic:
    """Rewrite `condition` as a bound on `t`, if its two sides are equal at exactly one point."""
    if not condition.is_Relational or not condition.has(t) or isinstance(condition, sp.Eq):
        return condition
    if condition.lhs == t and not condition.rhs.has(t):
        return condition
    difference = condition.lhs - condition.rhs
    solutions = find_roots(difference, t, assumptions)
    if solutions is None or len(solutions) != 1:
        return condition
    root = simplify(solutions[0], assumptions)
    root = (
        expand_log(root, assumptions)
        if any(sp.numer(g.args[0]) == 1 for g in root.atoms(sp.log))
        else root
    )
    if isinstance(condition, sp.Ne):
        return sp.Ne(t, root)
    derivative_sign = assumptions.find_sign(sp.factor_terms(difference.diff(t)))
    if not derivative_sign or (
        root.has(sp.log) and not all(assumptions.is_positive(g.args[0]) for g in root.atoms(sp.log))
    ):
        return condition
    return condition.func(t, root) if derivative_sign > 0 else condition.func(root, t).reversed
