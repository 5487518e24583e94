"""From a statistic and its distribution to the test: cutoffs, randomization, p-value and power."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Probability
from symstat.algebra.equations import find_roots
from symstat.algebra.functions import Cdf
from symstat.algebra.simplify import simplify
from symstat.engine.solver import DeclinedError
from symstat.engine.step import Sentence
from symstat.theory.hypothesis_tests.records import HypothesisTest
from symstat.theory.hypothesis_tests.setting import (
    CutoffContext,
    create_base_test,
    make_tail_event,
)
from symstat.theory.hypothesis_tests.tails import (
    MassTable,
    compute_complement,
    compute_lower_tail,
    compute_point_mass,
    find_distribution_center,
    is_lattice,
    simplify_probability,
)
from symstat.theory.hypothesis_tests.unbiased import (
    build_unbiased_lattice_test,
    build_unbiased_test,
)
from symstat.theory.sampling_distributions.distribution import StatisticDistribution

# Above this point, an explicit probability contains numbers with dozens of digits.
_MAX_EXPLICIT_MASS_POINT = 20


def build_test_procedure(context: CutoffContext) -> HypothesisTest:
    """Return the test of the requested size, with the region shape given by the reduction."""
    null, side = context.null, context.reduction.side
    if null.discrete and not is_lattice(null):
        raise DeclinedError("{} is discrete, but its values are not integers", context.statistic)
    sides = (side,) if side else (-1, 1)
    if side or find_distribution_center(null, context.assumptions) is not None:
        test = _build_equal_tail_test(context, sides)
    elif null.discrete:
        test = build_unbiased_lattice_test(context)
    else:
        test = build_unbiased_test(context)
    tails = list(zip(sides, test.cutoffs, strict=True))
    nonempty_tails = [
        (s, c) for s, c in tails if c != (null.family.high if s > 0 else null.family.low)
    ]
    region = sp.Or(*(make_tail_event(context.statistic, *tail) for tail in nonempty_tails or tails))
    if context.reduction.rejects_outside_support:
        region = sp.Or(
            region, make_tail_event(context.statistic, -side, context.moving_endpoints[1][0])
        )
    test = replace(
        test,
        region=_simplify_symmetric_region(region, test, context),
        null_distribution=_format_null_distribution(context),
        tail=side,
    )
    return replace(
        test, p_value=_compute_p_value(context), power=compute_power_function(context, test, sides)
    )


def _format_null_distribution(context: CutoffContext) -> sp.Basic:
    """Return the null distribution's name or, if it has none, an equation for its CDF."""
    null, t = context.null, context.null.variable
    if null.name is not None:
        return null.name
    below_t = Probability(sp.Le(context.statistic, t, evaluate=False))
    return sp.Eq(
        below_t, simplify_probability(null.compute_cdf(t), context.assumptions), evaluate=False
    )


def build_p_value_test(context: CutoffContext, missing: Sentence) -> HypothesisTest:
    """Return the test without cutoffs: only its null distribution and p-value."""
    return replace(
        create_base_test(context),
        null_distribution=_format_null_distribution(context),
        p_value=_compute_p_value(context),
        tail=context.reduction.side,
        missing_reason=missing,
    )


def _simplify_symmetric_region(
    region: sp.Basic, test: HypothesisTest, context: CutoffContext
) -> sp.Basic:
    center = (
        find_distribution_center(context.null, context.assumptions)
        if len(test.cutoffs) == 2
        else None
    )
    if center is None or context.null.discrete:
        return region
    return make_tail_event(
        sp.Abs(context.statistic - center, evaluate=False),
        1,
        simplify(test.cutoffs[1] - center, context.assumptions),
    )


def _build_equal_tail_test(context: CutoffContext, sides: tuple[int, ...]) -> HypothesisTest:
    """Return the test with one tail of the full size, or two equal tails of a symmetric
    distribution.
    """
    null, size, assumptions = context.null, context.problem.size, context.assumptions
    side, tail_probability = sides[-1], size / len(sides)
    (c,) = context.create_symbols("c", 1, **({"integer": True} if null.discrete else {}))
    table = MassTable.from_distribution(null) if size.is_number else None
    level = 1 - tail_probability if side > 0 else tail_probability
    cutoff = (
        table.find_cutoff(float(tail_probability), side) if table else null.compute_quantile(level)
    )
    test = create_base_test(context)
    if cutoff is None:
        if null.discrete:
            cutoff = _compute_integer_quantile(null, level, c, assumptions)
        else:
            cutoff, test = c, replace(test, unknowns=(c,), equations=(null.compute_cdf(c) - level,))
    cutoff = simplify_probability(cutoff, assumptions)
    if null.discrete:
        cdf = table.compute_cdf if table else null.compute_cdf
        strict_tail = 1 - cdf(cutoff) if side > 0 else cdf(cutoff - 1)
        point_mass = cdf(cutoff) - cdf(cutoff - 1) if table else compute_point_mass(null, cutoff)
        rejection_probability = (tail_probability - strict_tail) / point_mass
        test = replace(test, rejection_probabilities=(rejection_probability,) * len(sides))
    center = find_distribution_center(null, assumptions) if len(sides) == 2 else None
    mirrored = () if center is None else (simplify_probability(2 * center - cutoff, assumptions),)
    return replace(test, cutoffs=(*mirrored, cutoff))


def _compute_integer_quantile(
    null: StatisticDistribution, level: sp.Expr, c: sp.Symbol, assumptions: Assumptions
) -> sp.Expr:
    """Return the least integer at which the closed-form CDF of `null` reaches `level`."""
    t = sp.Dummy("t", positive=True)
    has_closed_form = null.cdf_formula is not None and not null.cdf_formula.has(
        Cdf, sp.Sum, sp.floor
    )
    solutions = find_roots(null.compute_cdf(t) - level, t, assumptions) if has_closed_form else None
    if not solutions or len(solutions) > 1:
        raise DeclinedError(
            "the critical value needs numbers for the sample size and the hypothesis"
        )
    return sp.ceiling(solutions[0])


def _compute_p_value(context: CutoffContext) -> sp.Expr:
    null, statistic, side = context.null, context.statistic, context.reduction.side
    assumptions = context.assumptions.add_conditions(*context.problem.model.domain.conditions)
    assumptions, moving_endpoints = (
        assumptions.drop_conditions_on(*context.problem.model.parameters),
        context.moving_endpoints[1],
    )
    lower = compute_lower_tail(null, statistic, assumptions, moving_endpoints)
    upper = compute_complement(
        compute_lower_tail(null, statistic - int(null.discrete), assumptions, moving_endpoints)
    )
    if context.reduction.rejects_outside_support:
        tail_probability = (
            null.compute_cdf(statistic)
            if side < 0
            else 1 - null.compute_cdf(statistic - int(null.discrete))
        )
        return simplify_probability(
            sp.Piecewise(
                (0, make_tail_event(statistic, -side, moving_endpoints[0])),
                (tail_probability, True),
            ),
            assumptions,
        )
    if side:
        return simplify_probability(upper if side > 0 else lower, assumptions)
    center = find_distribution_center(null, assumptions)
    if center is not None and not null.discrete:
        distance = sp.Dummy(positive=True)
        tail = simplify_probability(null.compute_cdf(center - distance), assumptions)
        return 2 * tail.xreplace({distance: sp.Abs(statistic - center, evaluate=False)})
    smaller = sp.Min(
        simplify_probability(lower, assumptions),
        simplify_probability(upper, assumptions),
        evaluate=False,
    )
    return sp.Min(2 * smaller, 1, evaluate=False) if null.discrete else 2 * smaller


def compute_power_function(
    context: CutoffContext, test: HypothesisTest, sides: tuple[int, ...]
) -> sp.Expr | None:
    """Return the probability that `test` rejects, with a tail on each of `sides`."""
    distribution, assumptions, moving_endpoints = (
        context.distribution,
        context.assumptions,
        context.moving_endpoints[0],
    )
    if distribution is None:
        return None
    tails = list(zip(sides, test.cutoffs, strict=True))
    tails += (
        [(-sides[0], context.moving_endpoints[1][0])]
        if context.reduction.rejects_outside_support
        else []
    )
    terms = []
    for side, cutoff in tails:
        lower = compute_lower_tail(
            distribution,
            cutoff - int(distribution.discrete and side < 0),
            assumptions,
            moving_endpoints,
        )
        terms.append(
            simplify_probability(
                compute_complement(lower)
                if side > 0
                else _clip_lower_tail(lower, distribution, cutoff),
                assumptions,
            )
        )
    for cutoff, rejection_probability in zip(
        test.cutoffs, test.rejection_probabilities, strict=False
    ):
        jump = compute_lower_tail(
            distribution, cutoff, assumptions, moving_endpoints
        ) - compute_lower_tail(distribution, cutoff - 1, assumptions, moving_endpoints)
        is_large = (
            cutoff.is_Integer
            and cutoff > _MAX_EXPLICIT_MASS_POINT
            and distribution.cdf_formula is not None
        )
        use_mass_formula = not (moving_endpoints or is_large or rejection_probability.has(Cdf))
        terms.append(
            sp.Mul(
                rejection_probability,
                compute_point_mass(distribution, cutoff) if use_mass_formula else jump,
            )
        )
    if context.reduction.rejects_outside_support and not distribution.discrete:
        return _merge_piecewise_tails(terms[0], terms[1], assumptions)
    return sp.Add(*terms)


def _merge_piecewise_tails(inner: sp.Expr, outer: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Add two piecewise tails, given that `outer` is 0 wherever `inner` is 1."""
    if not all(isinstance(part, sp.Piecewise) and len(part.args) == 2 for part in (inner, outer)):
        return inner + outer
    (certain, (tail, _)), ((_, inner_condition), (outer_tail, _)) = inner.args, outer.args
    return sp.Piecewise(
        certain, (tail, inner_condition), (simplify(tail + outer_tail, assumptions), True)
    )


def _clip_lower_tail(
    lower: sp.Expr, distribution: StatisticDistribution, cutoff: sp.Expr
) -> sp.Expr:
    return sp.S.Zero if distribution.discrete and cutoff == distribution.family.low else lower
