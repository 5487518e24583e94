"""Transformations that preserve the distribution of a sample's shape: reflection, and pairwise
extremes.
"""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.derivative import compute_derivative
from symstat.algebra.equations import find_roots
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.algebra.separation_of_variables import VariableSeparator
from symstat.algebra.simplify import is_zero, simplify
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample


def find_symmetry_scale(
    sample: UnivariateSample, model: StatisticalModel
) -> tuple[sp.Expr, sp.Expr] | None:
    """Return an increasing u(x), free of θ, and the center of symmetry of u(X), or None."""
    family, x, assumptions = sample.family, sample.variable, model.domain.make_strict()
    y, z = sp.Dummy(real=True), sp.Dummy(positive=True)
    for scale, center in _iter_center_candidates(sample, model):
        inverse = find_roots(scale - y, x, Assumptions())
        if not inverse or len(inverse) > 1:
            continue
        low, high = (scale.subs(x, endpoint) for endpoint in (family.low, family.high))
        is_unbounded = low.is_infinite and high.is_infinite
        if not (is_unbounded or is_zero(low + high - 2 * center, assumptions)):
            continue
        density = (family.density / scale.diff(x)).subs(x, inverse[0])
        right, left = (density.subs(y, center + side * z) for side in (1, -1))
        if is_zero(right - left, model.assumptions):
            return scale, simplify(center, model.assumptions)
    return None


def _iter_center_candidates(
    sample: UnivariateSample, model: StatisticalModel
) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Yield (u, c) for each u(x) − c(θ) that is the argument of an even function in the density."""
    density, x, assumptions = sample.family.density, sample.variable, model.domain.make_strict()
    inner = [node.args[0] for node in density.atoms(sp.Abs, sp.cos, sp.cosh)]
    inner += [node.base for node in density.atoms(sp.Pow) if node.exp.is_even]
    splitter = VariableSeparator(model.parameters, (x,), assumptions)
    for signed in sp.ordered(set(filter(splitter.is_mixed, inner))):
        summands = splitter.separate_sum(signed.as_independent(x, as_Add=False)[1])
        if summands and (monotonicity := find_monotonic_direction(summands[1], x, assumptions)):
            yield monotonicity * summands[1], -monotonicity * summands[0]


def is_stable(tail: sp.Expr, x: sp.Symbol, assumptions: Assumptions) -> bool:
    """Return whether a power of `tail`, F or 1 − F, is `tail` at a linear function of `x`.

    That holds exactly when tail·log(tail)/f is linear in `x`.
    """
    if not isinstance(tail, sp.exp):
        return False
    ratio = tail.args[0] / compute_derivative(tail.args[0], x)
    return is_zero(compute_derivative(compute_derivative(ratio, x), x), assumptions)
