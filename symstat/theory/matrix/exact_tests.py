"""Exact tests of a linear hypothesis, or of a variance, in a normal model with vectors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp

from symstat.algebra.display_nodes import Factors, Probability
from symstat.algebra.functions import STANDARD_NORMAL, Cdf, Law, Phi, Quantile
from symstat.algebra.matrix.nodes import is_matrix
from symstat.algebra.matrix.normal_form import normalize
from symstat.builder.hypotheses import TestingProblem
from symstat.engine.solver import DeclinedError, NotApplicableError, Solver, rule
from symstat.engine.step import (
    Line,
    Step,
    make_definition,
    make_equation,
    make_relation,
    make_sentence,
)
from symstat.notation.annotation_nodes import Observed
from symstat.results import kinds
from symstat.theory.hypothesis_tests.goal import BestTest
from symstat.theory.hypothesis_tests.records import HypothesisTest
from symstat.theory.hypothesis_tests.setting import format_region, make_tail_event
from symstat.theory.hypothesis_tests.statements import (
    NULL_LABEL,
    P_VALUE_LABEL,
    state_hypotheses,
    substitute_statistic,
)
from symstat.theory.matrix.normal_estimate import (
    NormalEstimate,
    NormalFit,
    estimate_linear_target,
    fit_least_squares,
    list_degree_conditions,
)

_SIDES = {sp.Gt: 1, sp.Lt: -1, sp.Ne: 0}


def find_side(problem: TestingProblem) -> int:
    """Return the sign of the one difference under the alternative, or 0 if it is unrestricted."""
    null, alternative = sp.And.make_args(problem.null), problem.alternative
    is_negation = alternative == sp.Or(*(part.negated for part in null if part.is_Relational))
    if all(isinstance(part, sp.Eq) for part in null) and is_negation:
        return 0
    (first, *others) = null
    if not others and first.is_Relational and alternative.func in _SIDES:
        for orientation in (1, -1):
            stated = orientation * (alternative.lhs - alternative.rhs)
            side = orientation * _SIDES[alternative.func]
            allowed = {sp.Eq, {1: sp.Le, -1: sp.Ge, 0: sp.Eq}[side]}
            if first.func in allowed and normalize(first.lhs - first.rhs - stated) == 0:
                return side
    raise DeclinedError(
        "with vectors, the null hypothesis must be equations or one inequality that is not strict, "
        "and the alternative must compare the same quantities"
    )


def list_differences(problem: TestingProblem) -> tuple[sp.Expr, ...]:
    return tuple(part.lhs - part.rhs for part in sp.ordered(sp.And.make_args(problem.null)))


def compute_cdf(distribution: Law, point: sp.Expr) -> sp.Expr:
    return Phi(point) if distribution == STANDARD_NORMAL else Cdf(distribution, point)


def create_pivot_name(estimate: NormalEstimate) -> sp.Symbol:
    letters = ("Z", "T") if estimate.dimension == 1 else ("Q", "F")
    # Z is the design matrix.
    has_design = any(factor.covariates for factor in estimate.fit.model.factors)
    letter = letters[estimate.scale is not None]
    return estimate.fit.model.create_unique_symbol(
        *[letter] * (letter != "Z" or not has_design), "U"
    )


def explain_pivot(estimate: NormalEstimate, deviation: sp.Expr, name: sp.Symbol) -> Iterator[Line]:
    """Yield the distribution of the standardized `deviation`, as the continuation of a sentence."""
    distribution, scale = estimate.build_distribution(), estimate.scale
    pivot = estimate.build_pivot(deviation)
    if scale and estimate.is_hotelling:
        square = estimate.fit.model.create_unique_symbol("T", "H", positive=True) ** 2
        yield make_sentence("Hotelling's statistic")
        yield make_definition(
            square, estimate.standardize(deviation, estimate.estimated_covariance)
        )
        yield make_sentence(
            "is a normal vector in the metric of an independent Wishart matrix, and so"
        )
        pivot = Factors(estimate.multiplier, square)
    elif scale:
        known = (
            STANDARD_NORMAL if estimate.dimension == 1 else Law("chi_squared", estimate.dimension)
        )
        yield make_sentence("standardizing gives")
        yield make_relation(estimate.standardize(deviation, estimate.covariance), "~", known)
        yield make_sentence(
            "In the ratio with the estimated variance {} cancels, so", scale.variance
        )
    else:
        yield make_sentence("the standardized estimate")
    yield make_definition(name, pivot, key=True)
    yield make_sentence("has the distribution {}.", distribution)


def prefix_lines(opening: Line, lines: Iterator[Line]) -> list[Line]:
    """Return `lines`, with `opening` before the words of the first."""
    first, *others = lines
    return [make_sentence("{} {}", opening, first), *others]


@rule("Test of a linear hypothesis")
def derive_linear_hypothesis_test(goal: BestTest, solver: Solver) -> Step[HypothesisTest]:
    """A linear function of the least squares estimate is normal, and independent of the residuals.
    Standardized, it has a normal, t, χ² or F distribution. The likelihood ratio is monotone in it.
    """
    problem, model = goal.problem, goal.problem.model
    side, fit = find_side(problem), fit_least_squares(model, solver)
    estimate = estimate_linear_target(fit, *list_differences(problem))
    state_hypotheses(problem, solver)
    name, distribution = create_pivot_name(estimate), estimate.build_distribution()
    delta = model.create_unique_symbol("delta", "xi", "kappa")
    noncentrality = estimate.standardize(estimate.target, estimate.covariance)
    is_folded = estimate.dimension == 1 and not side
    tails = (-1, 1) if is_folded else (side or 1,)
    cutoffs = _list_cutoffs(distribution, tails, problem.size)

    def compute_power(shift: sp.Expr) -> sp.Expr:
        if distribution == STANDARD_NORMAL:
            return _add_tails(tails, [Phi(cutoff - shift) for cutoff in cutoffs])
        return _add_tails(tails, [Cdf(estimate.build_distribution(shift), c) for c in cutoffs])

    folded = sp.Abs(name, evaluate=False)
    test = HypothesisTest(
        name,
        {},
        make_tail_event(folded if is_folded else name, tails[-1], cutoffs[-1]),
        cutoffs,
        null_distribution=distribution,
        p_value=2 * compute_cdf(distribution, -folded)
        if is_folded
        else _add_tails(tails, [compute_cdf(distribution, name)]),
        power=compute_power(delta),
        tail=0 if is_folded else tails[0],
    )
    opening = make_sentence("On the boundary of {}," if side else "Under {},", NULL_LABEL)
    lines = [
        *estimate.describe(),
        *prefix_lines(opening, explain_pivot(estimate, estimate.estimate, name)),
    ]
    statement = make_relation(name, "~", estimate.build_distribution(delta))
    power_lines: list[Line] = [
        make_sentence("At other parameter values {}, with the noncentrality", statement),
        make_definition(delta, noncentrality),
        make_sentence("so the power is"),
    ]
    statistic = estimate.build_pivot(estimate.estimate)
    step = _finish_test(
        problem, test, fit, {name: statistic, delta: noncentrality}, lines, power_lines
    )
    return replace(step, conditions=estimate.conditions)


@rule("Test of a variance from the residuals")
def derive_variance_test(goal: BestTest, solver: Solver) -> Step[HypothesisTest]:
    """The residual sum of squares over the variance is χ²."""
    problem, model = goal.problem, goal.problem.model
    side, fit, null = find_side(problem), fit_least_squares(model, solver), problem.null
    scales = [s for s in fit.scales if null.is_Relational and s.parameter in null.args]
    if not scales or is_matrix(scales[0].parameter):
        raise NotApplicableError
    scale = scales[0]
    boundary, orientation = (null.rhs, 1) if null.lhs == scale.parameter else (null.lhs, -1)
    if model.has_parameter(boundary):
        raise NotApplicableError
    state_hypotheses(problem, solver)
    side *= orientation * int(sp.sign(scale.variance.as_base_exp()[1]))
    name, distribution = model.create_unique_symbol("V", "Q"), scale.distribution
    tails = (side,) if side else (-1, 1)
    cutoffs = _list_cutoffs(distribution, tails, problem.size)
    variance, lower_tail = (
        scale.variance.xreplace({scale.parameter: boundary}),
        Cdf(distribution, name),
    )
    statistic = scale.degrees * scale.name / variance
    test = HypothesisTest(
        name,
        {scale.parameter: boundary},
        sp.Or(*(make_tail_event(name, *tail) for tail in zip(tails, cutoffs, strict=True))),
        cutoffs,
        null_distribution=distribution,
        p_value=_add_tails(tails, [lower_tail])
        if side
        else 2 * sp.Min(lower_tail, 1 - lower_tail, evaluate=False),
        power=_add_tails(
            tails, [Cdf(distribution, c * variance / scale.variance) for c in cutoffs]
        ),
        tail=side,
    )
    lines = [
        *fit.define_estimates(sp.Tuple(*model.parameters)),
        *scale.describe(),
        make_sentence("So at {},", make_equation(scale.parameter, boundary)),
        make_definition(name, statistic, key=True),
        make_sentence("has the distribution {}.", distribution),
        *[make_sentence("Use equal tails.")] * (not side),
    ]
    step = _finish_test(
        problem, test, fit, {name: statistic}, lines, [make_sentence("Its power is")]
    )
    conditions = (
        *fit.conditions,
        *list_degree_conditions(scale.degrees, fit.model),
        sp.Gt(boundary, 0),
    )
    return replace(step, conditions=conditions)


def _list_cutoffs(distribution: Law, tails: Sequence[int], size: sp.Expr) -> tuple[sp.Expr, ...]:
    probability = size / len(tails)
    return tuple(Quantile(distribution, probability if t < 0 else 1 - probability) for t in tails)


def _add_tails(tails: Sequence[int], lower_tails: Sequence[sp.Expr]) -> sp.Expr:
    return sp.Add(*(p if tail < 0 else 1 - p for tail, p in zip(tails, lower_tails, strict=True)))


def _finish_test(
    problem: TestingProblem,
    named: HypothesisTest,
    fit: NormalFit,
    definitions: dict[sp.Expr, sp.Expr],
    lines: Sequence[Line],
    power_opening: Sequence[Line],
) -> Step[HypothesisTest]:
    """Return the step of the test `named`, whose formulas use the names in `definitions`."""
    values = {name: fit.expand_names(value) for name, value in definitions.items()}
    assert named.region is not None and named.p_value is not None and named.power is not None
    formulas = (named.statistic, named.region, named.p_value, named.power)
    statistic, region, p_value, power = expanded = [
        substitute_statistic(f, values) for f in formulas
    ]
    power_lines = [*power_opening, make_equation(Probability(named.region), named.power)]
    p_value_lines: list[Line] = [
        make_sentence("With the observed value of {},", named.statistic),
        make_equation(P_VALUE_LABEL, Observed(named.p_value)),
    ]
    decision = make_sentence("The test of size {} rejects {} when", problem.size, NULL_LABEL)
    return Step(
        replace(named, statistic=statistic, region=region, p_value=p_value, power=power),
        (*lines, decision, format_region(named.region), *power_lines, *p_value_lines),
        short_forms=dict(zip(expanded, formulas, strict=True)),
        result_lines={kinds.POWER.name: power_lines, kinds.P_VALUE.name: p_value_lines},
    )
