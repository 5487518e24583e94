"""The distribution of a natural statistic whose variance is quadratic in its mean.

A natural exponential family is determined by its variance function (Morris).
"""

from __future__ import annotations

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Expectation, Random, Variance
from symstat.algebra.equations import find_roots
from symstat.algebra.functions import Law
from symstat.algebra.simplify import simplify
from symstat.engine.step import Line, make_equation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.probability.separation import Separation
from symstat.records import record


@record
class IdentifiedStatistic:
    """`statistic` is affine in the natural statistic, and `lines` derive its `distribution`."""

    statistic: sp.Expr
    distribution: Law
    lines: tuple[Line, ...]


def identify_natural_statistic(
    part: Separation, model: StatisticalModel, name: sp.Symbol
) -> IdentifiedStatistic | None:
    """Return the statistic of the one-parameter family `part`, which the lines call `name`."""
    (theta,), (eta,), (statistic,) = model.parameters, part.natural, part.statistics
    assumptions = model.assumptions

    def differentiate(value: sp.Expr, variable: sp.Expr) -> sp.Expr:
        return simplify(value.diff(theta) / variable.diff(theta), assumptions)

    mean = differentiate(part.log_partition, eta)
    variance = differentiate(mean, eta)
    derivative = differentiate(variance, mean)
    quadratic = differentiate(derivative, mean) / 2
    if theta.is_integer or quadratic.has(theta):
        return None
    linear = simplify(derivative - 2 * quadratic * mean, assumptions)
    constant = simplify(variance - linear * mean - quadratic * mean**2, assumptions)
    if sp.Tuple(linear, constant).has(theta):
        return None
    if quadratic == linear == 0:
        coefficients = (statistic.diff(factor.variable) for factor in model.factors)
        origin, unit = sp.S.Zero, next((c for c in coefficients if c != 0), sp.S.One)
        unit = unit if not model.factors[0].observations.is_varying(unit) else sp.S.One
    else:
        t = sp.Dummy(real=True)
        roots = find_roots(constant + linear * t + quadratic * t**2, t, Assumptions()) or []
        if not roots:
            return None
        origin = min(roots, key=lambda r: (not assumptions.is_positive(mean - r), sp.count_ops(r)))
        unit = simplify(linear + 2 * quadratic * origin, assumptions)
    is_continuous = unit == 0
    if is_continuous and not (unit := sp.Integer(assumptions.find_sign(mean - origin) or 0)):
        return None
    mean, variance = (
        simplify(e, assumptions) for e in ((mean - origin) / unit, variance / unit**2)
    )
    if quadratic == linear == 0:
        distribution = Law("normal", mean, variance)
    elif (named := _name_family(mean, quadratic, is_continuous, assumptions)) is not None:
        distribution = named
    else:
        return None
    moments = [make_equation(Expectation(name), mean), make_equation(Variance(name), variance)]
    line = make_sentence(
        "The model is an exponential family with the natural statistic {}. The derivatives of the "
        "log-partition function give {}. Such a family is determined by its variance as a function "
        "of its mean, so",
        Random(name),
        moments,
    )
    return IdentifiedStatistic(sp.expand((statistic - origin) / unit), distribution, (line,))


def _name_family(
    mean: sp.Expr, quadratic: sp.Expr, is_continuous: bool, assumptions: Assumptions
) -> Law | None:
    """Return the family with variance qμ² if `is_continuous`, else μ + qμ²; q is `quadratic`."""
    sign = assumptions.find_sign(quadratic)
    if sign is None:
        return None
    if sign == 0:
        name, arguments = "poisson", [mean]
    elif is_continuous:
        name, arguments = "gamma", [1 / quadratic, 1 / (quadratic * mean)]
    elif sign < 0:
        name, arguments = "binomial", [-1 / quadratic, -quadratic * mean]
    else:
        name, arguments = "negative_binomial", [1 / quadratic, 1 / (1 + quadratic * mean)]
    distribution: Law = Law(name, *(simplify(argument, assumptions) for argument in arguments))
    return distribution
