"""Proofs that a target is not the mean of any function of a count."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Expectation, Factors
from symstat.algebra.simplify import simplify
from symstat.engine.step import Chain, make_equation, make_relation, make_sentence
from symstat.models.parameter_space import ParameterSpace
from symstat.theory.regularity import PIECEWISE_FUNCTIONS
from symstat.theory.umvue.nonexistence import (
    is_singular_at_zero,
    iter_singularity_candidates,
    require_analytic_target,
)
from symstat.theory.umvue.part import CoordinateContext, InestimableError, make_estimator_label
from symstat.theory.umvue.series_statistic import SeriesStatistic
from symstat.verification.umvue import check_degree, check_singular, does_exceed_degree, is_singular

_DEGREE_MARGIN = 25


def require_power_series(
    part: SeriesStatistic, target: sp.Expr, context: CoordinateContext
) -> None:
    c, assumptions, w = (
        part.coordinate,
        context.assumptions,
        context.format_in_parameters(part.series.w),
    )
    require_analytic_target(part, target, context)
    free_assumptions = assumptions.drop_conditions_on(c)
    if is_singular_at_zero(target, c, assumptions):
        location = make_equation(context.format_in_parameters(c), 0)
        reason = make_sentence(
            "the mean of an estimator is a power series in {}, and the target has none at {}",
            w,
            location,
        )
        last = make_sentence(
            "The left side is a power series in {}. The right side is not, since {} "
            "has no Taylor expansion at {}.",
            w,
            context.format_in_parameters(target),
            location,
        )
        lines = (*part.explain_unbiasedness(target, context), last)
        raise InestimableError(
            reason, lines, check_singular(target, c, sp.S.Zero, free_assumptions, side=1)
        )
    if part.series.w != c or target.has(*PIECEWISE_FUNCTIONS):
        return
    for point in iter_singularity_candidates(target, c):
        radius = simplify(sp.Abs(point), free_assumptions)
        exceeds_radius = free_assumptions.is_positive(radius) and _can_exceed(
            c, radius, assumptions
        )
        if exceeds_radius and is_singular(target, c, point, free_assumptions, side=1):
            location = make_equation(w, context.format_in_parameters(point))
            reason = make_sentence(
                "the power series of the target does not converge over the entire parameter space"
            )
            convergence_radius = context.model.create_unique_symbol("R", "rho")
            distance = sp.Abs(context.format_in_parameters(point), evaluate=False)
            modulus = context.format_in_parameters(radius)
            lines = (
                *part.explain_unbiasedness(target, context),
                make_sentence(
                    "The factor {} is singular at {}, so the power series of the right side in {} "
                    "has a radius of convergence {} with",
                    *(context.format_in_parameters(target), location, w, convergence_radius),
                ),
                Chain(convergence_radius, (("<=", distance), ("=", modulus)), key=True),
                make_sentence(
                    "But the left side converges on the whole parameter space, which has points "
                    "with {}.",
                    make_relation(w, ">", modulus),
                ),
            )
            raise InestimableError(
                reason, lines, check_singular(target, c, point, free_assumptions, side=1)
            )


def _can_exceed(c: sp.Symbol, value: sp.Expr, assumptions: Assumptions) -> bool:
    """Return whether the coordinate `c` takes values above `value`."""
    high = assumptions.compute_bounds(c).high
    return ParameterSpace((c,), assumptions).has_linear_bounds() and (
        high == sp.oo or assumptions.drop_conditions_on(c).is_positive(high - value)
    )


def require_polynomial_target(
    part: SeriesStatistic, target: sp.Expr, context: CoordinateContext
) -> None:
    c, size, t = (
        part.coordinate,
        part.size,
        context.create_value_symbol(integer=True, nonnegative=True),
    )
    target = simplify(target, context.assumptions)
    exponents = [p.exp for p in target.atoms(sp.Pow) if p.base.has(c)]
    if target.has(sp.Sum, *PIECEWISE_FUNCTIONS) or not all(k.is_number for k in exponents):
        return
    if not size.is_Integer and target.is_polynomial(c):
        return
    # For a symbolic size, use a degree higher than that of any polynomial equal to the formula.
    degree = int(size) if size.is_Integer else _DEGREE_MARGIN + int(sum(map(abs, exponents)))
    if not does_exceed_degree(target, c, degree, context.assumptions):
        return
    p = context.format_in_parameters(c)
    term = Factors(
        make_estimator_label(t),
        sp.binomial(size, t),
        p**t,
        context.format_in_parameters(1 - c) ** (size - t),
    )
    reason = make_sentence(
        "the mean of an estimator is a polynomial of degree at most {} in {}, and the "
        "target is not",
        size,
        p,
    )
    lines = (
        make_sentence("The mean of any function of {} is", part.symbol),
        make_equation(Expectation(make_estimator_label(part.symbol)), sp.Sum(term, (t, 0, size))),
        make_sentence(
            "This is a polynomial of degree at most {} in {}, and {} is not.",
            size,
            p,
            context.format_in_parameters(target),
        ),
    )
    raise InestimableError(reason, lines, check_degree(target, c, degree, context.assumptions))
