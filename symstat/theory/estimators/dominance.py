"""The order of each pair of risks: equality, dominance, or where they cross."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations, product

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Factors, Terms, make_difference
from symstat.algebra.equations import find_roots
from symstat.algebra.simplify import is_zero, simplify
from symstat.engine.step import (
    Chain,
    Line,
    Relation,
    Sentence,
    make_equation,
    make_relation,
    make_sentence,
)
from symstat.models.model import StatisticalModel
from symstat.models.parameter_space import ParameterSpace
from symstat.notation.annotation_nodes import Run
from symstat.records import record
from symstat.verification.risks import find_point_where_larger, is_positive_exactly_between
from symstat.verification.trial_evaluation import describe_point

SMALL_SIZE_COUNT = 4  # The number of smallest sample sizes that a condition may exclude.
# Risks must cross at a small size and at a large one: these are added to the minimum size.
CROSSING_SIZE_OFFSETS = (SMALL_SIZE_COUNT, 10 * SMALL_SIZE_COUNT)


@record
class RatedEstimator:
    """An estimator, with its `risk` and the `label` of that."""

    statistic: sp.Expr
    label: sp.Expr
    risk: sp.Expr


def choose_sample_sizes(
    model: StatisticalModel, assumptions: Assumptions, size_offset: int
) -> dict[sp.Symbol, int]:
    """Map each symbolic sample size to its minimum under `assumptions`, plus `size_offset`."""
    sizes = {}
    for n in (sample.size for sample in model.factors if sample.size.is_Symbol):
        bounds = assumptions.compute_bounds(n)
        low = bounds.low if bounds.low.is_comparable and bounds.low.is_finite else sp.S.Zero
        sizes[n] = (
            max(1, int(sp.ceiling(low) if bounds.low_closed else sp.floor(low) + 1)) + size_offset
        )
    return sizes


def find_dominance_conditions(
    differences: Sequence[sp.Expr], model: StatisticalModel, assumptions: Assumptions, offset: int
) -> tuple[sp.Basic, ...] | None:
    """Return the conditions that exclude the `offset` smallest sizes, if under them each of
    `differences` is proved nonnegative and is positive somewhere. Otherwise return None.
    """
    min_sizes = choose_sample_sizes(model, assumptions, offset)
    conditions = assumptions.remove_implied_conditions(
        [sp.Ge(n, size) for n, size in min_sizes.items() if offset]
    )
    assumptions = assumptions.add_conditions(*conditions)
    is_dominant = all(
        assumptions.is_nonnegative(difference)
        and find_point_where_larger(difference, sp.S.Zero, assumptions, min_sizes)
        and not find_point_where_larger(sp.S.Zero, difference, assumptions)
        for difference in differences
    )
    return conditions if is_dominant else None


def explain_pairs(
    estimators: Sequence[RatedEstimator], model: StatisticalModel, assumptions: Assumptions
) -> Iterator[Line]:
    """Yield what is proved or checked about each pair of `estimators`."""
    for first, second in combinations(estimators, 2):
        if is_zero(first.risk - second.risk, assumptions):
            equality = make_equation(first.label, second.label)
            yield make_sentence("Since {}, neither of those dominates the other.", equality)
        else:
            yield from _explain_dominance(first, second, model, assumptions) or _explain_crossing(
                first, second, model, assumptions
            )


def _explain_dominance(
    first: RatedEstimator, second: RatedEstimator, model: StatisticalModel, assumptions: Assumptions
) -> list[Line]:
    """Return the proof that one estimator dominates the other, or [] if none was found."""
    orders = [
        (better, worse, simplify(worse.risk - better.risk, assumptions))
        for better, worse in ((first, second), (second, first))
    ]
    for offset in range(SMALL_SIZE_COUNT):
        for better, worse, difference in orders:
            conditions = find_dominance_conditions([difference], model, assumptions, offset)
            if conditions is None:
                continue
            restricted = assumptions.add_conditions(*conditions)
            is_strict = restricted.is_positive(difference)
            ratio = simplify(worse.risk / better.risk, assumptions) if better.risk else sp.nan
            links: tuple[tuple[Relation, sp.Basic], ...]
            # With a symbolic denominator, it is not evident that the ratio exceeds 1.
            is_evident = ratio is not sp.nan and sp.denom(ratio).is_number
            if is_strict and is_evident and not model.has_parameter(ratio):
                links = (("=", Factors(ratio, better.label)), (">", better.label))
                chain = Chain(worse.label, links, key=True, where=conditions)
            else:
                links = (("=", difference), (">" if is_strict else ">=", sp.S.Zero))
                chain = Chain(Terms(worse.label, -better.label), links, key=True, where=conditions)
            text = "The estimator {} dominates {}, which is therefore inadmissible, because{}"
            reason = "" if is_strict else " the following difference is not always 0:"
            return [make_sentence(text, better.statistic, worse.statistic, reason), chain]
    return []


def _explain_crossing(
    first: RatedEstimator, second: RatedEstimator, model: StatisticalModel, assumptions: Assumptions
) -> list[Line]:
    """Return where each risk is the smaller, or else the examples that were found."""
    small, large = (choose_sample_sizes(model, assumptions, k) for k in CROSSING_SIZE_OFFSETS)
    examples: list[Sentence] = []
    do_cross = True
    for smaller, larger in ((first, second), (second, first)):
        point = find_point_where_larger(larger.risk, smaller.risk, assumptions, small)
        do_cross &= bool(
            point and find_point_where_larger(larger.risk, smaller.risk, assumptions, large)
        )
        if point:
            inequality = make_relation(smaller.label, "<", larger.label)
            examples.append(make_sentence("{} {}", inequality, describe_point(point)))
    if not do_cross:
        return [make_sentence("Also, {}.", example) for example in examples]
    opening = make_sentence(
        "The risks of {} and {} cross, so neither dominates the other:",
        first.statistic,
        second.statistic,
    )
    if region := _find_crossing_region(first, second, model, assumptions):
        return [opening, region]
    return [opening, make_sentence("{}, but {}.", *examples)]


def _find_crossing_region(
    first: RatedEstimator, second: RatedEstimator, model: StatisticalModel, assumptions: Assumptions
) -> Chain | None:
    """Return the interval of one parameter on which one risk is the smaller, if it is verified.

    The difference of the risks must be a rational function with a numerator of degree 1 or 2.
    """
    difference = simplify(first.risk - second.risk, assumptions)
    for theta in model.parameters:
        numerator = sp.numer(sp.together(difference))
        if not (numerator.is_polynomial(theta) and 1 <= sp.degree(numerator, theta) <= 2):
            continue
        real = sp.Dummy(real=True)
        roots = find_roots(numerator.xreplace({theta: real}), real, assumptions) or []
        space = ParameterSpace(model.parameters, assumptions)
        roots = [root for root in roots if space.contains(theta, root) is not False]
        # The difference changes sign only at these roots, so the grid has only to select a side.
        intervals = [(roots[0], sp.oo)] if len(roots) == 1 else list(permutations(roots, 2))
        for (low, high), sign in product(intervals, (1, -1)):
            if is_positive_exactly_between(sign * difference, theta, low, high, assumptions):
                larger, smaller = (first, second)[::sign]
                region = _format_region(theta, low, high, assumptions)
                return Chain(Run(smaller.label, "<", larger.label), (("<=>", region),), key=True)
    return None


def _format_region(
    theta: sp.Symbol, low: sp.Expr, high: sp.Expr, assumptions: Assumptions
) -> sp.Basic:
    """Return `low` < `theta` < `high`, as a distance from the center if the bounds have roots."""
    if high == sp.oo:
        return Run(theta, ">", simplify(low, assumptions))
    if all(power.exp.is_integer for power in low.atoms(sp.Pow)):
        return Run(simplify(low, assumptions), "<", theta, "<", simplify(high, assumptions))
    center, radius = (simplify((high + sign * low) / 2, assumptions) for sign in (1, -1))
    return Run(sp.Abs(make_difference(theta, center), evaluate=False), "<", radius)
