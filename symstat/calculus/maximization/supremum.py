"""The supremum over a union of intervals, by comparing stationary points and endpoints."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symstat.algebra.assumptions import Assumptions, Bounds
from symstat.algebra.equations import find_roots
from symstat.algebra.monotonicity import evaluate_at_endpoints
from symstat.algebra.refine import refine_branches
from symstat.algebra.simplify import simplify
from symstat.engine.solver import DeclinedError
from symstat.models.parameter_space import ParameterSpace


def compute_supremum(
    objective: sp.Expr, variable: sp.Symbol, components: Sequence[Bounds], assumptions: Assumptions
) -> tuple[sp.Expr, list[sp.Expr]]:
    """Return the supremum of `objective`, and the interior points that were compared."""
    limits = [
        v
        for bounds in components
        for v in evaluate_at_endpoints(objective, variable, bounds, assumptions)
    ]
    intervals = [bounds for bounds in components if bounds.low != bounds.high]
    stationary: list[sp.Expr] | None = []
    if intervals:
        # The stationary points of a function of an integer lie between its values.
        real = sp.Dummy(real=True) if variable.is_integer else variable
        derivative = simplify(objective.xreplace({variable: real}).diff(real), assumptions)
        is_smooth = not objective.has(sp.Piecewise, sp.Abs, sp.Max, sp.Min)
        stationary = find_roots(derivative, real, assumptions) if is_smooth else None
    if stationary is None or None in limits:
        raise DeclinedError("the stationary points and limits of {} were not all found", objective)
    if variable.is_integer:
        neighbors = (
            round_to_integer(r) for r in stationary for round_to_integer in (sp.floor, sp.ceiling)
        )
        stationary = list(dict.fromkeys(neighbors))
    space = ParameterSpace((variable,), assumptions)
    is_inside = {r: space.contains(variable, r) for r in stationary}
    values = {
        r: simplify(objective.subs(variable, r), assumptions)
        for r in stationary
        if is_inside[r] is not False
    }
    interior = [r for r in values if is_inside[r]]
    attained_values = [
        *(simplify(value, assumptions) for value in limits),
        *(values[r] for r in interior),
    ]
    supremum = refine_branches(sp.Max(*attained_values), assumptions)
    # A stationary point that may lie outside the range is ignored if its value is not larger.
    if not all(
        value in attained_values or assumptions.is_nonnegative(supremum - value)
        for value in values.values()
    ):
        candidates = dict.fromkeys((*attained_values, *values.values()))
        raise DeclinedError("which of {} is the largest was not found", list(candidates))
    return supremum, interior
