"""The distribution of a test statistic under the null hypothesis and elsewhere, and its tails."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.functions import Cdf, Law, Phi, Quantile
from symstat.algebra.refine import refine_branches
from symstat.algebra.simplify import compute_cost, simplify
from symstat.builder.hypotheses import ParameterSubstitution
from symstat.calculus import symmetry
from symstat.distributions.standard.base import NoncentralDistribution, SpecialCase
from symstat.distributions.standard.registry import find_distribution
from symstat.distributions.standard.transformed import TransformedVariable, simplify_distribution
from symstat.engine.step import make_decimal
from symstat.numeric.density import compute_log_density
from symstat.numeric.evaluation.evaluate import evaluate, evaluate_precisely
from symstat.records import record
from symstat.theory.sampling_distributions.distribution import StatisticDistribution

_MAX_TABLE_VALUES = 200_000
_MAX_EXACT_TERMS = 60


def _simplify_noncentral(named_distribution: Law, assumptions: Assumptions) -> sp.Expr:
    named_distribution = simplify_distribution(named_distribution, assumptions)
    distribution = find_distribution(named_distribution)
    if isinstance(distribution, NoncentralDistribution) and named_distribution.arguments[-1] == 0:
        return distribution.central.named_distribution
    return named_distribution


def simplify_distributions(expr: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Simplify each distribution's arguments in `expr`; with zero noncentrality, use the central
    name.
    """
    return expr.replace(
        lambda e: isinstance(e, Law), lambda e: _simplify_noncentral(e, assumptions)
    )


def substitute_distribution(
    distribution: StatisticDistribution, values: ParameterSubstitution, assumptions: Assumptions
) -> StatisticDistribution:
    """Return `distribution` with `values` substituted for the parameters."""

    def substitute_values(expr: sp.Expr) -> sp.Expr:
        return simplify_distributions(expr.subs(values, simultaneous=True), assumptions)

    family, standard, name = (
        distribution.family.subs(values),
        distribution.standard,
        distribution.name and substitute_values(distribution.name),
    )
    if standard is not None:
        standard = TransformedVariable(
            substitute_values(standard.named_distribution),
            simplify(substitute_values(standard.value), assumptions),
            standard.increasing,
        )
        if isinstance(standard.distribution, SpecialCase):
            standard = replace(
                standard, named_distribution=standard.distribution.generalize().named_distribution
            )
        if standard.value.is_Symbol:
            name = standard.distribution.conventional_distribution or name
            family = standard.distribution.build_family(distribution.variable)
    cdf = None if distribution.cdf_formula is None else substitute_values(distribution.cdf_formula)
    return StatisticDistribution(
        family, distribution.value, substitute_values(distribution.density), cdf, name, standard
    )


def simplify_probability(expr: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Simplify the argument of each CDF in `expr`, leaving the structure around them unchanged."""
    if isinstance(expr, Cdf):
        return Cdf(expr.args[0], _simplify_cdf_argument(expr.args[1], assumptions))
    if isinstance(expr, Phi):
        return Phi(_simplify_cdf_argument(expr.args[0], assumptions))
    if isinstance(expr, sp.Piecewise):
        return sp.Piecewise(
            *((simplify_probability(value, assumptions), when) for value, when in expr.args)
        )
    if expr.has(Cdf, Phi, sp.Piecewise, sp.Integral, sp.Sum):
        is_composite = isinstance(expr, sp.Add | sp.Mul | sp.Min)
        return (
            expr.func(*(simplify_probability(arg, assumptions) for arg in expr.args))
            if is_composite
            else expr
        )
    return simplify(expr, assumptions)


def _simplify_cdf_argument(argument: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Simplify `argument`, preferring a quantile as a separate term, as in z − √n(μ − μ₀)/σ."""
    simplified = simplify(argument, assumptions)
    parts = sp.expand_mul(argument).as_independent(Quantile, as_Add=True)
    return min(
        sp.Add(*(simplify(part, assumptions) for part in parts)),
        simplified,
        key=lambda e: compute_cost(e) + 3 * (e == simplified),
    )


def compute_lower_tail(
    distribution: StatisticDistribution,
    point: sp.Expr,
    assumptions: Assumptions,
    moving_endpoints: Sequence[sp.Expr] = (),
) -> sp.Expr:
    """Return P(T ≤ `point`). `point` may lie beyond the support endpoints in `moving_endpoints`."""
    low, high = distribution.family.low, distribution.family.high
    cdf = distribution.compute_cdf(point)
    if not moving_endpoints:
        return cdf
    # No cutoff or observation lies beyond a fixed endpoint.
    sides = ((sp.S.Zero, sp.Lt, low), (sp.S.One, sp.Gt, high))
    cases = [
        (value, relation(point, endpoint))
        for value, relation, endpoint in sides
        if endpoint in moving_endpoints
    ]
    return refine_branches(sp.Piecewise(*cases, (cdf, True)), assumptions)


def compute_complement(probability: sp.Expr) -> sp.Expr:
    if isinstance(probability, sp.Piecewise):
        return sp.Piecewise(*((1 - value, when) for value, when in probability.args))
    return 1 - probability


def compute_point_mass(distribution: StatisticDistribution, point: sp.Expr) -> sp.Expr:
    """Return P(T = `point`), for an integer in the support."""
    if point.has(Quantile) and distribution.cdf_formula is not None:
        return distribution.compute_cdf(point) - distribution.compute_cdf(point - 1)
    return distribution.density.subs(distribution.variable, point)


def is_lattice(distribution: StatisticDistribution) -> bool:
    return (
        distribution.discrete
        and distribution.value == distribution.variable
        and bool(distribution.variable.is_integer)
    )


def find_distribution_center(
    distribution: StatisticDistribution, assumptions: Assumptions
) -> sp.Expr | None:
    """Return the center of symmetry of `distribution`, or None."""
    standard = distribution.standard
    if standard and standard.value.is_Symbol and standard.distribution.center is not None:
        return standard.distribution.center
    bounded = distribution.family.low.is_finite and distribution.family.high.is_finite
    return symmetry.find_distribution_center(distribution.family, assumptions) if bounded else None


@record
class MassTable:
    """The values and probabilities of a lattice distribution that has no free symbols."""

    distribution: StatisticDistribution
    values: np.ndarray
    masses: np.ndarray

    @classmethod
    def from_distribution(cls, distribution: StatisticDistribution) -> MassTable | None:
        family = distribution.family
        if not is_lattice(distribution) or family.free_symbols or not family.low.is_finite:
            return None
        count = 64
        while count <= _MAX_TABLE_VALUES:
            values = int(family.low) + np.arange(count)
            masses = np.exp(compute_log_density(family, {}, values))
            if masses.sum() > 1 - 1e-11 and masses[-1] < 1e-14:
                return cls(distribution, values[masses > 0], masses[masses > 0])
            count *= 4
        return None

    def find_cutoff(self, probability: float, side: int) -> sp.Expr:
        """Return the first value, from the top (`side` 1) or bottom, whose tail exceeds
        `probability`.
        """
        values, masses = self.values[::-side], self.masses[::-side]
        return sp.Integer(int(values[np.argmax(np.cumsum(masses) > probability * (1 + 1e-12))]))

    def compute_mass(self, point: int) -> sp.Expr:
        """Return P(T = `point`): exactly for the first values, and to 30 digits after them."""
        if point - self.distribution.family.low < _MAX_EXACT_TERMS:
            return compute_point_mass(self.distribution, sp.Integer(point))
        return sp.Float(
            evaluate_precisely(
                self.distribution.density, {self.distribution.variable: point}, digits=40
            ),
            30,
        )

    def compute_cdf(self, point: sp.Expr) -> sp.Expr:
        """Return P(T ≤ `point`), as a fraction if that is short."""
        low = self.distribution.family.low
        if point - low < _MAX_EXACT_TERMS:
            total = sp.Add(
                *(compute_point_mass(self.distribution, low + k) for k in range(point - low + 1))
            )
            if total.is_Rational and (total.q < 10**12 or self.distribution.cdf_formula is None):
                return total
        return self.distribution.compute_cdf(point)


def convert_to_decimal(expr: sp.Expr, digits: int = 4) -> sp.Expr | None:
    """Return the constant `expr` as a decimal, or None if it is symbolic, infinite or already a
    literal.
    """
    if expr.free_symbols or expr.is_Integer or expr.is_Float or expr.has(sp.oo):
        return None
    number = float(evaluate(expr, {}))
    return make_decimal(number, digits) if np.isfinite(number) else None
