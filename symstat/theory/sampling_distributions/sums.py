"""The distributions of sums: by generating functions, and by removing one component of a sum."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.functions import Law
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.algebra.refine import expand_log
from symstat.algebra.sample import SampleMax, SampleMean, SampleMin, SampleSum
from symstat.algebra.simplify import is_zero, simplify
from symstat.algebra.sums import split_sums, sum_over
from symstat.distributions.recognition.transformed_variables import recognize_distribution
from symstat.distributions.standard.gamma import FirstPassageDistribution
from symstat.distributions.standard.transformed import TransformedVariable, V, simplify_distribution
from symstat.engine.solver import DeclinedError, NotApplicableError, Solver, rule
from symstat.engine.step import BriefForm, Step, make_equation, make_relation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.theory.sampling_distributions.distribution import (
    StatisticDistribution,
    attach_catalog_name,
    build_from_standard,
)
from symstat.theory.sampling_distributions.exposition import SumTerm, explain_convolution
from symstat.theory.sampling_distributions.observation import find_standard_form
from symstat.theory.sampling_distributions.statistic_goal import StatisticGoal
from symstat.theory.sampling_distributions.statistics import (
    ObservationUnit,
    get_summary_sample,
    is_random,
    list_random_summaries,
    split_independent_terms,
)


def _sum_over_unit(unit: ObservationUnit, expr: sp.Expr) -> sp.Expr:
    sample, position = unit
    return sum_over(sp.expand_mul(expr), sample.observations) if position is None else expr


def convolve_standards(
    parts: Sequence[tuple[ObservationUnit, TransformedVariable]],
    shift: sp.Expr,
    assumptions: Assumptions,
) -> TransformedVariable:
    """Return the distribution of `shift` plus every term of every unit, if they all have one
    form.
    """
    first = parts[0][1]
    additive_count, (_, scale) = (
        first.distribution.additive_count,
        _require_affine(first, assumptions),
    )
    shared = first.named_distribution.arguments[additive_count:]
    added = [sp.S.Zero] * additive_count
    for unit, part in parts:
        start, step = _require_affine(part, assumptions)
        part_arguments = (step, *part.named_distribution.arguments[additive_count:])
        if type(part.distribution) is not type(first.distribution) or not all(
            is_zero(a - b, assumptions) and not unit[0].observations.is_varying(a)
            for a, b in zip(part_arguments, (scale, *shared), strict=True)
        ):
            raise DeclinedError("the sum of terms with these distributions has no standard one")
        shift += _sum_over_unit(unit, start)
        added = [
            a + _sum_over_unit(unit, b)
            for a, b in zip(added, part.named_distribution.arguments, strict=False)
        ]
    distribution = simplify_distribution(
        Law(first.named_distribution.family, *added, *shared), assumptions
    )
    return TransformedVariable(
        distribution, simplify(shift, assumptions) + scale * V, first.increasing
    )


def _require_affine(
    standard: TransformedVariable, assumptions: Assumptions
) -> tuple[sp.Expr, sp.Expr]:
    line = standard.match_affine_value(assumptions)
    assert line is not None, "standard.value must be affine in V"
    return line


def standardize_expression(
    standard: TransformedVariable, expr: sp.Expr, assumptions: Assumptions
) -> sp.Expr:
    """Return `expr` shifted and scaled to have the standard distribution itself."""
    shift, scale = _require_affine(standard, assumptions)
    return (expr - shift) / scale


def _build_sum_term(
    unit: ObservationUnit, term: sp.Expr, standard: TransformedVariable, model: StatisticalModel
) -> SumTerm:
    variable = standardize_expression(standard, term, model.assumptions)
    return SumTerm(unit, variable, standard.distribution)


@rule("Sums by generating functions")
def derive_sum_by_convolution(goal: StatisticGoal, solver: Solver) -> Step[StatisticDistribution]:
    """The generating function of a sum of independent terms is the product of theirs."""
    model, assumptions = goal.model, goal.model.assumptions
    split = split_independent_terms(goal.statistic, model)
    if split is None:
        raise DeclinedError("no rule gives the distribution of {}", goal.statistic)
    shift, terms = split
    parts, sum_terms = [], []
    for unit, term in terms.items():
        standard = find_standard_form(unit[0].family, term, assumptions, solver)
        if standard is None:
            _, unscaled_term = term.as_independent(unit[0].variable, as_Add=False)
            raise DeclinedError(
                "no closed form was found for the distribution of a sum of values of {}",
                unscaled_term,
            )
        parts.append((unit, standard))
        sum_terms.append(_build_sum_term(unit, term, standard, model))
    total = convolve_standards(parts, shift, assumptions)
    distribution = attach_catalog_name(build_from_standard(total, model), model)
    variable = standardize_expression(total, goal.statistic, assumptions)
    conclusion = distribution.format_statement(goal.statistic)
    if distribution.name is None and (name := total.distribution.conventional_distribution):
        conclusion = make_relation(variable, "~", name, key=True)
    lines, brief_lines = explain_convolution(sum_terms, variable, total.distribution, model)
    brief = BriefForm((*brief_lines, conclusion)) if brief_lines else None
    return Step(distribution, (*lines, conclusion), random=True, brief=brief)


@rule("Lack of memory")
def derive_sum_from_spacings(goal: StatisticGoal, solver: Solver) -> Step[StatisticDistribution]:
    """Given their least, the excesses over it of n exponential variables are n − 1 exponentials."""
    model, assumptions = goal.model, goal.model.assumptions
    if not goal.statistic.has(SampleMin, SampleMax) or not goal.statistic.has(
        SampleSum, SampleMean
    ):
        raise NotApplicableError
    expr = split_sums(expand_log(goal.statistic, model.domain))
    extremes = [
        s for s in list_random_summaries(expr, model) if isinstance(s, SampleMin | SampleMax)
    ]
    sums = sp.Add(*(t for t in sp.Add.make_args(sp.expand_mul(expr)) if not t.has(*extremes)))
    split = split_independent_terms(sums, model)
    if split is None or len(split[1]) != len(extremes):
        raise NotApplicableError
    remainder, parts, explanations = expr, [], []
    for extreme in extremes:
        sample = get_summary_sample(extreme, model)
        term = split[1].get((sample, None))
        standard = (
            None if term is None else recognize_distribution(sample.family, term, assumptions)
        )
        if (
            term is None
            or standard is None
            or not _is_exponential_from_extreme(extreme, term, standard, model)
        ):
            raise DeclinedError("the terms of the sum are not exponential beyond {}", extreme)
        remainder -= SampleSum(term, sample.observations) - sample.size * term.subs(
            extreme.term, extreme
        )
        gamma = Law("gamma", sample.size - 1, standard.named_distribution.arguments[1])
        parts.append(
            (
                (sample, sp.S.One),
                TransformedVariable(
                    gamma, _require_affine(standard, assumptions)[1] * V, standard.increasing
                ),
            )
        )
        explanations.append(_build_sum_term((sample, None), term, standard, model).describe(model))
    if is_random(remainder := simplify(split_sums(remainder), model.domain), model):
        raise NotApplicableError
    total = convolve_standards(parts, remainder, assumptions)
    count = total.named_distribution.arguments[0]
    distribution = attach_catalog_name(build_from_standard(total, model), model)
    lines = (
        make_sentence(
            "Here {}. The exponential distribution is memoryless: given {}, the other {} terms "
            "exceed the smallest by independent amounts with that same distribution. Their sum "
            "is gamma, so, independently of {},",
            explanations,
            extremes,
            count,
            extremes,
        ),
        distribution.format_statement(goal.statistic),
    )
    return Step(distribution, lines, require_positive_df(count, assumptions), random=True)


def _is_exponential_from_extreme(
    extreme: sp.Expr, term: sp.Expr, standard: TransformedVariable, model: StatisticalModel
) -> bool:
    """Return whether `term` is exponential, and smallest at `extreme`."""
    if not standard.distribution.is_exponential:
        return False
    y = sp.Dummy(positive=True) if extreme.term.has(sp.Abs) else extreme.term
    side = (
        find_monotonic_direction(term.subs(extreme.term, y), y, model.domain)
        if y.is_Symbol
        else None
    )
    return side is not None and ((side > 0) == standard.increasing) == isinstance(
        extreme, SampleMin
    )


def require_positive_df(df: sp.Expr, assumptions: Assumptions) -> tuple[sp.Basic, ...]:
    """Return the condition on the sample size for `df` to be positive. Decline if it cannot be."""
    if assumptions.is_nonpositive(df):
        raise DeclinedError("the sample is so small that the statistic is constant")
    return assumptions.remove_implied_conditions([sp.Gt(df, 0)])


def find_inverse_gaussian_term(
    sample: UnivariateSample, sums: Sequence[sp.Expr], assumptions: Assumptions
) -> sp.Expr | None:
    """Return the inverse Gaussian term, if `sums` are the sums of it and of its reciprocal."""
    terms = [total.term for total in sums if isinstance(total, SampleSum)]
    if len(sums) == len(terms) == 2 and terms[0] * terms[1] == 1:
        for term in sp.ordered(terms):
            standard = recognize_distribution(sample.family, term, assumptions)
            distribution = standard and standard.value == V and standard.distribution
            if isinstance(distribution, FirstPassageDistribution) and distribution.inverse_gaussian:
                return term
    return None


@rule("Tweedie's decomposition")
def derive_chi_squared_by_tweedie(
    goal: StatisticGoal, solver: Solver
) -> Step[StatisticDistribution]:
    """For inverse Gaussian observations λΣ(1/Xᵢ − 1/X̄) is χ² on n − 1, independently of X̄."""
    model, assumptions, sample = goal.model, goal.model.assumptions, goal.model.iid
    expr = split_sums(goal.statistic)
    if (
        sample is None
        or (
            x := find_inverse_gaussian_term(sample, list_random_summaries(expr, model), assumptions)
        )
        is None
    ):
        raise NotApplicableError
    n = sample.size
    total, reciprocals = (SampleSum(term, sample.observations) for term in (x, 1 / x))
    standard = recognize_distribution(sample.family, x, assumptions)
    assert standard is not None, "x must have a recognized standard distribution"
    level, drift = standard.named_distribution.arguments
    value = simplify(expr.xreplace({reciprocals: V / level**2 + n**2 / total}), assumptions)
    if is_random(value, model) or not (
        side := find_monotonic_direction(value, V, assumptions.add_conditions(V > 0))
    ):
        raise NotApplicableError
    sum_distribution = attach_catalog_name(
        build_from_standard(
            TransformedVariable(Law("gamma", (n - 1) / 2, sp.S.Half), value, side > 0), model
        ),
        model,
    )
    mean = SampleMean(x, sample.observations)
    center = simplify(level / drift, assumptions)
    total_squares = simplify(drift**2, assumptions) * SampleSum(
        (x - center) ** 2 / x, sample.observations
    )
    between = n * simplify(drift**2, assumptions) * (mean - center) ** 2 / mean
    within = level**2 * SampleSum(1 / x - 1 / mean, sample.observations)
    lines = (
        make_sentence("Each term on the left is χ² on one degree of freedom in"),
        make_equation(total_squares, between + within),
        make_sentence(
            "and so is {}, because the mean is inverse Gaussian too. The distribution of the "
            "other term does "
            "not depend on {}, so by Basu's theorem it is independent of {}, and dividing moment "
            "generating functions shows it to be {}. Hence",
            between,
            center,
            mean,
            Law("chi_squared", n - 1),
        ),
        sum_distribution.format_statement(goal.statistic),
    )
    return Step(sum_distribution, lines, require_positive_df(n - 1, assumptions), random=True)
