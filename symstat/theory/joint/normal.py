"""Recognizing a jointly normal pair, and the moments of its linear combinations."""

from __future__ import annotations

from functools import lru_cache

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.refine import compute_log
from symstat.algebra.simplify import simplify
from symstat.models.model import StatisticalModel
from symstat.records import record


@record
class NormalPair:
    variables: tuple[sp.Symbol, ...]
    means: tuple[sp.Expr, ...]
    covariance: sp.ImmutableMatrix
    assumptions: Assumptions

    def compute_mean(self, combination: sp.Expr) -> sp.Expr:
        values = dict(zip(self.variables, self.means, strict=True))
        return simplify(combination.xreplace(values), self.assumptions)

    def compute_covariance(self, first: sp.Expr, second: sp.Expr) -> sp.Expr:
        left, right = (sp.Matrix([c.diff(x) for x in self.variables]) for c in (first, second))
        return simplify((left.T * self.covariance * right)[0], self.assumptions)


@lru_cache(maxsize=16)
def find_normal_pair(model: StatisticalModel) -> NormalPair | None:
    """Return the pair, if its log-density is quadratic on the whole plane."""
    families, assumptions = [factor.family for factor in model.factors], model.assumptions
    if len(families) != 2 or not model.leading_iid_factor:
        return None
    if not all(f.continuous and len(f.pieces) == 1 and not f.support for f in families):
        return None
    x, y = (family.variable for family in families)
    marginal, conditional = (compute_log(family.density, assumptions) for family in families)
    for logarithm in (marginal, conditional):
        if not logarithm.is_polynomial(x, y):
            return None
    if any(conditional.diff(*pair).has(x, y) for pair in ((y, y), (x, y))) or marginal.diff(
        x, 2
    ).has(x):
        return None
    origin = {x: sp.S.Zero, y: sp.S.Zero}
    variance, residual = -1 / marginal.diff(x, 2), -1 / conditional.diff(y, 2)
    mean = variance * marginal.diff(x).xreplace(origin)
    slope = residual * conditional.diff(x, y)
    intercept = residual * conditional.diff(y).xreplace(origin)
    rows = [[variance, slope * variance], [slope * variance, residual + slope**2 * variance]]
    covariance = sp.ImmutableMatrix([[simplify(e, assumptions) for e in row] for row in rows])
    means = (simplify(m, assumptions) for m in (mean, intercept + slope * mean))
    return NormalPair((x, y), tuple(means), covariance, assumptions)
