"""A conditional density at one value of a parent, where it may be degenerate."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.functions import Indicator
from symstat.algebra.refine import compute_log, refine_branches
from symstat.models.atoms import list_atoms
from symstat.models.factor import Factor
from symstat.models.model import StatisticalModel


def substitute_parent(
    density: sp.Expr, parent: sp.Symbol, value: sp.Expr, assumptions: Assumptions
) -> sp.Expr:
    """Return `density` at `parent` = `value`, with each 0ˣ as the indicator of x = 0."""
    substituted = density.subs(parent, value)
    for power in sp.Mul.make_args(substituted):
        if power.is_Pow and power.base == 0:
            others = substituted.xreplace({power: sp.S.One})
            at_zero = others.subs(power.exp, 0) if power.exp.is_Symbol else others
            return Indicator(sp.Eq(power.exp, 0)) * refine_branches(at_zero, assumptions)
    return refine_branches(substituted, assumptions)


def split_by_parent_values(logarithm: sp.Expr, factor: Factor, model: StatisticalModel) -> sp.Expr:
    """Return the log-density `logarithm` with a term for each value of a parent that has few.

    That separates a term such as log(qx + r(1 − x)) into x log q + (1 − x) log r.
    """
    for parent in (f for f in model.factors if f.variable in factor.random_parents):
        x, atoms = parent.variable, list_atoms(parent.family) or []
        terms = filter(model.has_parameter, sp.Add.make_args(logarithm))
        if not atoms or all(term.is_polynomial(x) for term in terms):
            continue
        points = [point for point, _ in atoms]
        densities = [substitute_parent(factor.likelihood_term, x, p, model.domain) for p in points]
        if any(d.has(Indicator) or not model.domain.is_positive(d) for d in densities):
            continue
        weights = [1 - x, x] if points == [0, 1] else [Indicator(sp.Eq(x, p)) for p in points]
        logs = (sp.Add.make_args(compute_log(density, model.domain)) for density in densities)
        return sp.Add(*(w * term for w, log in zip(weights, logs, strict=True) for term in log))
    return logarithm
